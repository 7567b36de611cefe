"""Run standing workers, which wait for the games of any run, for `qcluster` and `worker`."""

import time

from django.core.management.base import CommandParser

from arena.terminal import session
from arena.terminal.command import warn
from registry.errors import UnavailableError
from registry.inputs.text import count
from runner.cluster import Cluster
from runner.services.workers import WorkerConfig


def add_flags(parser: CommandParser) -> None:
    session.add_jobs(parser)
    parser.add_argument(
        "--pool",
        action="append",
        default=[],
        metavar="NAME",
        help="serve only this pool; repeatable",
    )


def run_until_interrupted(config: WorkerConfig) -> None:
    """Run the workers until Ctrl+C. Raise `UnavailableError` if their guard process dies first."""
    with session.Interruption() as interruption, Cluster(config) as cluster:
        warn(f"Worker {config.name} is ready with {count(config.jobs, 'job')}. Ctrl+C stops it.")
        warn(*session.beyond_cores(config))
        while not interruption.requested and cluster.is_alive():
            time.sleep(session.POLL_SECONDS)
    if not interruption.requested:
        raise UnavailableError("The process that guards the workers died. Start them again.")
