"""Load, find and read opening books.

A book is checked once, stored under its file's hash, and read a page at a time.
"""

import hashlib
import io
import json
import lzma
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice
from typing import IO

from django.db import transaction
from django.utils.module_loading import import_string

from registry import book as built_in_books
from registry import games
from registry.conditions import Conditions
from registry.errors import InvalidError, NotFoundError, Remedy, TooLargeError
from registry.formats import source
from registry.inputs.text import count, require_line
from registry.models import Book, BookPage, Pool
from registry.models.compiled import matching
from registry.services.audit import ARENA, Actor

MAX_OPENINGS = 5_000_000
MAX_BYTES = 1024**3
MAX_PLIES = 1000
PAGES_PER_WRITE = 25
_XZ_MAGIC = b"\xfd7zXZ"

Check = Callable[[str], str | None]
"""A function that returns what is wrong with an opening, or None. It serves games whose openings
only a referee process can judge."""
Progress = Callable[[int, int], None]
"""A callback that gets the number of bytes read so far, and the file's size."""


@dataclass
class Skipped:
    """A report of what a book's file holds that was left out of the book.

    It is filled in as the file is checked.
    """

    counts: Counter[str] = field(default_factory=Counter)
    """The number of skipped openings for each reason."""
    first_places: dict[str, str] = field(default_factory=dict)
    """For each reason, where the first such opening is, as in `line 12`."""
    remarks: list[str] = field(default_factory=list)

    def add(self, why: str, place: str) -> None:
        """Count an opening at `place` that is skipped for the reason `why`."""
        self.counts[why] += 1
        self.first_places.setdefault(why, place)

    def sentences(self) -> list[str]:
        """Return the report as sentences for a user."""
        return [
            f"Skipped {count(number, 'opening')}: {why} (first at {self.first_places[why]})."
            for why, number in self.counts.most_common(10)
        ] + self.remarks


def require_size(size: int, name: str) -> None:
    if size > MAX_BYTES:
        raise TooLargeError(f"{name} is larger than the limit of 1 GB for a book.")


def game_of(file: IO[bytes], name: str) -> str:
    """Guess from its content which game a book file is for. `name` is for error messages."""
    from registry.formats import openings  # noqa: PLC0415 (the chess rules are slow to import)

    with source.blamed_on(name):
        for part in _source(file, name).parts():
            with source.blamed_on(part.name):
                return openings.guess_game(part)
    return games.CHESS.name


def _source(file: IO[bytes], name: str) -> source.Source:
    return source.Source(file, name, source.BOOK_SUFFIXES, MAX_BYTES)


def load(
    file: IO[bytes],
    name: str,
    game: str,
    *,
    variant: str = "",
    plies: int | None = None,
    skipped: Skipped | None = None,
    check: Check | None = None,
    progress: Progress | None = None,
    actor: Actor,
) -> Book:
    """Check and store the book in `file`, or return the stored book if it was loaded before.

    One illegal opening raises InvalidError, and nothing is written until the whole file has passed.
    The same file cut at `plies`, or read for a `variant`, is a separate book. `skipped` collects
    what is left out, and stays empty if the book was already stored.
    """
    require_line(name, "A book's name", 255)
    size = file.seek(0, io.SEEK_END)
    require_size(size, name)
    file.seek(0)
    sha256 = hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]
    if plies is not None:
        sha256 = hashlib.sha256(f"{sha256} cut at {plies} plies".encode()).hexdigest()
    if variant:
        sha256 = hashlib.sha256(f"{sha256} for {variant}".encode()).hexdigest()
    if book := _ready("sha256", sha256, game):
        return book
    draft = Book(name=name, game=game, variant=variant, sha256=sha256, size=0)
    with tempfile.TemporaryFile("w+") as pages, source.blamed_on(name):
        checked = distinct_openings(file, draft, check, plies=plies, skipped=skipped)
        while page := list(islice(checked, BookPage.SIZE)):
            print(json.dumps(page), file=pages)
            if progress:
                progress(file.tell(), size)
        pages.seek(0)
        if plies:
            draft.name = f"{name[:240]} ({plies} {'ply' if plies == 1 else 'plies'})"
        return _write(draft, map(json.loads, pages), actor)


def store_unchecked(name: str, content: bytes, *, actor: Actor = ARENA) -> Book:
    """Store a book of standard chess FENs that the arena made itself, without checking them.

    `content` has one FEN a line, and may be packed with xz. The result is the book that `load`
    would store for such a file, without the seconds that checking takes. A book that is already
    stored is just returned.
    """
    draft = Book(name=name, game=games.CHESS.name, sha256=_digest(content))
    if book := _ready("sha256", draft.sha256, draft.game):
        return book
    text = lzma.decompress(content) if content.startswith(_XZ_MAGIC) else content
    fens = text.decode().splitlines()
    draft.size = len(fens)
    pages = (fens[first : first + BookPage.SIZE] for first in range(0, len(fens), BookPage.SIZE))
    return _write(draft, pages, actor)


