import argparse
import math
from functools import cache

from django.core.management.base import CommandParser

from arena.terminal import engine_flags
from arena.terminal.command import ArenaCommand, warn
from matches.services.runs import freezing


class Command(ArenaCommand):
    help = "Make a fixed version of a training engine from a copy of its files."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("source", metavar="SOURCE")
        parser.add_argument("id", metavar="NEW")

    def run(self, options: argparse.Namespace) -> None:
        # `cache` makes the message print only once, however often the callback is called.
        warn_once = cache(lambda: warn(f"Waiting for {options.source} to finish its game."))
        engine = freezing.freeze(
            options.source, options.id, patience=math.inf, waiting=warn_once, actor=self.actor
        )
        engine_flags.announce(engine)
