"""The ledger's side of a `JobSource`, for workers with the database and for those without."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from django.conf import settings

from matches.models import GameRecord, Match, Run
from matches.services.ledger import results
from matches.services.queue import claiming, leases
from matches.services.queue.ordering import Turn
from registry.errors import LostLeaseError
from registry.games.outcomes import SIDES
from registry.models import Engine, Pin
from registry.services import copies, pins, sources
from registry.services.file_checks import Pinned
from runner.games import rules
from runner.games.errors import MissingError
from runner.games.rules.base import Rules
from runner.job import Answer, Greeting
from runner.models import Worker
from runner.services import declines, detect_game, health, jobs, node_limits, workers
from runner.services.workers import WorkerConfig
from runner.sources import Lease

log = logging.getLogger(__name__)


def has_work(config: WorkerConfig) -> bool:
    claimant = workers.claimant(config)
    if not claimant:
        return False
    return claiming.has_work(claimant) or any(detect_game.waiting(claimant, config.pin_host))


def greetings(config: WorkerConfig) -> list[Greeting]:
    claimant = workers.claimant(config)
    return list(detect_game.waiting(claimant, config.pin_host)) if claimant else []


def claim(config: WorkerConfig, token: str, turn: Turn, *, again: bool = False) -> Lease | None:
    """A claim that is made `again` gets the match that its token has, if the first got one."""
    held = Match.objects.leased().filter(worker=config.name, lease=token) if again else None
    if held and (match := held.filter(status=Match.Status.RUNNING).first()):
        leases.prolong(held, claiming.LEASE)
    else:
        claimant = workers.claimant(config, token)
        match = claiming.claim(claimant, turn=turn) if claimant else None
    return _lease(config, match) if match else None


def require_own(config: WorkerConfig, match_id: int, token: str) -> Match:
    """Raises LostLeaseError unless this worker holds the match, or has given it its result."""
    match = Match.objects.with_pool(match_id)
    if match.worker != config.name:
        raise results.lost_lease(match)
    leases.require_own(match, token)
    return match


def lease_of(config: WorkerConfig, match_id: int, token: str) -> Lease:
    return _lease(config, require_own(config, match_id, token))


def pin(config: WorkerConfig, engine_id: str, files: Pinned, *, anew: bool) -> Pinned:
    """Return the pin that stands. Raises MissingError if the worker's copy may not play."""
    _require_trying(config, engine_id)
    own = pins.first_use(engine_id, files, config.pin_host, anew=anew)
    if (first := copies.incomplete_first(own)) and not _may_have_played_on(first.host, own.engine):
        # The host that registered the engine lacks files that are on the workers only.
        Pin.objects.filter(pk=first.pk).delete()
        own = pins.first_use(engine_id, files, config.pin_host)
    if problem := copies.problem(own.engine, own.host):
        raise MissingError(problem.text)
    return dict(own.files)


def _may_have_played_on(host: str, engine: Engine) -> bool:
    """Return whether the engine has any result, or a worker on the host could be playing it."""
    there = (one for one in Worker.objects.live() if one.pin_host == host)
    if any(one.serves(engine.pool.name) for one in there):
        return True
    return Match.objects.involving(engine.pk).decided().exists()


def note_node_limit(config: WorkerConfig, engine_id: str, *, honoured: bool) -> None:
    _require_trying(config, engine_id)
    node_limits.note(engine_id, honoured=honoured)


def agree_on_bench(config: WorkerConfig, engine_id: str, nodes: int) -> tuple[int, str]:
    _require_trying(config, engine_id)
    return sources.agree_on_bench(engine_id, nodes, config.host)


def _require_trying(config: WorkerConfig, engine_id: str) -> None:
    """A worker may tell of an engine only while it plays it, benches with it or greets it."""
    held = Match.objects.leased().filter(worker=config.name, status=Match.Status.RUNNING)
    if held.involving(engine_id).exists():
        return
    seats = [jobs.of_match(match, config.pin_host)["bench"] for match in held]
    seats += [seat for greeting in greetings(config) for seat in greeting.seats]
    if not any(seat and seat["engine"] == engine_id for seat in seats):
        raise LostLeaseError(f"Worker {config.name} is not playing {engine_id}.")


def answer(config: WorkerConfig, run_id: int, answers: list[Answer]) -> None:
    """Only to a greeting that this worker would get now, so nothing if another has been first."""
    for greeting in greetings(config):
        asked = [seat["engine"] for seat in greeting.seats]
        if any(one.game for one in answers):
            asked = asked[: len(answers)]
        if greeting.run == run_id and asked == [one.engine for one in answers]:
            detect_game.take_answers(config, run_id, answers)


def report(config: WorkerConfig, lease: Lease, told: dict[str, Any]) -> None:
    """`told` is from `Played.to_report`."""
    summary = result = told["result"]
    if result in SIDES:
        summary = f"{result} ({lease.job[result]['engine']}) wins"
    run = Run.objects.of_match(lease.match)
    log_path, metrics_path = map(str, _log_paths(lease, run))
    whole = results.Report(
        **told, summary=summary, refereed=True, output_log=log_path, metrics_csv=metrics_path
    )
    # The ledger checks the lease, so files are written only for the game that it has taken.
    receipt = results.report(lease.match, whole, lease=lease.token)
    if not receipt.repeated or not os.path.exists(log_path):  # noqa: PTH110 (it never raises)
        _write_files(lease.match, run, whole)
    if whole.is_faulty:
        health.check(config.name)


def fail(config: WorkerConfig, match_id: int, token: str, cause: str) -> None:
    """A match that has failed twice has its last try on another worker, if there is one."""
    held = Match.objects.filter(pk=match_id, lease=token, failures=leases.MAX_FAILURES - 2)
    if engines := held.players():
        declines.record(Worker.objects.get(name=config.name), engines, cause)
    leases.fail(match_id, token, cause)
    health.check(config.name)


def note_death(config: WorkerConfig, pid: int, cause: str) -> None:
    """Fail the matches of a worker's process that is known to be dead."""
    held = Match.objects.leased().filter(worker=config.name, lease__startswith=f"{pid}-")
    for match_id, token in list(held.values_list("pk", "lease")):
        fail(config, match_id, token, cause)


def decline(
    config: WorkerConfig, lease: Lease, cause: str, side: str, build_log: Sequence[str]
) -> str:
    """Leave the match to another worker, or void it if all have declined it.

    Returns what the worker's operator is to be told.
    """
    match = require_own(config, lease.match, lease.token)
    if match.status != Match.Status.RUNNING or not match.started_at:
        raise results.lost_lease(match)
    worker = Worker.objects.get(name=config.name)
    what = " against ".join(sorted(lease.job[one]["name"] for one in SIDES if side in ("", one)))
    declined = players = list(Engine.objects.filter(pk__in=(match.white_id, match.black_id)))
    if side:
        declined = [engine for engine in players if engine.pk == match.engine_id(side)]
    reason = declines.reason(worker, what, cause)
    declines.record(worker, declined, reason, "\n".join(build_log))
    if not (of_all := declines.conclude(worker, players, match.started_at)):
        declines.tell_run(Run.objects.of_match(match.pk).pk, worker, declined, reason)
        leases.release(lease.match, lease.token)
        return f"{reason} It is handed back."
    sides = {match.engine_id(one): one for one in SIDES}
    report(config, lease, declines.void_game(of_all, sides, side).to_report())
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
