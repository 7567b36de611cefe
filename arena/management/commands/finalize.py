import argparse

from django.core.management.base import CommandParser

from arena.terminal import reports
from arena.terminal.command import ArenaCommand, say
from matches.services.runs import batch_actions


class Command(ArenaCommand):
    help = "Apply a complete batch's rating changes."
    notifies = True

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("batch", type=int, metavar="BATCH")

    def run(self, options: argparse.Namespace) -> None:
        batch_actions.finalize_batches([options.batch], actor=self.actor)
        say(*reports.batch_outcome(options.batch))
