import argparse
import sys

from django.core.management.base import CommandParser

from arena.terminal import flags
from arena.terminal.command import ArenaCommand
from matches.selectors.games import Selection
from matches.transfer import exporting
from registry.text import printable


class Command(ArenaCommand):
    help = "Write games as PGN, or matches as CSV, to stdout."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--format", choices=exporting.FORMATS, default="pgn")
        flags.add_fields(parser, Selection)
        flags.add_pools(parser)

    def run(self, options: argparse.Namespace) -> None:
        matches = flags.selected(options)
        for text in exporting.export(matches, options.format):
            sys.stdout.write(printable(text) if sys.stdout.isatty() else text)
