"""Jobs straight from the ledger, for a worker that can reach the database."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from django.conf import settings
from django.db import connection

from matches.models import Match, Run
from matches.services.ledger import results
from matches.services.queue import claiming, leases, ordering
from registry.conditions import Conditions
from registry.models import Engine
from registry.outcomes import SIDES, VOID, Termination
from registry.services import pins
from registry.services.file_checks import Pinned
from registry.text import storable
from runner.games import rules
from runner.games.rules.base import Rules
from runner.job import File, Outcome, Played
from runner.services import health, jobs, node_limits, workers
from runner.services.retrying import DATABASE_ERRORS, recover, retry_on_db_error

from . import JobSource, Lease, SourceDownError

T = TypeVar("T")
log = logging.getLogger(__name__)


@contextmanager
def _reaching() -> Iterator[None]:
    try:
        yield
    except DATABASE_ERRORS as error:
        recover(error)
        raise SourceDownError(f"The database failed: {error}") from error


class DatabaseSource(JobSource):
    def __init__(self, config: workers.WorkerConfig, stopping: Callable[[], bool]) -> None:
        self.config, self.stopping, self.worker = config, stopping, config.name
        self._turn = ordering.Turn()

    @_reaching()
    def claim(self) -> Lease | None:
        claimant = workers.claimant(self.config)
        if not claimant or not (match := claiming.claim(claimant, turn=self._turn)):
            return None
        job = self._retry(lambda: _job(match))
        return Lease(match.pk, match.lease, claimant.lease.total_seconds(), job)

    @_reaching()
    def renew(self, lease: Lease, position: str = "") -> None:
        leases.renew(lease.match, lease.token, position=position)

    @_reaching()
    def is_held(self, lease: Lease) -> bool:
        return leases.is_held(lease.match, lease.token)

    def report(self, lease: Lease, played: Played) -> None:
        report = self._retry(lambda: _with_files(lease, _report(lease, played)))
        self._retry(lambda: results.report(lease.match, report, lease=lease.token))
        if report.is_faulty:
            self._retry(lambda: health.check(self.worker))

    def release(self, lease: Lease) -> None:
        self._retry(lambda: leases.release(lease.match, lease.token))

    def fail(self, lease: Lease, cause: str) -> None:
        self._retry(lambda: leases.fail(lease.match, lease.token, cause))

    def decline(self, lease: Lease, cause: str, side: str = "") -> None:
        seats = [lease.job[one] for one in SIDES if side in ("", one)]
        what = seats[0]["name"] if side else "this game"
        reason = f"Worker {self.worker} cannot play {what}: {cause}."
        engines = Engine.objects.filter(pk__in=[seat["engine"] for seat in seats])
        if self._retry(lambda: workers.decline(self.config, list(engines), reason)):
            log.warning("%s It is handed back.", reason)
            self.release(lease)
        else:
            self.report(lease, Played(Outcome(VOID, Termination.UNAVAILABLE, reason, side)))

    def fetch(self, file: File) -> Path:
        return jobs.fetch(file)

    def pin(self, engine: str, files: Pinned) -> Pinned:
        pinned: Pinned = self._retry(lambda: pins.first_use(engine, files)).files
        return pinned

    def note_node_limit(self, engine: str, *, honoured: bool) -> None:
        self._retry(lambda: node_limits.note(engine, honoured=honoured))

    def agree_on_bench(self, engine: str, nodes: int) -> tuple[int, str]:
        return self._retry(lambda: jobs.agree_on_bench(engine, nodes))

    def disconnect(self) -> None:
        connection.close()

    def _retry(self, action: Callable[[], T]) -> T:
        with _reaching():
            return retry_on_db_error(action, self.stopping)


def _job(match: Match) -> dict[str, Any]:
    stored, game = match.batch.conditions or {}, match.pool.game
    conditions = Conditions.from_stored(stored)
    tags = {"Site": f"Local/Batch {match.batch_id}", "Round": match.ordinal, "Matchid": match.pk}
    job = replace(
        jobs.new(game, jobs.seats_in(match), conditions, match.opening, **tags),
        pool=match.pool.name,
        match=match.pk,
        controller=match.pool.controller,
        seed=match.controller_seed or 0,
        checks_files=match.batch.checks_files,
    )
    # As they are stored, so that a condition of a newer release is declined and not dropped.
    return job.to_json() | {"conditions": stored}


def _report(lease: Lease, played: Played) -> results.Report:
    outcome = played.outcome
    summary = outcome.result
    if outcome.result in SIDES:
        summary = f"{outcome.result} ({lease.job[outcome.result]['engine']}) wins"
    return results.Report(
        result=outcome.result,
        record=played.record.text,
        reason=outcome.reason,
        summary=summary,
        termination=outcome.termination.value,
        fault=outcome.fault,
        log=storable(played.log or outcome.reason + "\n"),
        metrics=played.metrics_csv(),
        diagnostics=dict(played.diagnostics),
        boards=list(played.record.boards),
        refereed=True,
    )


def _with_files(lease: Lease, report: results.Report) -> results.Report:
    """Write the log and the metrics to the run's folder, and name them in the report."""
    run = Run.objects.of_match(lease.match)
    logs = Path(run.logs_dir or Path(settings.ARENA_HOME, "logs"))
    folder = logs / f"{run.created_at:%Y%m%d-%H%M%S}-run-{run.pk}" / f"match-{lease.match:06}"
    names = rules.of(lease.job["game"]) or Rules
    log_path, metrics_path = folder / names.LOG_FILE, folder / names.METRICS_FILE
    try:
        if not run.logs_dir:
            for private in (logs, folder.parent):
                private.mkdir(mode=0o700, exist_ok=True)
        folder.mkdir(parents=True, exist_ok=True)
        log_path.write_bytes(report.log.encode())
        metrics_path.write_bytes(report.metrics.encode())
    except OSError as error:
        log.warning("The log of match %s is kept in the database only: %s", lease.match, error)
        return report
    return replace(report, output_log=str(log_path), metrics_csv=str(metrics_path))
