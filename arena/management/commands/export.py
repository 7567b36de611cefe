import argparse
import sys

from django.core.management.base import CommandParser

from arena.terminal import flags
from arena.terminal.command import ArenaCommand
from matches.transfer import exporting
from registry.text import printable


class Command(ArenaCommand):
    help = "Write games as PGN, or matches as CSV, to stdout."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--format", choices=exporting.FORMATS, default="pgn")
        parser.add_argument("--engine", metavar="ID")
        parser.add_argument("--batch", type=int, metavar="B")
        parser.add_argument("--run", type=int, metavar="R")
        flags.add_pools(parser)

    def run(self, options: argparse.Namespace) -> None:
        narrowed = options.batch is not None or options.run is not None
        pool = flags.named_pool(options) if narrowed else flags.listed_pool(options)
        matches = exporting.select(
            pool, engine=options.engine, batch=options.batch, run=options.run
        )
        for text in exporting.export(matches, options.format):
            sys.stdout.write(printable(text) if sys.stdout.isatty() else text)
