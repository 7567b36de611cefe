import argparse

from django.core.management.base import CommandParser

from arena.terminal import flags
from arena.terminal.command import ArenaCommand, say
from matches.services.runs import lifecycle


class Command(ArenaCommand):
    help = "Let a run's games finish and start no more."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("run", type=int, metavar="RUN")
        flags.add_reason(parser)

    def run(self, options: argparse.Namespace) -> None:
        run = lifecycle.pause(options.run, reason=options.reason, actor=self.actor)
        say(f"{run} is paused. Go on with `resume --run {run.pk}`.")
