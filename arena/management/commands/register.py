import argparse

from django.core.management.base import CommandParser

from arena.terminal import engine_flags
from arena.terminal.command import ArenaCommand
from registry.services import engines


class Command(ArenaCommand):
    help = "Register an engine: a command or an agent, with its options and files."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("id", metavar="ID")
        engine_flags.add_flags(parser, cloning=False)

    def run(self, options: argparse.Namespace) -> None:
        engine_flags.announce(engines.register(engine_flags.spec(options), actor=self.actor))
