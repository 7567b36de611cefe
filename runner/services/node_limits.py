"""Finding out, once for each engine, whether it keeps to a node limit."""

import socket
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from itertools import takewhile

from django.db import transaction

from matches.models import Match, Run
from matches.services.ledger import closing
from matches.services.queue import leases
from matches.services.runs import kinds, progress
from registry.conditions import Conditions, search_limit
from registry.errors import ConflictError
from registry.games import GAMES
from registry.models import Engine, Pool
from registry.services import copies, pins, playability
from runner.games import protocols
from runner.games.errors import EngineError, MissingError
from runner.games.process.poller import ProcessPoller
from runner.services import jobs
from runner.worker.builds import BuildError

# Proxies give up on a request after a minute.
BRIEF_SECONDS = 20
BRIEF_DEADLINE = 10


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
        if socket.gethostname() in copies.differing(engine):
            continue
        with suppress(EngineError, MissingError, BuildError), ProcessPoller() as poller:
            job = jobs.new(counted[0], [jobs.local_seat(engine)] * 2, conditions)
            problem = protocols.node_limit_problem(job.white, job, poller)
            engine.honours_nodes = not problem
            note(engine.pk, honoured=not problem)
            if problem:
                problems.append(f"{engine} {problem}.")
    return problems


def try_briefly(pool: Pool, engines: Iterable[Engine], conditions: Conditions) -> None:
    """Try engines while somebody waits for an answer. Workers try those that time is short for."""
    until = time.monotonic() + BRIEF_SECONDS
    brief = replace(
        conditions,
        start_deadline=min(conditions.start_deadline, BRIEF_DEADLINE),
    )
    try_out(pool, takewhile(lambda _: time.monotonic() < until, engines), brief)


def note(engine_id: str, *, honoured: bool) -> None:
    """Keep the first finding, and act on it in the runs that have games waiting for the engine."""
    Engine.objects.filter(pk=engine_id, honours_nodes=None).update(honours_nodes=honoured)
    if not (engine := Engine.objects.filter(pk=engine_id, honours_nodes=False).first()):
        return
    waiting = Match.objects.involving(engine_id).unfinished().values("batch__run")
    for run in Run.objects.filter(pk__in=waiting, manual=False):
        try:
            playability.require_limits_honoured(run.pool, [engine], run.played_under)
        except ConflictError as error:
            _refuse(run.pk, engine, error)
            progress.advance(run.pool_id)


@transaction.atomic
def _refuse(run_id: int, engine: Engine, error: ConflictError) -> None:
    """Leave the engine out of a run that is under way. Fail any other run."""
    run = Run.objects.lock(run_id)
    if not run.is_active or engine.pk in run.left_out:
        return
    kind, games = kinds.of(run), Match.objects.filter(batch__run=run)
    if run.played:
        games = games.involving(engine.pk)
        run.left_out.append(engine.pk)
        run.save(update_fields=["left_out"])
    else:
        _take_back_limit(run)
    goes_on = bool(run.played) and kind.can_go_on()
    leases.requeue(games)
    if goes_on or kind.replaces_games:
        for batch in run.batches.live():
            closing.take_out(batch, games.filter(batch=batch).unfinished().locked(), str(error))
    if goes_on:
        run.note(f"{engine} is left out of the run. {error}")
    else:
        closing.halt(run, Run.Status.FAILED, error.notice)


def _take_back_limit(run: Run) -> None:
    """Undo `lifecycle.rated_notes` for a pool that took its search limit from this run."""
    pool, limit = Pool.objects.lock(run.pool_id), search_limit(run.conditions)
    adopted = [note for note in run.notes if note.endswith("as its search limit.")]
    if adopted and search_limit(pool.conditions) == limit:
        pool.conditions = {n: value for n, value in pool.conditions.items() if n not in limit}
        pool.save(update_fields=["conditions"])
        run.notes.remove(adopted[0])
        run.save(update_fields=["notes"])
