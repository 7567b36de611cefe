import argparse

from django.core.management.base import CommandParser

from arena.terminal import names
from arena.terminal.command import ArenaCommand, say
from registry.services import engines


class Command(ArenaCommand):
    help = "Let an engine get new matches again."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("id", type=names.known_engine, metavar="ID")

    def run(self, options: argparse.Namespace) -> None:
        say(f"Enabled {engines.update(options.id, enabled=True, actor=self.actor)}.")
