"""Actions on pools, books, workers and tokens."""

from django import forms
from knox.models import AuthToken

from arena import accounts, engine_names
from arena.admin import links
from arena.admin.actions.base import Action, Data, Done
from arena.admin.forms import ConditionsForm, PoolField, lines, offer
from arena.models import Reply
from arena.roles import ROLES, Role, role_of
from registry import games
from registry.conditions import CONDITIONS, Conditions
from registry.models import Book, Pool
from registry.services import books, pools
from registry.text import count
from runner.models import Worker
from runner.services import preflight, workers


class PoolForm(ConditionsForm):
    trusted, blank_means = True, "the default"

    name = forms.CharField()
    game = forms.CharField(
        required=False,
        help_text=f"{games.NAMES}, such as openspiel:go(board_size=9). If it is left empty, it is "
        "learned from an engine.",
    )
    controller = forms.CharField(
        required=False, help_text="For a custom game: referee {white} {black} --seed {seed}"
    )
    champion = forms.ChoiceField(required=False)
    anchors = forms.CharField(
        required=False,
        widget=forms.Textarea({"rows": 2}),
        help_text="ID=RATING, one a line. The fit holds them at these ratings.",
    )
    overlap = forms.BooleanField(required=False, help_text="Let free workers play waves ahead.")


class CreatePool(Action[None]):
    name, label, role, form = "create", "Create a pool", Role.MAINTAINER, PoolForm
    creates = True
    about = "A pool holds the engines of one game, with their default playing conditions."

    def adapt(self, form: forms.Form, row: None) -> None:
        del form.fields["champion"], form.fields["anchors"]

    def run(self, row: None, data: Data) -> Done:
        name, game = data.pop("name"), data.pop("game") or None
        pool = pools.create(name, pools.Settings(game, **data), actor=self.actor)
        return Done(f"Created pool {pool}.", links.page_of(pool))


class EditPool(Action[Pool]):
    name, label, role, form, one_row = "edit", "Edit", Role.MAINTAINER, PoolForm, True
    edits = True
    about = "Runs and batches that exist keep the conditions they were made with."

    def initial(self, row: Pool) -> Data:
        settings = {name: getattr(row, name) for name in ("game", "controller", "overlap")}
        anchors = "\r\n".join(f"{id}={rating:.10g}" for id, rating in row.anchors)
        return {**row.conditions, **settings, "anchors": anchors}

    def adapt(self, form: forms.Form, row: Pool) -> None:
        del form.fields["name"]
        ids = row.engines.values_list("pk", flat=True)
        offer(form, "champion", ids, blank=f"unchanged ({row.champion_id or 'none yet'})")

    def run(self, row: Pool, data: Data) -> Done:
        touched = {name: data.pop(name) for name in CONDITIONS if name in data}
        if "anchors" in data:
            typed = [pools.parse_anchor(line) for line in lines(data["anchors"])]
            data["anchors"] = engine_names.with_ids(typed, self.role, self.actor)
        settings = pools.Settings(
            data.pop("game", "") or None,
            **data,
            conditions={name: value for name, value in touched.items() if value is not None},
            unset_conditions=tuple(name for name, value in touched.items() if value is None),
        )
        return Done(f"Updated pool {pools.update(row.name, settings, actor=self.actor)}.")


class BookForm(forms.Form):
    file = forms.FileField(help_text="EPD, FEN lines, PGN, Polyglot or 5DPGN; plain or packed.")
    pool = PoolField()
    plies = forms.IntegerField(required=False, help_text="Where to cut a PGN or Polyglot book.")


class UploadBook(Action[None]):
    name, label, role, form = "upload", "Upload a book", Role.MAINTAINER, BookForm
    creates = True
    about = "It is checked for the pool's game, and then serves any pool of that game."

    def run(self, row: None, data: Data) -> Done:
        pool, upload = pools.resolve(data["pool"]), data["file"]
        conditions = Conditions.resolve(pool.conditions, {})
        skipped = books.Skipped()
        book = preflight.load_book(
            upload.file,
            upload.name,
            pool,
            conditions,
            plies=data["plies"],
            skipped=skipped,
            actor=self.actor,
        )
        told = f"{book} has {count(book.size or 0, 'opening')}."
        return Done(told, links.page_of(book), skipped.sentences())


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


class Drain(Action[Worker]):
    name, label = "drain", "Drain"
    about = "It finishes the games it has and takes no more."
    undo = False

    def offered(self, row: Worker) -> bool:
        return Worker.objects.live().filter(pk=row.pk, draining=self.undo).exists()

    def run(self, row: Worker, data: Data) -> Done:
        workers.drain(row, undo=self.undo, actor=self.actor)
        return Done(f"{row} {'takes games again' if self.undo else 'is draining'}.")


class Undrain(Drain):
    name, label, about, undo = "undrain", "Take games again", "", True


class TokenForm(forms.Form):
    user = forms.CharField(help_text="A new name makes a user that has no password.")
    role = forms.ChoiceField(help_text="The most that the token may do.")


class MakeToken(Action[None]):
    name, label, role, form = "make", "Make a token", Role.VIEWER, TokenForm
    creates = True

    def initial(self, row: None) -> Data:
        return {"user": self.actor.name}

    def adapt(self, form: forms.Form, row: None) -> None:
        user = self.request.user
        form.fields["user"].disabled = not user.is_superuser
        offer(form, "role", [name for name, role in ROLES.items() if role <= role_of(user)])

    def run(self, row: None, data: Data) -> Done:
        token = accounts.make_token(data["user"], ROLES[data["role"]], actor=self.actor)
        return Done(f"The {data['role']} token of {data['user']}", secret=token)

    def repeated(self, first: Reply) -> Done:
        missed = "A token is shown only once. If you missed it, revoke it and make another."
        told = f"This form was sent twice. It made one token for {first.subject}."
        return Done(told, warnings=[missed])


class Revoke(Action[AuthToken]):
    name, label, role, destructive = "revoke", "Revoke", Role.VIEWER, True
    about = "Whatever uses the token is locked out at once."

    def run(self, row: AuthToken, data: Data) -> Done:
        accounts.revoke(AuthToken.objects.filter(pk=row.pk), row.user.username, actor=self.actor)
        return Done(f"Revoked a token of {row.user}.")
