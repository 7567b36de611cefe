"""Make an opening book with a registered engine, in this process or as an order for a worker."""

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
    """Return the engine that `request` names. Raise ConflictError if it cannot make a book."""
    engine = Engine.objects.named(request.engine)
    if engine.pool.game not in ("", games.CHESS.name):
        raise ConflictError(f"Only chess books can be made, and {engine} plays {engine.pool.game}.")
    if not engine.command:
        raise ConflictError(f"{engine} is known only from imported games and has no command.")
    if engine.stateful or engine.learns:
        raise ConflictError(f"{engine} keeps state, which the searches would change. Name another.")
    return engine


def make(request: BookRequest, progress: Callable[[int], None], *, actor: Actor) -> Book:
    """Make a book on this host, store it and return it.

    `progress` is called with the number of openings that have been found so far. Raise
    UnavailableError if this host lacks the engine, ConflictError if the engine has changed or
    fails, and InvalidError if too few openings are in the score range.
    """
    from runner.books import making  # noqa: PLC0415 (the chess rules are slow to import)

    engine = engine_for(request)
    artifacts.require_unchanged([engine])
    pool_conditions = Conditions.from_stored(engine.pool.conditions)
    deadlines = Conditions(
        start_deadline=pool_conditions.start_deadline, move_deadline=pool_conditions.move_deadline
    )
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
    """Queue `request` for a standing worker, and return its order without waiting for the book.

    Raise ConflictError if no standing worker with database access is running.
    """
    from runner import cluster  # noqa: PLC0415 (django-q2 is slow to import)

    engine_for(request)
    if not Worker.objects.standing().filter(kind=Worker.Kind.DATABASE).exists():
        raise ConflictError(
            "No worker that is connected to the database is running, so none can make the book. "
            "Start one with `qcluster`, or make the book with the command `book make`."
        )
    with transaction.atomic():
        book_order = BookOrder.objects.create(request=asdict(request))
        book_order.task = cluster.start_long_task(carry_out, book_order.pk)
        book_order.save(update_fields=["task"])
        detail = f"{count(request.count, 'opening')}: {request.describe()}"
        actor.log("order book", f"bookorder {book_order.pk}", detail)
    return book_order


def orders() -> QuerySet[BookOrder]:
    """Return all book orders. First mark as failed the unfinished ones whose task has vanished."""
    from runner import cluster  # noqa: PLC0415 (django-q2 is slow to import)

    lost = BookOrder.objects.unfinished().exclude(task__in=cluster.long_tasks())
    if lost.exists():
        cause = "The process that was to make the book has died. The worker's log may say why."
        lost.update(status=BookOrder.Status.FAILED, message=cause)
    return BookOrder.objects.all()


@transaction.atomic
def cancel(wanted: BookOrder, *, actor: Actor) -> None:
    """Cancel the order `wanted`. Raise ConflictError if it has already ended."""
    unfinished = BookOrder.objects.unfinished().filter(pk=wanted.pk)
    if not unfinished.update(status=BookOrder.Status.CANCELLED):
        raise ConflictError(f"{wanted} has ended already.")
    actor.log("cancel book", f"bookorder {wanted.pk}")
    wanted.refresh_from_db()


def carry_out(order_id: int) -> None:
    """Make the book of an order, and store the progress and the outcome on the order.

    This is a worker's long task. It stops if the order is cancelled, and starts from the beginning
    after an interruption. It lowers the calling process's priority for good.
    """
    unfinished, saved_at = BookOrder.objects.unfinished().filter(pk=order_id), time.monotonic()

    def save(**changes: object) -> int:
        return retry_on_db_error(lambda: unfinished.update(**changes), lambda: False) or 0

    def progress(found: int) -> None:
        nonlocal saved_at
        if time.monotonic() - saved_at >= PROGRESS_SECONDS:
            saved_at = time.monotonic()
            if not save(found=found):
                raise StoppedError

    if not save(status=BookOrder.Status.RUNNING, found=0):
        return
    # The worker keeps playing, and the book's searches must not slow down its timed games.
    os.nice(19)
    try:
        book = make(BookOrder.objects.get(pk=order_id).asked, progress, actor=ARENA)
    except StoppedError:
        return
    except ArenaError as error:
        save(status=BookOrder.Status.FAILED, message=storable(str(error)))
    else:
        save(status=BookOrder.Status.FINISHED, book=book, found=book.size)
