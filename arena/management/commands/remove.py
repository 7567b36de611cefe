import argparse

from django.core.management.base import CommandParser

from arena.terminal import flags, names
from arena.terminal.command import ArenaCommand, say
from matches.services.runs import removal


class Command(ArenaCommand):
    help = "Delete an engine that has no valid game, or take back an imported player's command."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("id", type=names.known_engine, metavar="ID")
        flags.add_reason(parser)

    def run(self, options: argparse.Namespace) -> None:
        say(removal.remove(options.id, reason=options.reason, actor=self.actor))