@transaction.atomic
def rename(book: Book, name: str, *, actor: Actor) -> None:
    before, book.name = book.name, require_line(name, "A book's name", 255)
    book.save(update_fields=["name"])
    if name != before:
        actor.log("rename book", f"book {book.pk}", f"name from {before} to {name}")


def for_conditions(conditions: Conditions, game: str) -> Book | None:
    """Return the book that games under `conditions` start from, or None if there is none.

    That is the book that they name, or else the game's built-in book, which is stored at its first
    use. Raise NotFoundError if the named book does not exist.
    """
    if conditions.book:
        if book := _ready("id", conditions.book):
            return book
        raise NotFoundError(
            f"There is no book {conditions.book}.", Remedy("see those stored", "list_books")
        )
    if found := built_in(conditions, game):
        name, content = found
        stored = _ready("sha256", _digest(content), game)
        return stored or load(io.BytesIO(content), name, game, actor=ARENA)
    return None


def for_tests(conditions: Conditions, game: str) -> Book | None:
    """Return the unbalanced built-in book, which is the default for tests of standard chess.

    The book is stored at its first use. Return None for another game or variant, or if `conditions`
    name a book or turn books off.
    """
    return (
        built_in_named(built_in_books.UNBALANCED) if _leaves_book_open(conditions, game) else None
    )


def _leaves_book_open(conditions: Conditions, game: str) -> bool:
    """Return whether this is standard chess, and `conditions` set neither `book` nor `no_book`."""
    chosen = (conditions.book, conditions.no_book, conditions.chess960, conditions.variant)
    return game == games.CHESS.name and not any(chosen)


def built_in_named(name: str) -> Book:
    """Return the `balanced` or the `unbalanced` built-in book, which is stored at its first use."""
    return store_unchecked(*built_in_books.named(name))


def built_in_name(book: Book) -> str:
    """Return `balanced` or `unbalanced` if `book` is that built-in book, and otherwise ""."""
    names = {_digest(built_in_books.named(name)[1]): name for name in built_in_books.NAMES}
    return names.get(book.sha256, "") if book.game == games.CHESS.name else ""


def store_built_in() -> None:
    """Store both built-in books if any pool plays chess, so that a list of books offers them."""
    if Pool.objects.filter(game=games.CHESS.name).exists():
        for name in built_in_books.NAMES:
            built_in_named(name)


def _ready(column: str, value: int | str, game: str = "") -> Book | None:
    """Return the fully loaded book whose `column` has `value`, of `game` if given, or None."""
    found = matching(Book, **{column: value})
    return next((book for book in found if book.size is not None and game in ("", book.game)), None)


@lru_cache(maxsize=8)
def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def built_in(conditions: Conditions, game: str) -> tuple[str, bytes] | None:
    """Return the name and content of the default book for `game` under `conditions`.

    Return None if the game has none, a variant is played, or `no_book` is set.
    """
    maker = games.spec(game).built_in_book
    if not maker or conditions.no_book or conditions.variant:
        return None
    found: tuple[str, bytes] = import_string(maker)(conditions)
    return found


def is_used_by(book: Book, pool: Pool) -> bool:
    """Return whether `book` is the pool's default: the one that it names, or its built-in one."""
    conditions = Conditions.from_stored(pool.conditions)
    if conditions.book or book.game != pool.game:
        return conditions.book == book.pk
    found = built_in(conditions, pool.game)
    return found is not None and _digest(found[1]) == book.sha256


def is_default_for_tests(book: Book, pool: Pool) -> bool:
    """Return whether the pool's tests start from this book although the pool does not name it."""
    is_open = _leaves_book_open(Conditions.from_stored(pool.conditions), pool.game)
    return is_open and built_in_name(book) == built_in_books.UNBALANCED


def require_playable(conditions: Conditions, game: str) -> None:
    """Raise InvalidError if `conditions`, or the book that they name, do not suit `game`.

    An empty `game`, which is one that is not detected yet, supports every condition. Raise
    NotFoundError if the named book does not exist.
    """
    conditions.require_playable(game)
    if conditions.book and (book := for_conditions(conditions, game)):
        require_fitting(book, conditions, game)


