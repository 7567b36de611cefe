import argparse

from django.core.management.base import CommandParser

from arena import shapes
from arena.terminal import flags, reports
from arena.terminal.command import ArenaCommand, say, say_json
from matches.services import standings


class Command(ArenaCommand):
    help = "Show Elo, and fitted ratings with their errors."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--include-training", action="store_true")
        parser.add_argument("--sort", choices=standings.SORT_ORDERS, default="elo")
        flags.add_pool(parser)
        flags.add_json(parser)

    def run(self, options: argparse.Namespace) -> None:
        pool = flags.meant_pool(options)
        rows = standings.leaderboard(
            pool, include_training=options.include_training, sort=options.sort
        )
        if options.json:
            say_json([shapes.standing(row) for row in rows])
        else:
            say(*reports.leaderboard(pool, rows))
