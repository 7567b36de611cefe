"""The django-q2 task that plays games, and the objects that a worker's processes keep for it."""

import logging
from collections.abc import Callable
from functools import cache
from pathlib import Path

from django.conf import settings

from runner.lifeline import lifeline
from runner.services.workers import WorkerConfig
from runner.sources import JobSource
from runner.sources.database import DatabaseSource
from runner.worker import machine, slots
from runner.worker.loop import WorkerLoop

CLAIM_FOR_SECONDS = 60
"""How long one task keeps claiming games. A game in play is finished after that."""
log = logging.getLogger(__name__)


def source_for(config: WorkerConfig, stopping: Callable[[], bool]) -> JobSource:
    """Return the worker's job source: the site's API if `config.url` is set, else the database.

    `stopping` returns whether the worker is shutting down, which limits the source's retries.
    """
    if not config.url:
        return DatabaseSource(config, stopping)
    from runner.sources.http import HttpSource  # noqa: PLC0415 (httpx is slow to import)

    return HttpSource(config, stopping)


@cache
def shared_machine(config: WorkerConfig) -> machine.Machine:
    """Return the one `Machine` that all processes of this worker share.

    The first call must come before the processes are forked, so that they inherit its slots.
    """
    cores = config.timed_threads
    return machine.Machine(
        Path(settings.ARENA_HOME),
        slots.Slots(config.jobs, cores),
        slots.of_host(machine.cpus(), pin=config.pin_cpus),
        cores,
        config.syzygy,
        pins_cpus=config.pin_cpus,
        oversubscribes=config.oversubscribe,
    )


@cache
def process_loop(config: WorkerConfig) -> WorkerLoop:
    """Return this process's `WorkerLoop`, which is cached so that later tasks reuse its engines."""
    return WorkerLoop(source_for(config, lifeline.is_set), shared_machine(config), lifeline.is_set)


def play_matches(config: WorkerConfig) -> None:
    """Claim, play and report games for about `CLAIM_FOR_SECONDS`, or until none is left.

    An exception is logged and not raised. The task needs no retry, because the broker makes a new
    one whenever work is waiting.
    """
    with lifeline.working:
        try:
            process_loop(config).play_for(CLAIM_FOR_SECONDS)
        except Exception:
            log.exception("The worker's loop failed.")
            lifeline.wait(1)
