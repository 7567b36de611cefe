import argparse

from django.core.management.base import CommandParser

from arena.terminal import as_json, flags, reports
from arena.terminal.command import ArenaCommand, say, warn
from matches.selectors import standings
from matches.selectors.list_view import View


class Command(ArenaCommand):
    help = "Show fitted ratings with their errors, and Elo."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--include-training", action="store_true", help="show training engines too"
        )
        parser.add_argument(
            "--sort",
            choices=standings.SORT_ORDERS,
            default="fitted",
            help="the column to sort by (fitted)",
        )
        flags.add_fields(parser, View)
        flags.add_pool(parser)
        flags.add_format(parser)
        flags.add_rating_list(parser)

    def run(self, options: argparse.Namespace) -> None:
        board = standings.leaderboard(
            flags.meant_pool(options),
            flags.rating_list(options),
            include_training=options.include_training,
            sort=options.sort,
            view=flags.read(options, View),
        )
        if as_json.say_as("pools.StandingSerializer", board.rows, options):
            warn(*reports.other_lists(board.choice))
        else:
            say(*reports.leaderboard(board))
