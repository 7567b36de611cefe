import argparse

from django.core.management.base import CommandParser

from arena.terminal import flags, names
from arena.terminal.command import ArenaCommand, say
from registry.services import engines


class Command(ArenaCommand):
    help = "Let an engine get new matches again."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("id", type=names.known_engine, metavar="ID")
        flags.add_reason(parser)

    def run(self, options: argparse.Namespace) -> None:
        engine = engines.update(options.id, enabled=True, reason=options.reason, actor=self.actor)
        say(f"Enabled {engine}.")
