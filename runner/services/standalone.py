"""Games outside the ledger, played in the calling process: `autoplay` and `probe`."""

import secrets
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from io import BytesIO
from pathlib import Path
from typing import IO

from matches.models import Match
from matches.pairing.openings import position_in_book
from matches.services.queue.leases import MAX_FAILURES
from matches.services.runs import faults
from registry.conditions import Conditions, Given
from registry.errors import ConflictError, InvalidError, Remedy, UnavailableError
from registry.formats import source
from registry.games.outcomes import SIDES, VOID, WHITE, Termination
from registry.inputs.text import require_line
from registry.models import Artifact, Book, Engine
from registry.programs import commandline
from registry.services import artifacts, books, playability
from runner.games import protocols, referee
from runner.games.engine_pool import EnginePool
from runner.games.errors import EngineError, MissingError, RefereeError
from runner.games.process.poller import ProcessPoller
from runner.job import Job, Played, Seat
from runner.services import jobs, preflight
from runner.worker import files, greeting


@dataclass(frozen=True)
class Entrant:
    command: str
    name: str = ""
    white_pov: bool = False

    def seat(self) -> Seat:
        """With a new seed each time."""
        commandline.split(self.command)
        name = require_line(self.name or self.command, "A name", 10_000)
        seat = Seat(name, self.command, seed=secrets.randbits(31), white_pov=self.white_pov)
        return files.filled(seat, {})


@dataclass(frozen=True)
class BookFile:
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
    """A series with fixed colours. `warn` is told what is skipped of the book."""
    if games < 1:
        raise InvalidError("The number of games must be at least 1.")
    require_line(site, "The site", 1000)
    seats = (white.seat(), black.seat())
    with _engines() as engines:
        game = _game_of(seats[0], engines.poller, conditions)
        _require_playable(jobs.new(game, seats, conditions), SIDES, engines.poller)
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


def probe(engine_id: str, given: Given) -> tuple[str, Played]:
    """Start an engine as a match would and ask it for one move. Returns its game and the trace.

    Under a controller there is no protocol to try, so the engine plays itself once.
    """
    engine = Engine.objects.named(engine_id)
    require_can_probe(engine)
    conditions = playability.resolve(engine.pool, given, [engine])
    with probing(engine):
        game, played = first_move(engine, conditions)
    if played.outcome.result == VOID:
        faults.note_failed_start(engine_id)
    return game, played


def require_can_probe(engine: Engine) -> None:
    if not engine.command:
        raise ConflictError(f"{engine} is known only from imported games and has no command.")
    if engine.stateful and Match.objects.is_playing(engine.pk):
        raise ConflictError(f"{engine} is stateful and in a game. Pause its run first.")


@contextmanager
def probing(engine: Engine) -> Iterator[None]:
    """Refuse a registered engine whose files have changed, and note it if it cannot start."""
    if not engine.training:
        artifacts.require_unchanged([engine])
    try:
        yield
    except BaseException:
        faults.note_failed_start(engine.pk)
        raise


def first_move(
    engine: Engine,
    conditions: Conditions,
    own_files: Iterable[Artifact] | None = None,
    before: Callable[[Job, ProcessPoller], None] | None = None,
) -> tuple[str, Played]:
    """`own_files` are those of an engine that is not saved. `before` is given the job first."""
    with _engines() as engines:
        seat = jobs.local_seat(engine, secrets.randbits(31), artifacts=own_files)
        game = engine.pool.game or _game_of(seat, engines.poller, conditions)
        one_move = replace(conditions, max_actions=1, no_book=True, syzygy_pieces=None)
        job = jobs.new(game, (seat, seat), one_move)
        job = replace(job, pool=engine.pool.name, controller=engine.pool.controller)
        if before:
            before(job, engines.poller)
        _require_playable(job, (WHITE,), engines.poller)
        return game, referee.play(job, engines, (WHITE,))


@contextmanager
def _engines() -> Iterator[EnginePool]:
    with ProcessPoller() as poller:
        engines = EnginePool(poller)
        try:
            yield engines
        except MissingError as error:
            whose = f"{error.side.title()} cannot start" if error.side else "Cannot play here"
            raise UnavailableError(f"{whose}: {error}.", *error.remedies) from None
        except RefereeError as error:
            raise UnavailableError(str(error)) from None
        engines.close_idle()


def _game_of(seat: Seat, poller: ProcessPoller, conditions: Conditions) -> str:
    try:
        return greeting.game_of(seat, poller, conditions.start_deadline)
    except EngineError as error:
        raise ConflictError(f"{seat.name} is no UCI, xboard or 5DUCI engine: it {error}.") from None


def _require_playable(job: Job, sides: tuple[str, ...], poller: ProcessPoller) -> None:
    """An engine that cannot start is left for its game to tell why."""
    job.conditions.require_playable(job.game)
    for seat in map(job.seat, sides):
        if not seat.limit.nodes or not seat.protocol:
            continue
        with suppress(EngineError):
            if problem := protocols.node_limit_problem(seat, job, poller):
                raise ConflictError(
                    f"{seat.name} ignores --nodes. It {problem}.",
                    Remedy("limit its time", "field", name="movetime"),
                    Remedy("give it a clock", "field", name="tc"),
                    Remedy("limit its depth", "field", name="depth"),
                )


def _openings(
    book: BookFile | None, conditions: Conditions, game: str, skipped: books.Skipped
) -> list[str]:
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
