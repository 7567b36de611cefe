import argparse

from django.core.management.base import CommandParser

from arena.terminal import session, standing_workers
from arena.terminal.command import ArenaCommand
from registry.services import pools
from runner.services import workers


class Command(ArenaCommand):
    help = "Run standing workers, which play detached runs and those started on the site."

    def add_arguments(self, parser: CommandParser) -> None:
        standing_workers.add_flags(parser)

    def run(self, options: argparse.Namespace) -> None:
        workers.require_jobs(options.jobs, pin_cpus=options.pin_cpus)
        names = tuple(pools.resolve(name).name for name in options.pool)
        standing_workers.run_until_interrupted(session.worker_config(options, pools=names))
