"""The django-q2 task that plays games."""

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
log = logging.getLogger(__name__)


def source_for(config: WorkerConfig, stopping: Callable[[], bool]) -> JobSource:
    if not config.url:
        return DatabaseSource(config, stopping)
    from runner.sources.http import HttpSource  # noqa: PLC0415 (httpx is slow to import)

    return HttpSource(config, stopping)


@cache
def shared_machine(config: WorkerConfig) -> machine.Machine:
    """Call it before the worker's processes are forked."""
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
    """Made once in each worker process, so that its engines serve one task after another."""
    return WorkerLoop(source_for(config, lifeline.is_set), shared_machine(config), lifeline.is_set)


def play_matches(config: WorkerConfig) -> None:
    """Never raises: the broker offers a new task whenever there is work."""
    with lifeline.working:
        try:
            process_loop(config).play_for(CLAIM_FOR_SECONDS)
        except Exception:
            log.exception("The worker's loop failed.")
            lifeline.wait(1)
