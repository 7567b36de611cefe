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
        engine_flags.add_program(parser, required=False)
        start = parser.add_mutually_exclusive_group()
        start.add_argument("--rating", type=float, metavar="R", help="default: 1500")
        start.add_argument("--inherit-rating", action="store_true", help="start at the source's")
        engine_flags.add_flags(parser)

    def run(self, options: argparse.Namespace) -> None:
        engine = engines.clone(
            options.source,
            engine_flags.spec(options),
            inherit_rating=options.inherit_rating,
            actor=self.actor,
        )
        engine_flags.announce(engine)
