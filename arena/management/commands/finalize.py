import argparse

from django.core.management.base import CommandParser

from arena.terminal import reports
from arena.terminal.command import ArenaCommand, say
from matches.services.ledger import finalizing


class Command(ArenaCommand):
    help = "Apply a complete batch's rating changes."
    notifies = True

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("batch", type=int, metavar="BATCH")

    def run(self, options: argparse.Namespace) -> None:
        finalizing.finalize_batches([options.batch], actor=self.actor)
        say(*reports.batch_outcome(options.batch))