def require_fitting(book: Book, conditions: Conditions, game: str) -> None:
    """Raise InvalidError if `book` is for another game or variant, or needs Chess960 turned on."""
    if game and book.game != game:
        raise InvalidError(f"{book} is a book for {book.game}, but the pool plays {game}.")
    if book.variant != (conditions.variant or ""):
        raise InvalidError(
            f"{book} was checked for {book.variant or book.game}, not for "
            f"{conditions.variant or book.game}. Load its file again under these conditions."
        )
    if book.chess960_line and not conditions.chess960:
        raise InvalidError(
            f"{book}: line {book.chess960_line}: the castling rights fit only Chess960. "
            "Correct the line.",
            Remedy("or play Chess960", "field", name="chess960"),
        )


def openings_at(book: Book, positions: Iterable[int]) -> list[str]:
    """Return the book's openings at the zero-based indexes `positions`, in the same order."""
    places = [divmod(position, BookPage.SIZE) for position in positions]
    wanted: dict[int, dict[int, str]] = {}
    for number, index in places:
        wanted.setdefault(number, {})[index] = ""
    pages = BookPage.objects.filter(book=book.pk, number__in=wanted)
    for number, openings in pages.values_list("number", "openings").iterator(100):
        wanted[number] = {index: openings[index] for index in wanted[number]}
    return [wanted[number][index] for number, index in places]


def distinct_openings(
    file: IO[bytes],
    draft: Book,
    check: Check | None,
    *,
    plies: int | None = None,
    skipped: Skipped | None = None,
) -> Iterator[str]:
    """Yield the usable openings in `file`, checked and without duplicates.

    `draft` is an unsaved book that gives the game and the variant. Its `size` and `chess960_line`
    are updated as the openings are read. Raise InvalidError for an illegal opening, or if there are
    no usable openings, or fewer of them than finished games.
    """
    from registry.formats import openings  # noqa: PLC0415 (the chess rules are slow to import)

    read = import_string(games.spec(draft.game).book_reader)
    if plies is not None and not 1 <= plies <= MAX_PLIES:
        raise InvalidError(f"--plies must be from 1 to {MAX_PLIES:,}.", fields=["plies"])
    skipped = skipped or Skipped()
    book_file = _source(file, draft.name)
    seen: set[bytes] = set()
    usable = 0
    for part in book_file.parts():
        with source.blamed_on(part.name):
            for opening in read(part, plies, draft.variant):
                key = hashlib.blake2b(opening.text.encode(), digest_size=12).digest()
                why = opening.unusable
                if check and not why and key not in seen and (problem := check(opening.text)):
                    if not problem.startswith(openings.FINISHED):
                        raise source.LineError(opening.line, problem)
                    why = openings.FINISHED
                if why:
                    skipped.add(why, f"{part.name} line {opening.line}".lstrip())
                    continue
                usable += 1
                if key in seen:
                    continue
                seen.add(key)
                draft.size = len(seen)
                if draft.size > MAX_OPENINGS:
                    raise TooLargeError(f"it has more than the limit of {MAX_OPENINGS:,} openings.")
                if opening.chess960 and not draft.chess960_line:
                    draft.chess960_line = opening.line
                yield opening.text
    skipped.remarks = book_file.remarks()
    _require_mostly_usable(usable, skipped, openings.FINISHED)


def _require_mostly_usable(usable: int, skipped: Skipped, finished: str) -> None:
    if (over := skipped.counts[finished]) > usable:
        raise InvalidError(
            f"{skipped.first_places[finished]}: {finished}, in {over:,} of "
            f"{count(over + usable, 'opening')}.",
            Remedy("cut whole games short", "field", name="plies"),
        )
    if not usable:
        raise InvalidError(" ".join(["it holds no openings.", *skipped.sentences()]))


def _write(draft: Book, pages: Iterator[list[str]], actor: Actor) -> Book:
    """Save `draft` and its `pages` in many short transactions, and return the saved book.

    The same file always gives the same pages, so two loads may overlap and a broken one may resume.
    """
    book, _ = Book.objects.get_or_create(
        sha256=draft.sha256,
        game=draft.game,
        defaults={
            "name": draft.name,
            "variant": draft.variant,
            "chess960_line": draft.chess960_line,
        },
    )
    rows = (BookPage(book=book, number=n, openings=page) for n, page in enumerate(pages))
    while chunk := list(islice(rows, PAGES_PER_WRITE)):
        BookPage.objects.bulk_create(chunk, ignore_conflicts=True)
    with transaction.atomic():
        book.size = draft.size
        book.save(update_fields=["size"])
        actor.log("load book", f"book {book.pk}", f"{book}: {count(book.size or 0, 'opening')}")
    return book
