"""Trying an engine on a worker, for somebody who waits at a page."""

import socket
from contextlib import nullcontext
from copy import copy
from dataclasses import dataclass, field, replace

from matches.services.runs import faults
from registry.conditions import Conditions
from registry.errors import ArenaError, Notice, UnavailableError
from registry.games.outcomes import VOID
from registry.models import Artifact, Engine, Pin
from registry.services import file_checks, pins, playability
from registry.services.engines import Draft
from runner import cluster
from runner.games.process.poller import ProcessPoller
from runner.games.protocols.introduction import Introduction, introduce
from runner.job import Job
from runner.models import Worker
from runner.services import jobs, standalone

MOVETIME = 100
START_SECONDS = 12
MOVE_SECONDS = 8
# Proxies give up on a page after a minute.
WAIT_SECONDS = 50


@dataclass
class Check:
    host: str
    introduction: Introduction = field(default_factory=Introduction)
    problem: Notice | None = None
    stderr: list[str] = field(default_factory=list)
    pin: Pin | None = None
    """For a new engine, the files that it named on that host before it could write any."""
    written: list[str] = field(default_factory=list)
    """The paths of those that it named and that the check made it create."""


def can_check(engine: Engine) -> bool:
    """Only a whole game would show anything of one that a controller talks to."""
    return bool(engine.command) and not engine.pool.spec.has_controller


def of_engine(engine: Engine) -> Check:
    standalone.require_can_probe(engine)
    return _on_a_worker(engine, None)


def of_draft(draft: Draft) -> tuple[Check, Draft]:
    """With the draft as it is to be saved after that first use."""
    check = _on_a_worker(draft.engine, draft.artifacts)
    if check.problem or not check.pin:
        return check, draft
    check.pin.used = True
    return check, replace(draft, pin=check.pin)


def _on_a_worker(engine: Engine, artifacts: list[Artifact] | None) -> Check:
    """On this host if no worker takes tasks."""
    if Worker.objects.live().filter(kind=Worker.Kind.DATABASE).exists():
        try:
            answer: Check | None = cluster.ask(here, engine, artifacts, seconds=WAIT_SECONDS)
        except UnavailableError as error:
            return Check("a worker", problem=error.notice)
        if answer:
            return answer
    if jobs.needs_building(engine):
        cause = f"{engine} is not built on the site's host, and no worker is free."
        if artifacts is None:
            raise UnavailableError(cause)
        # A new engine may then be registered without its check.
        return Check(socket.gethostname(), problem=Notice(cause))
    return here(engine, artifacts)


def here(engine: Engine, artifacts: list[Artifact] | None) -> Check:
    """Greet it and ask for one quick move. `artifacts` are those of one that is not saved yet."""
    if artifacts is None:
        return _first_move(engine, None)
    tracked = [file.path for file in artifacts]
    before = pins.draft(engine, tracked)
    check = _first_move(engine, artifacts)
    check.pin = before
    if before and (after := file_checks.snapshot(engine, tracked, before.files)):
        check.written = [file["path"] for file in after.values()]
    return check


def _first_move(engine: Engine, artifacts: list[Artifact] | None) -> Check:
    check = Check(socket.gethostname())

    def greet(job: Job, poller: ProcessPoller) -> None:
        if not engine.agent:
            check.introduction = introduce(job.white, job, poller)

    quick = copy(engine)
    if engine.limit.keys() & {"tc", "movetime"}:
        quick.limit = {"movetime": MOVETIME}
    try:
        conditions = _brief(playability.resolve(engine.pool, {}, [engine]))
        with standalone.probing(engine) if artifacts is None else nullcontext():
            _, played = standalone.first_move(quick, conditions, artifacts, greet)
    except ArenaError as error:
        check.problem = error.notice
        return check
    if played.outcome.result == VOID:
        faults.note_failed_start(engine.pk)
    if played.outcome.fault or played.outcome.result == VOID:
        check.problem = Notice(played.outcome.reason)
        check.stderr = played.diagnostics.get("stderr", [])
    return check


def _brief(conditions: Conditions) -> Conditions:
    if conditions.tc or conditions.movetime:
        conditions = replace(conditions, tc=None, movetime=MOVETIME)
    return replace(
        conditions,
        start_deadline=min(conditions.start_deadline, START_SECONDS),
        move_deadline=min(conditions.move_deadline, MOVE_SECONDS),
    )
