"""Makes a book with a registered engine: in the calling process, or as an order for a worker."""

import os
import socket
import time
from collections.abc import Callable
from dataclasses import asdict

from django.db import transaction
from django.db.models import QuerySet

from registry import games
from registry.book.request import BookRequest
from registry.conditions import Conditions
from registry.errors import ArenaError, ConflictError, UnavailableError
from registry.inputs.text import count, storable
from registry.models import Book, BookOrder, Engine
from registry.services import artifacts, books, pins
from registry.services.audit import ARENA, Actor
from runner.games.errors import EngineError, MissingError, StoppedError
from runner.models import Worker
from runner.services import jobs
from runner.services.retrying import retry_on_db_error
from runner.worker.builds import BuildError

PROGRESS_SECONDS = 2


def engine_for(request: BookRequest) -> Engine:
    """Return the request's engine, or refuse one that cannot make a book."""
    engine = Engine.objects.named(request.engine)
    if engine.pool.game not in ("", games.CHESS.name):
        raise ConflictError(f"Only chess books can be made, and {engine} plays {engine.pool.game}.")
    if not engine.command:
        raise ConflictError(f"{engine} is known only from imported games and has no command.")
    if engine.stateful or engine.learns:
        raise ConflictError(f"{engine} keeps state, which the searches would change. Name another.")
    return engine


def make(request: BookRequest, progress: Callable[[int], None], *, actor: Actor) -> Book:
    """Make and store a book on this host. `progress` is told how many openings are found."""
    from runner.books import making  # noqa: PLC0415 (the chess rules are slow to import)

    engine = engine_for(request)
    artifacts.require_unchanged([engine])
    usual = Conditions.from_stored(engine.pool.conditions)
    deadlines = Conditions(start_deadline=usual.start_deadline, move_deadline=usual.move_deadline)
    try:
        pins.use([engine])
        job = jobs.new(games.CHESS.name, [jobs.local_seat(engine, request.seed)] * 2, deadlines)
        fens = making.make(job, request, progress)
    except MissingError as error:
        cause = f"{engine} cannot start on {socket.gethostname()}: {error}."
        raise UnavailableError(cause, *error.remedies) from None
    except BuildError as error:
        raise ConflictError(str(error)) from None
    except EngineError as error:
        raise ConflictError(f"No book was made, because {engine} {error}.") from None
    content = "".join(f"{fen}\n" for fen in fens).encode()
    book = books.store_unchecked(request.book_name, content, actor=actor)
    actor.log("make book", f"book {book.pk}", request.describe())
    return book


def order(request: BookRequest, *, actor: Actor) -> BookOrder:
    """Leave the book to a worker, and return at once."""
    from runner import cluster  # noqa: PLC0415 (django-q2 is slow to import)

    engine_for(request)
    if not Worker.objects.standing().filter(kind=Worker.Kind.DATABASE).exists():
        raise ConflictError(
            "No worker that is connected to the database is running, so none can make the book. "
            "Start one with `qcluster`, or make the book with the command `book make`."
        )
    with transaction.atomic():
        made = BookOrder.objects.create(request=asdict(request))
        made.task = cluster.start_long_task(carry_out, made.pk)
        made.save(update_fields=["task"])
        detail = f"{count(request.count, 'opening')}: {request.describe()}"
        actor.log("order book", f"bookorder {made.pk}", detail)
    return made


def orders() -> QuerySet[BookOrder]:
    """Return all orders, after failing those whose task has ended without a word."""
    from runner import cluster  # noqa: PLC0415 (django-q2 is slow to import)

    lost = BookOrder.objects.unfinished().exclude(task__in=cluster.long_tasks())
    if lost.exists():
        cause = "The process that was to make the book has died. The worker's log may say why."
        lost.update(status=BookOrder.Status.FAILED, message=cause)
    return BookOrder.objects.all()


@transaction.atomic
def cancel(wanted: BookOrder, *, actor: Actor) -> None:
    unfinished = BookOrder.objects.unfinished().filter(pk=wanted.pk)
    if not unfinished.update(status=BookOrder.Status.CANCELLED):
        raise ConflictError(f"{wanted} has ended already.")
    actor.log("cancel book", f"bookorder {wanted.pk}")
    wanted.refresh_from_db()


def carry_out(order_id: int) -> None:
    """Make an order's book, as a worker's task. After an interruption it starts afresh."""
    unfinished, told_at = BookOrder.objects.unfinished().filter(pk=order_id), time.monotonic()

    def save(**changes: object) -> int:
        return retry_on_db_error(lambda: unfinished.update(**changes), lambda: False) or 0

    def progress(found: int) -> None:
        nonlocal told_at
        if time.monotonic() - told_at >= PROGRESS_SECONDS:
            told_at = time.monotonic()
            if not save(found=found):
                raise StoppedError

    if not save(status=BookOrder.Status.RUNNING, found=0):
        return
    # The worker goes on playing, and its timed games must not wait for the book's searches.
    os.nice(19)
    try:
        book = make(BookOrder.objects.get(pk=order_id).asked, progress, actor=ARENA)
    except StoppedError:
        return
    except ArenaError as error:
        save(status=BookOrder.Status.FAILED, message=storable(str(error)))
    else:
        save(status=BookOrder.Status.FINISHED, book=book, found=book.size)
