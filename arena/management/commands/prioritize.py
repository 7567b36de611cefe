import argparse

from django.core.management.base import CommandParser

from arena.terminal import flags
from arena.terminal.command import ArenaCommand, say
from matches.services.runs import lifecycle


class Command(ArenaCommand):
    help = "Change a run's priority. Standing workers play higher ones first."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("run", type=int, metavar="RUN")
        parser.add_argument("priority", type=int, metavar="N")
        flags.add_reason(parser)

    def run(self, options: argparse.Namespace) -> None:
        why = {"reason": options.reason, "actor": self.actor}
        run = lifecycle.prioritize(options.run, options.priority, **why)
        say(f"{run} has the priority {run.priority}.")
