import argparse
import time

from django.core.management.base import CommandParser

from arena.terminal import session, tablebases
from arena.terminal.command import ArenaCommand, warn
from registry.errors import UnavailableError
from registry.services import pools
from registry.text import count
from runner.cluster import Cluster
from runner.services import workers


class Command(ArenaCommand):
    help = "Run standing workers, which play detached runs and those started on the site."

    def add_arguments(self, parser: CommandParser) -> None:
        session.add_jobs(parser)
        parser.add_argument(
            "--pool", action="append", default=[], metavar="NAME", help="default: all"
        )

    def run(self, options: argparse.Namespace) -> None:
        workers.require_jobs(options.jobs, pin_cpus=options.pin_cpus)
        names = tuple(pools.resolve(name).name for name in options.pool)
        config = workers.WorkerConfig(
            workers.own_name(),
            options.jobs,
            None,
            names,
            options.pin_cpus,
            syzygy=tablebases.folders(options),
        )
        with session.Interruption() as interruption, Cluster(config) as cluster:
            warn(
                f"Worker {config.name} is ready with {count(config.jobs, 'job')}. Ctrl+C stops it."
            )
            while not interruption.requested and cluster.is_alive():
                time.sleep(session.POLL_SECONDS)
        if not interruption.requested:
            raise UnavailableError("The process that guards the workers died. Start them again.")
