import argparse
import sys

from django.core.management.base import CommandParser

from arena.terminal import flags
from arena.terminal.command import ArenaCommand, warn
from matches.selectors.games import Selection
from matches.transfer import exporting
from registry.formats import move_comments
from registry.inputs.text import count, printable


class Command(ArenaCommand):
    help = "Write games as PGN, or matches as CSV, to stdout."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--format", choices=exporting.FORMATS, default="pgn", help="what to write (pgn)"
        )
        parser.add_argument(
            "--comments",
            default="",
            metavar="LIST",
            help="add to each move's PGN comment any of nodes,timeleft,pv, or all",
        )
        flags.add_fields(parser, Selection)
        flags.add_pools(parser)
        which = parser.add_mutually_exclusive_group()
        which.add_argument(
            "--include-excluded", action="store_true", help="also the games taken out by `exclude`"
        )
        which.add_argument(
            "--fitted", action="store_true", help="only the games that a rating list is fitted to"
        )
        flags.add_rating_list(parser)

    def run(self, options: argparse.Namespace) -> None:
        matches, conditions = flags.selected(options), flags.rating_list(options)
        fitted = bool(options.fitted or conditions)
        if fitted:
            matches = exporting.fitted(matches, conditions)
        elif not options.include_excluded and (
            excluded := matches.filter(exclusion__gt="").count()
        ):
            warn(
                f"Left out {count(excluded, 'excluded game')}. --include-excluded writes them too."
            )
        texts = exporting.export(
            matches,
            options.format,
            include_excluded=options.include_excluded,
            by_id=fitted,
            comments=move_comments.parse(options.comments),
        )
        for text in texts:
            sys.stdout.write(printable(text) if sys.stdout.isatty() else text)
