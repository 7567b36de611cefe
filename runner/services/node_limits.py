"""Finding out, once for each engine, whether it keeps to a node limit."""

from collections.abc import Iterable
from contextlib import suppress

from matches.models import Match
from registry.conditions import Conditions
from registry.games import GAMES
from registry.models import Engine, Pool
from registry.services import pins
from runner.games import protocols
from runner.games.errors import EngineError, MissingError
from runner.games.process.poller import ProcessPoller
from runner.services import jobs
from runner.worker.builds import BuildError


def try_out(pool: Pool, engines: Iterable[Engine], conditions: Conditions) -> list[str]:
    """Try those that have not been. Returns how each one that fails does so.

    One that cannot start here stays untried, and its games will tell why.
    """
    possible = [pool.spec] if pool.game else GAMES.values()
    counted = [game.name for game in possible if game.rules and "nodes" in game.conditions]
    if not counted:
        return []
    problems, stored = [], conditions.stored()
    for engine in engines:
        if engine.honours_nodes is not None or "nodes" not in engine.limit_under(stored):
            continue
        if jobs.needs_building(engine) or (engine.stateful and Match.objects.is_playing(engine.pk)):
            continue
        pins.use([engine])
        with suppress(EngineError, MissingError, BuildError), ProcessPoller() as poller:
            job = jobs.new(counted[0], [jobs.local_seat(engine)] * 2, conditions)
            problem = protocols.node_limit_problem(job.white, job, poller)
            engine.honours_nodes = not problem
            note(engine.pk, honoured=not problem)
            if problem:
                problems.append(f"{engine} {problem}.")
    return problems


def note(engine_id: str, *, honoured: bool) -> None:
    """The first finding stands."""
    Engine.objects.filter(pk=engine_id, honours_nodes=None).update(honours_nodes=honoured)
