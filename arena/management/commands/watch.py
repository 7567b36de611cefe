import argparse

from django.core.management.base import CommandParser

from arena.terminal import flags, session
from arena.terminal.command import ArenaCommand
from matches.models import Run


class Command(ArenaCommand):
    help = "Follow a run that is played elsewhere, to its end."
    notifies = True

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("run", type=int, metavar="RUN")
        parser.add_argument("--quiet", action="store_true", help="do not print each game")
        flags.add_json(parser)

    def run(self, options: argparse.Namespace) -> None:
        session.watch(Run.objects.numbered(options.run), quiet=options.quiet, as_json=options.json)
