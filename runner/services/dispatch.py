"""The ledger's side of a `JobSource`, for workers with the database and for those without.

The annotations of the functions in `CALLS` say what an HTTP worker may send, and what it gets.
"""

import logging
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from django.conf import settings

from matches.models import GameRecord, Match, Run
from matches.models.match import MatchQuerySet
from matches.services.ledger import results
from matches.services.queue import claiming, leases
from matches.services.queue.ordering import Turn
from matches.services.runs import playing
from registry.errors import InvalidError, LostLeaseError
from registry.games.outcomes import SIDES
from registry.models import Engine
from runner.games import rules
from runner.games.rules.base import Rules
from runner.messages import (
    Death,
    Declined,
    Ending,
    Failed,
    Finding,
    GameFinding,
    Lease,
    Report,
    Work,
)
from runner.models import Worker
from runner.services import declines, health, jobs, probing, workers
from runner.services.workers import WorkerConfig

log = logging.getLogger(__name__)


def heartbeat(config: WorkerConfig, death: Death | None) -> str:
    if death:
        held = _held_by(config).filter(lease__startswith=f"{death.pid}-")
        for match_id, token in list(held.values_list("pk", "lease")):
            _fail(config, match_id, token, death.cause)
    return workers.heartbeat(config)


def poll(config: WorkerConfig) -> Work:
    if not (claimant := workers.claimant(config)):
        return Work(has_games=False, questions=[])
    return Work(playing.has_work(claimant), probing.questions(claimant, config.pin_host))


def claim(
    config: WorkerConfig, token: str, turn: Turn | None, *, again: bool
) -> tuple[Lease | None, Turn]:
    """Lease a match. A claim that is made `again` gets the one that its token has, if any."""
    if not 32 <= len(token) <= 64:
        raise InvalidError("A lease's token has 32 to 64 characters.")
    turn = turn or Turn()
    held = _held_by(config).filter(lease=token) if again else None
    if held and (match := held.first()):
        leases.prolong(held, claiming.LEASE)
    else:
        claimant = workers.claimant(config, token)
        match = playing.claim(claimant, turn=turn) if claimant else None
    return _lease(config, match) if match else None, turn


def renew(config: WorkerConfig, match: int, token: str, position: str | None) -> None:
    if config.user:
        _require_own(config, match, token)
    if position is not None:
        leases.renew(match, token, position)
    elif not leases.is_held(match, token):
        raise LostLeaseError(f"Worker {config.name} no longer holds match {match}.")


def settle(config: WorkerConfig, lease: Lease, ending: Ending) -> str:
    """End a lease. Return a warning for the worker's operator, if there is one."""
    if isinstance(ending, Failed):
        _fail(config, lease.match, lease.token, ending.cause)
        return ""
    if config.user:
        lease = _lease(config, _require_own(config, lease.match, lease.token))
    if isinstance(ending, Declined):
        return _decline(config, lease, ending)
    if ending:
        _report(config, lease, ending)
    else:
        leases.release(lease.match, lease.token)
    return ""


def tell(config: WorkerConfig, finding: Finding) -> Finding:
    """Take a finding from a worker that is playing the engine, benching with it or asking it."""
    if isinstance(finding, GameFinding):
        probing.take_answers(config, poll(config).questions, finding)
        return finding
    held = _held_by(config)
    if not held.involving(finding.engine).exists():
        benches = (jobs.of_match(match, config.pin_host)["bench"] for match in held)
        tried = {seat["engine"] for seat in benches if seat}
        tried.update(seat.engine for one in poll(config).questions for seat in one.seats)
        if finding.engine not in tried:
            raise LostLeaseError(f"Worker {config.name} is not playing {finding.engine}.")
    return probing.keep(config, finding)


CALLS: dict[str, Callable[..., Any]] = {
    "heartbeat": heartbeat,
    "sign-off": workers.sign_off,
    "poll": poll,
    "claim": claim,
    "renew": renew,
    "settle": settle,
    "tell": tell,
}


def _held_by(config: WorkerConfig) -> MatchQuerySet:
    return Match.objects.leased().filter(worker=config.name, status=Match.Status.RUNNING)


