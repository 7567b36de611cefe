"""Actions on opening books."""

from django import forms

from arena.admin import links
from arena.admin.actions.base import Action, Data, Done
from arena.admin.forms import DeclaredForm, offer, offer_engines
from arena.services.roles import Role
from registry import games
from registry.book.request import BookRequest
from registry.conditions import Conditions
from registry.errors import ArenaError, Notice
from registry.inputs.text import count
from registry.models import Book, BookOrder, Engine, Pool
from registry.services import books, pools
from registry.services.audit import Actor
from runner.services import book_making, preflight


def _use(book: Book, pool_name: str, actor: Actor) -> str:
    """Make `book` the pool's default book, and return a sentence that says so."""
    pools.update(pool_name, pools.Settings(conditions={"book": book.pk}), actor=actor)
    return f"New games in pool {pool_name} start from it."


class BookForm(forms.Form):
    file = forms.FileField(help_text="EPD, FEN lines, PGN, Polyglot or 5DPGN; plain or packed.")
    pool = forms.ChoiceField(
        label="Use in pool", required=False, help_text="It is checked for that pool's game."
    )
    plies = forms.IntegerField(required=False, help_text="Where to cut a PGN or Polyglot book.")


class UploadBook(Action[None]):
    name, label, role, form = "upload", "Upload a book", Role.MAINTAINER, BookForm
    creates = in_more_menu = True
    about = "A stored book serves any pool of its game."

    def adapt(self, form: forms.Form, row: None) -> None:
        offer(form, "pool", Pool.objects.values_list("name", flat=True), "none: only store it")

    def run(self, row: None, data: Data) -> Done:
        pool, upload = pools.resolve(data["pool"]) if data["pool"] else None, data["file"]
        skipped = books.Skipped()
        book = preflight.load_book(
            upload.file,
            upload.name,
            pool,
            Conditions.resolve(pool.conditions if pool else {}, {}),
            plies=data["plies"],
            skipped=skipped,
            actor=self.actor,
        )
        message = f"{book} has {count(book.size or 0, 'opening')}."
        warnings: list[str | Notice] = [*skipped.sentences()]
        if pool:
            try:
                message += f" {_use(book, pool.name, self.registrar)}"
            except ArenaError as error:
                warnings += [f"Pool {pool} does not use it.", error.notice]
        return Done(message, links.page_of(book), warnings)


class MakeForm(DeclaredForm):
    request_class = BookRequest


class MakeBook(Action[None]):
    name, label, role, form = "make", "Make a book", Role.MAINTAINER, MakeForm
    creates = True
    about = "A worker searches for chess openings that an engine scores within a range."

    def adapt(self, form: forms.Form, row: None) -> None:
        engines = Engine.objects.eligible(rated=False).filter(pool__game__in=("", games.CHESS.name))
        offer_engines(form, "engine", engines, "choose one")

    def run(self, row: None, data: Data) -> Done:
        request = self.request_from(BookRequest, data["request"])
        order = book_making.order(request, actor=self.actor)
        return Done("A worker will make the book.", links.page_of(order))


class CancelOrder(Action[BookOrder]):
    name, label, role, destructive = "cancel", "Cancel the order", Role.MAINTAINER, True
    about = "The openings that were found so far are not kept."

    def offered(self, row: BookOrder) -> bool:
        return row.is_unfinished

    def run(self, row: BookOrder, data: Data) -> Done:
        book_making.cancel(row, actor=self.actor)
        return Done(f"{row} is cancelled.")


class UseForm(forms.Form):
    pool = forms.ChoiceField()


class UseBook(Action[Book]):
    name, label, role, form, one_row = "use", "Use in pool", Role.MAINTAINER, UseForm, True
    about = "Runs and batches that exist keep the book they were made with."

    def offered(self, row: Book) -> bool:
        return bool(self._fitting(row))

    def adapt(self, form: forms.Form, row: Book) -> None:
        offer(form, "pool", self._fitting(row), "choose one")

    def run(self, row: Book, data: Data) -> Done:
        return Done(_use(row, data["pool"], self.actor))

    def _fitting(self, book: Book) -> list[str]:
        """Return the names of the pools that could use `book` and do not use it yet."""
        names = []
        for pool in Pool.objects.all():
            try:
                books.require_fitting(book, Conditions.from_stored(pool.conditions), pool.game)
            except ArenaError:
                continue
            if not books.is_used_by(book, pool):
                names.append(pool.name)
        return names


class NameForm(forms.Form):
    name = forms.CharField()


class RenameBook(Action[Book]):
    name, label, role, form, one_row = "edit", "Rename", Role.MAINTAINER, NameForm, True
    edits = True

    def initial(self, row: Book) -> Data:
        return {"name": row.name}

    def run(self, row: Book, data: Data) -> Done:
        books.rename(row, data["name"], actor=self.actor)
        return Done(f"The book is called {row}.")
