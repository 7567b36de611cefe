"""A pool whose game is not set learns it from how an engine answers."""

from collections.abc import Iterable, Iterator

from django.db import transaction

from matches.models import Match, Run
from matches.services.ledger import closing
from matches.services.queue.claiming import Claimant
from matches.services.runs import lifecycle, progress
from registry.errors import ArenaError, ConflictError
from registry.models import Engine, Pool
from registry.services import books, pins, pools
from runner.games import catalog
from runner.games.table import Table
from runner.games.values import EngineError, MissingError
from runner.services import setups, workers
from runner.services.workers import WorkerConfig

MAX_GREETED = 5


class NoAnswerError(ConflictError):
    def __init__(self, pool: Pool, problems: list[str], missing: list[Engine]) -> None:
        super().__init__(
            f"No engine of pool {pool} answers as a chess (UCI) or 5D chess (5DUCI) engine: "
            f"{'; '.join(problems)}. Check one with `probe ID`. For another game, give the pool "
            "a controller."
        )
        self.missing = missing


def learn_game(pool: Pool, engines: Iterable[Engine], table: Table, seconds: float) -> list[str]:
    """Greet engines until one answers. Returns what to tell the user."""
    problems, missing = [], []
    for engine in list(engines)[:MAX_GREETED]:
        pins.use([engine])
        try:
            game = catalog.identify(setups.player(engine), table, seconds)
        except MissingError as error:
            problems.append(f"for {engine}, {error}")
            missing.append(engine)
        except EngineError as error:
            problems.append(f"{engine} {error}")
        else:
            learned = pools.learn_game(pool, game)
            return [f"Pool {pool} plays {game}, as {engine} does."] if learned else []
    raise NoAnswerError(pool, problems, missing if len(missing) == len(problems) else [])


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


def greet_for(run: Run, engines: list[Engine], config: WorkerConfig, table: Table) -> None:
    try:
        notes = learn_game(run.pool, engines, table, run.played_under.start_deadline)
        books.require_playable(run.played_under, run.pool.game)
    except ArenaError as error:
        missing = error.missing if isinstance(error, NoAnswerError) else []
        if not missing or not workers.decline(config, missing, str(error)):
            _fail(run.pk, str(error))
        return
    with transaction.atomic():
        lifecycle.lock(run.pk).note(*notes)
    progress.advance(run.pool_id)


@transaction.atomic
def _fail(run_id: int, cause: str) -> None:
    run = lifecycle.lock(run_id)
    if run.status == Run.Status.ACTIVE:
        closing.halt(run, Run.Status.FAILED, cause)
