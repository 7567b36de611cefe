import argparse

from django.core.management.base import CommandParser

from arena.terminal import engine_flags, names
from arena.terminal.command import ArenaCommand
from registry.services import engines


class Command(ArenaCommand):
    help = "Register a new version of an engine."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("source", type=names.engine, metavar="SOURCE")
        parser.add_argument("id", metavar="NEW")
        engine_flags.add_flags(parser, cloning=True)

    def run(self, options: argparse.Namespace) -> None:
        engine = engines.clone(
            options.source,
            engine_flags.spec(options),
            inherit_rating=options.inherit_rating,
            actor=self.actor,
        )
        engine_flags.announce(engine)
