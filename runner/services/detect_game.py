"""A pool whose game is not set learns it from how an engine answers."""

from collections.abc import Iterable, Iterator

from django.db import transaction

from matches.models import Match, Run
from matches.services.ledger import closing
from matches.services.queue.claiming import Claimant
from matches.services.runs import faults, progress
from registry import agents
from registry.errors import ArenaError, ConflictError, Remedy
from registry.games import GAMES
from registry.models import Engine, Pool
from registry.outcomes import Termination
from registry.services import books, pins, pools
from runner.games import protocols
from runner.games.errors import EngineError, MissingError
from runner.games.process.poller import ProcessPoller
from runner.job import Seat
from runner.services import jobs, workers
from runner.services.workers import WorkerConfig
from runner.worker.builds import BuildError

MAX_GREETED = 5


class NoAnswerError(ConflictError):
    def __init__(self, pool: Pool, problems: list[str], missing: list[Engine]) -> None:
        super().__init__(
            f"No engine of pool {pool} answers as a chess (UCI, xboard) or 5D chess (5DUCI) "
            f"engine: {'; '.join(problems)}. For another game, name it or give the pool a "
            "controller.",
            Remedy("check an engine", "probe", engine="ID"),
            Remedy("name the game", "update_pool", pool=pool, flags="--game GAME"),
        )
        self.missing = missing


def game_of(seat: Seat, poller: ProcessPoller, seconds: float) -> str:
    """The first game with the protocol that it answers in. Raises EngineError or MissingError."""
    protocol = seat.protocol or protocols.identify(seat, poller, seconds)
    if protocol == agents.PROTOCOL:
        raise EngineError(Termination.START_FAILURE, "is a Python agent, which may play any game")
    for game in GAMES.values():
        if protocol in game.protocols:
            return game.name
    problem = f"speaks {protocol}, for a game such as openspiel:go(board_size=19)"
    raise EngineError(Termination.START_FAILURE, problem)


def learn_game(
    pool: Pool, engines: Iterable[Engine], poller: ProcessPoller, seconds: float
) -> list[str]:
    """Greet engines until one answers. Returns what to tell the user."""
    problems, missing, broken = [], [], None
    for engine in list(engines)[:MAX_GREETED]:
        pins.use([engine])
        try:
            game = game_of(jobs.local_seat(engine, stop=poller.stop), poller, seconds)
        except MissingError as error:
            problems.append(f"for {engine}, {error}")
            missing.append(engine)
        except BuildError as error:
            broken = broken or error
            problems.append(f"{engine} cannot be built")
        except EngineError as error:
            problems.append(f"{engine} {error}")
            faults.note_failed_start(engine.pk)
        else:
            learned = pools.learn_game(pool, game)
            return [f"Pool {pool} plays {game}, as {engine} does."] if learned else []
    raise broken or NoAnswerError(pool, problems, missing if len(missing) == len(problems) else [])


def candidates(pool: Pool, *, rated: bool, first: str | None = None) -> list[Engine]:
    return sorted(pool.engines.eligible(rated=rated), key=lambda engine: engine.pk != first)


def players_of(run: Run) -> list[Engine]:
    scheduled = Match.objects.filter(batch__run=run).unfinished().players()
    return scheduled or candidates(run.pool, rated=run.rated, first=run.focus_id)


def waiting(claimant: Claimant) -> Iterator[tuple[Run, list[Engine]]]:
    """Detached runs that need this done, each with the engines that this worker could greet."""
    if claimant.run:
        return
    unknown = Run.objects.filter(status=Run.Status.ACTIVE, owner="", manual=False, pool__game="")
    for run in unknown.select_related("pool"):
        players = players_of(run)
        engines = [engine for engine in players if engine.pk not in claimant.avoid]
        if (engines or not players) and (not claimant.pools or run.pool.name in claimant.pools):
            yield run, engines


def greet_for(run: Run, engines: list[Engine], config: WorkerConfig, poller: ProcessPoller) -> None:
    try:
        notes = learn_game(run.pool, engines, poller, run.played_under.start_deadline)
        books.require_playable(run.played_under, run.pool.game)
    except ArenaError as error:
        missing = error.missing if isinstance(error, NoAnswerError) else []
        if not missing or not workers.decline(config, missing, str(error)):
            _fail(run.pk, error)
        return
    with transaction.atomic():
        Run.objects.lock(run.pk).note(*notes)
    progress.advance(run.pool_id)


@transaction.atomic
def _fail(run_id: int, error: ArenaError) -> None:
    run = Run.objects.lock(run_id)
    if run.status == Run.Status.ACTIVE:
        closing.halt(run, Run.Status.FAILED, error.notice)
