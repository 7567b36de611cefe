"""Play games in the calling process without storing them, for `autoplay` and for probes."""

import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from io import BytesIO
from pathlib import Path
from typing import IO

from matches.pairing.openings import position_in_book
from matches.services.queue.leases import MAX_FAILURES
from registry.conditions import Conditions
from registry.errors import ConflictError, InvalidError, Remedy, UnavailableError
from registry.formats import source
from registry.games.outcomes import SIDES, Termination
from registry.inputs.text import require_line
from registry.models import Book
from registry.programs import commandline
from registry.services import books
from runner.games import referee
from runner.games.engine_pool import EnginePool
from runner.games.errors import EngineError, MissingError, RefereeError
from runner.games.process.poller import ProcessPoller
from runner.job import Job, Played, Seat
from runner.services import jobs, preflight
from runner.worker import files, probe


@dataclass(frozen=True)
class Entrant:
    """An unregistered engine in `autoplay`, given by its command."""

    command: str
    name: str = ""
    white_pov: bool = False

    def seat(self) -> Seat:
        """Return a seat that is ready to start, with a new random seed on each call."""
        commandline.split(self.command)
        name = require_line(self.name or self.command, "A name", 10_000)
        seat = Seat(name, self.command, seed=secrets.randbits(31), white_pov=self.white_pov)
        return files.filled(seat, {})


@dataclass(frozen=True)
class BookFile:
    """An opening book that is read from a file and not stored.

    `plies` limits each opening's length.
    """

    file: IO[bytes]
    name: str
    plies: int | None = None


def autoplay(
    white: Entrant,
    black: Entrant,
    conditions: Conditions,
    *,
    games: int,
    site: str,
    book: BookFile | None,
    syzygy: str,
    warn: Callable[..., None],
) -> Iterator[Played]:
    """Play `games` games between `white` and `black` without swapping colours, and yield each.

    `site` is the value of the PGN tag. `warn` is called with sentences about the skipped parts of
    the book. A game that an overloaded machine voids is played again, up to `MAX_FAILURES` times in
    all.
    """
    if games < 1:
        raise InvalidError("The number of games must be at least 1.")
    require_line(site, "The site", 1000)
    seats = (white.seat(), black.seat())
    with engine_pool() as engines:
        game = game_of(seats[0], engines.poller, conditions)
        require_playable(jobs.new(game, seats, conditions), SIDES, engines.poller)
        skipped = books.Skipped()
        openings = _openings(book, conditions, game, skipped)
        warn(*skipped.sentences())
        for number in range(games):
            place = position_in_book(white.command, black.command, number, len(openings))
            seats, tags = (white.seat(), black.seat()), {"Site": site, "Round": number + 1}
            job = jobs.new(game, seats, conditions, openings[place], **tags)
            job = replace(job, seed=secrets.randbits(31), syzygy=syzygy)
            for _ in range(MAX_FAILURES):
                played = referee.play(job, engines)
                if played.outcome.termination is not Termination.WORKER_FAILURE:
                    break
            yield played


@contextmanager
def engine_pool() -> Iterator[EnginePool]:
    """Yield an `EnginePool` whose engines are ended after the `with` block.

    A MissingError or RefereeError in the block is raised as an UnavailableError for the user.
    """
    with ProcessPoller(fetch=jobs.fetch) as poller:
        engines = EnginePool(poller)
        try:
            yield engines
        except MissingError as error:
            whose = f"{error.side.title()} cannot start" if error.side else "Cannot play here"
            raise UnavailableError(f"{whose}: {error}.", *error.remedies) from None
        except RefereeError as error:
            raise UnavailableError(str(error)) from None
        engines.close_idle()


def game_of(seat: Seat, poller: ProcessPoller, conditions: Conditions) -> str:
    """Probe which game the engine in `seat` plays. Raise ConflictError if it reveals none."""
    try:
        return probe.game_of(seat, poller, conditions.start_deadline)
    except EngineError as error:
        raise ConflictError(f"{seat.name} is no UCI, xboard or 5DUCI engine: it {error}.") from None


def require_playable(job: Job, sides: tuple[str, ...], poller: ProcessPoller) -> None:
    """Raise ArenaError if the conditions do not suit the game, or a side ignores its node limit.

    Only the engines on `sides` are probed. An engine that cannot start passes, because its game
    will report the reason.
    """
    job.conditions.require_playable(job.game)
    for seat in map(job.seat, sides):
        if not seat.limit.nodes or not seat.protocol:
            continue
        with suppress(EngineError):
            if problem := probe.node_limit_problem(seat, job, poller):
                raise ConflictError(
                    f"{seat.name} ignores --nodes. It {problem}.",
                    Remedy("limit its time", "field", name="movetime"),
                    Remedy("give it a clock", "field", name="tc"),
                    Remedy("limit its depth", "field", name="depth"),
                )


def _openings(
    book: BookFile | None, conditions: Conditions, game: str, skipped: books.Skipped
) -> list[str]:
    """Return the distinct openings of `book`, or else of the built-in book for `conditions`.

    Without either, return one empty opening, which means the usual start.
    """
    if book is None:
        if not (found := books.built_in(conditions, game)):
            return [""]
        book = BookFile(BytesIO(found[1]), found[0])
    draft = Book(name=book.name, game=game, variant=conditions.variant or "")
    with (
        preflight.opening_check(game, conditions, [str(Path.cwd())]) as check,
        source.blamed_on(book.name),
    ):
        openings = list(
            books.distinct_openings(book.file, draft, check, plies=book.plies, skipped=skipped)
        )
    books.require_fitting(draft, conditions, game)
    return openings
