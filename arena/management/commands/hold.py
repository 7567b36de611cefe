import argparse

from django.core.management.base import CommandParser

from arena.terminal import reports
from arena.terminal.command import ArenaCommand, say
from matches.services.runs import batch_actions


class Command(ArenaCommand):
    help = "Keep a batch open after its last result, so that results can be corrected."
    notifies = True

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("batch", type=int, metavar="BATCH")
        parser.add_argument(
            "--undo", action="store_true", help="finalize it as soon as it has all its results"
        )

    def run(self, options: argparse.Namespace) -> None:
        batch = options.batch
        batch_actions.hold([batch], undo=options.undo, actor=self.actor)
        if options.undo:
            say(f"Batch {batch} is not held open.", *reports.batch_outcome(batch))
        else:
            say(f"Batch {batch} stays open until `finalize {batch}`.")
