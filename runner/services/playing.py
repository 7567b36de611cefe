"""Plays one claimed match and settles it with the ledger, whatever happens."""

import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from django.conf import settings

from matches.models import Match, Run
from matches.services.ledger import results
from matches.services.ledger.results import Report
from matches.services.queue import leases
from registry import games
from registry.conditions import Conditions
from registry.errors import ArenaError, ConflictError, LostLeaseError
from registry.models import Engine
from registry.outcomes import SIDES, VOID, Termination
from registry.services import artifacts, pins, playability
from registry.text import storable
from runner.games import catalog
from runner.games.seating import Seating
from runner.games.table import Stop
from runner.games.values import MissingError, Outcome, Played, RefereeError, StoppedError
from runner.services import node_limits, setups, workers
from runner.services.retrying import DATABASE_ERRORS, recover, retry_on_db_error
from runner.services.workers import WorkerConfig

log = logging.getLogger(__name__)


def play(
    match: Match, config: WorkerConfig, seating: Seating, stopping: Callable[[], bool]
) -> None:
    settle = _attempt(match, config, seating)
    try:
        with suppress(LostLeaseError):
            retry_on_db_error(settle, stopping)
    except ArenaError as error:
        retry_on_db_error(partial(leases.fail, match.pk, match.lease, str(error)), stopping)


def _attempt(match: Match, config: WorkerConfig, seating: Seating) -> Callable[[], object]:
    """Play, and return the one call that tells the ledger how it went."""
    release = partial(leases.release, match.pk, match.lease)
    fail = partial(leases.fail, match.pk, match.lease)
    try:
        found = Engine.objects.prefetch_related("artifacts").in_bulk(
            [match.white_id, match.black_id]
        )
        engines = {side: found[match.engine_id(side)] for side in SIDES}
        run = Run.objects.only("logs_dir", "created_at").get(pk=match.batch.run_id or 0)
        try:
            played = _changed_artifact(match, engines) or _referee(match, engines, seating)
        except MissingError as missing:
            lacking = [engines[missing.side]] if missing.side else list(engines.values())
            what = lacking[0].name if missing.side else "this game"
            reason = f"Worker {config.name} cannot play {what}: {missing}."
            if workers.decline(config, lacking, reason):
                log.warning("%s It is handed back.", reason)
                return release
            played = Played(Outcome(VOID, Termination.UNAVAILABLE, reason, missing.side))
        report = _report(match, played, run)
    except StoppedError:
        stopped = seating.table.stop() is Stop.SOON
        return release if stopped else partial(fail, "Its lease could not be renewed.")
    except RefereeError as error:
        return release if seating.table.stop() is Stop.SOON else partial(fail, str(error))
    except DATABASE_ERRORS as error:
        recover(error)
        return partial(fail, f"The database failed: {error}")
    except Exception as error:
        log.exception("%s failed in the worker.", match)
        return partial(fail, f"Worker {config.name} failed: {error!r}")
    return partial(results.report, match.pk, report, lease=match.lease)


def _changed_artifact(match: Match, engines: dict[str, Engine]) -> Played | None:
    if not match.batch.feeds_fit:
        pins.use(engines.values())
        return None
    for side, engine in engines.items():
        try:
            artifacts.require_unchanged([engine], missing_ok=True)
        except ConflictError as error:
            return Played(Outcome(VOID, Termination.ARTIFACT_CHANGED, str(error), side))
    return None


def _referee(match: Match, engines: dict[str, Engine], seating: Seating) -> Played:
    white, black = (setups.player(engines[s], match.side(s)["seed"], s) for s in SIDES)
    conditions = Conditions.from_stored(match.batch.conditions or {})
    try:
        conditions.require_playable(match.pool.game)
    except ArenaError as error:
        return Played(Outcome(VOID, Termination.START_FAILURE, str(error)))
    if conditions.nodes and match.pool.game == games.CHESS.name:
        node_limits.try_out(engines.values(), conditions, seating.table)
        for side, engine in engines.items():
            try:
                playability.require_node_limit_honoured([engine])
            except ConflictError as error:
                return Played(Outcome(VOID, Termination.START_FAILURE, str(error), side))
    tags = {"Site": f"Local/Batch {match.batch_id}", "Round": match.ordinal, "Matchid": match.pk}
    setup = setups.setup(white, black, conditions, match.opening, **tags)
    if match.pool.spec.has_controller:
        seed = match.controller_seed
        argv = setups.controller(match.pool.controller, setup, seed=seed, match=match.pk)
        setup = replace(setup, controller=argv)
    return catalog.play(match.pool.game, setup, seating)


def _report(match: Match, played: Played, run: Run) -> Report:
    outcome = played.outcome
    winner = match.engine_id(outcome.result) if outcome.result in SIDES else None
    report = Report(
        result=outcome.result,
        record=played.record.text,
        reason=outcome.reason,
        summary=f"{outcome.result} ({winner}) wins" if winner else outcome.result,
        termination=outcome.termination.value,
        fault=outcome.fault,
        log=storable(played.log or outcome.reason + "\n"),
        metrics=setups.metrics_csv(played.metric_names, played.metrics),
        diagnostics=dict(played.diagnostics),
        boards=list(played.record.boards),
        refereed=True,
    )
    logs = Path(run.logs_dir or Path(settings.ARENA_HOME, "logs"))
    folder = logs / f"{run.created_at:%Y%m%d-%H%M%S}-run-{run.pk}" / f"match-{match.pk:06}"
    names = catalog.file_names(match.pool.game)
    log_path, metrics_path = folder / names.log, folder / names.metrics
    try:
        if not run.logs_dir:
            for private in (logs, folder.parent):
                private.mkdir(mode=0o700, exist_ok=True)
        folder.mkdir(parents=True, exist_ok=True)
        log_path.write_bytes(report.log.encode())
        metrics_path.write_bytes(report.metrics.encode())
    except OSError as error:
        log.warning("The log of %s is kept in the database only: %s", match, error)
        return report
    return replace(report, output_log=str(log_path), metrics_csv=str(metrics_path))