def _require_own(config: WorkerConfig, match_id: int, token: str) -> Match:
    """Raise LostLeaseError unless this worker holds the match, or has given it its result."""
    match = Match.objects.with_pool(match_id)
    if match.worker != config.name:
        raise results.lost_lease(match)
    leases.require_own(match, token)
    return match


def _report(config: WorkerConfig, lease: Lease, report: Report) -> None:
    summary = result = report.result
    if result in SIDES:
        summary = f"{result} ({lease.job[result]['engine']}) wins"
    run = Run.objects.of_match(lease.match)
    log_path, metrics_path = map(str, _log_paths(lease, run))
    paths: dict[str, Any] = {"output_log": log_path, "metrics_csv": metrics_path}
    whole = results.Report(**vars(report) | paths, summary=summary, refereed=True)
    # The ledger checks the lease, so files are written only for the game that it has taken.
    receipt = playing.report(lease.match, whole, lease=lease.token)
    if not receipt.repeated or not os.path.exists(log_path):  # noqa: PTH110 (it never raises)
        _write_files(lease.match, run, whole)
    if whole.is_faulty:
        health.check(config.name)


def _fail(config: WorkerConfig, match_id: int, token: str, cause: str) -> None:
    """A match that has failed twice has its last try on another worker, if there is one."""
    held = _held_by(config).filter(pk=match_id, lease=token)
    if engines := held.filter(failures=leases.MAX_FAILURES - 2).players():
        declines.record(Worker.objects.get(name=config.name), engines, cause)
    if held.exists():
        playing.fail(match_id, token, cause)
    health.check(config.name)


def _decline(config: WorkerConfig, lease: Lease, why: Declined) -> str:
    """Leave the match to another worker, or void it if all have declined it.

    Returns what the worker's operator is to be told.
    """
    match, side = _require_own(config, lease.match, lease.token), why.side
    if match.status != Match.Status.RUNNING or not match.started_at:
        raise results.lost_lease(match)
    worker = Worker.objects.get(name=config.name)
    what = " against ".join(sorted(lease.job[one]["name"] for one in SIDES if side in ("", one)))
    declined = players = list(Engine.objects.filter(pk__in=(match.white_id, match.black_id)))
    if side:
        declined = [engine for engine in players if engine.pk == match.engine_id(side)]
    reason = declines.reason(worker, what, why.cause)
    declines.record(worker, declined, reason, "\n".join(why.build_log))
    if not (of_all := declines.conclude(worker, players, match.started_at)):
        declines.tell_run(Run.objects.of_match(match.pk).pk, worker, declined, reason)
        leases.release(lease.match, lease.token)
        return f"{reason} It is handed back."
    sides = {match.engine_id(one): one for one in SIDES}
    _report(config, lease, Report.of(declines.void_game(of_all, sides, side)))
    return "" if config.run else f"{reason} No other worker can, so match {lease.match} is void."


def _lease(config: WorkerConfig, match: Match) -> Lease:
    job = jobs.of_match(match, config.pin_host)
    return Lease(match.pk, match.lease, claiming.LEASE.total_seconds(), job)


def _log_paths(lease: Lease, run: Run) -> tuple[Path, Path]:
    """Return the paths of the game's log and of its metrics."""
    logs = Path(run.logs_dir or Path(settings.ARENA_HOME, "logs"))
    folder = logs / f"{run.created_at:%Y%m%d-%H%M%S}-run-{run.pk}" / f"match-{lease.match:06}"
    names = rules.of(lease.job["game"]) or Rules
    return folder / names.LOG_FILE, folder / names.METRICS_FILE


def _write_files(match_id: int, run: Run, report: results.Report) -> None:
    """Write the two files that the report names, or else take their names out of the record."""
    folder = Path(report.output_log).parent
    try:
        if not run.logs_dir:
            for private in (folder.parent.parent, folder.parent):
                private.mkdir(mode=0o700, exist_ok=True)
        folder.mkdir(parents=True, exist_ok=True)
        Path(report.output_log).write_bytes(report.log.encode())
        Path(report.metrics_csv).write_bytes(report.metrics.encode())
    except OSError as error:
        log.warning("The log of match %s is kept in the database only: %s", match_id, error)
        GameRecord.objects.filter(match=match_id).update(output_log="", metrics_csv="")
