import argparse

from django.core.management.base import CommandParser

from arena import shapes
from arena.terminal import flags, reports
from arena.terminal.command import ArenaCommand, say, say_json, warn
from matches.services import standings
from registry.services import pools


class Command(ArenaCommand):
    help = "Show Elo, and fitted ratings with their errors."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--include-training", action="store_true")
        parser.add_argument("--sort", choices=standings.SORT_ORDERS, default="elo")
        flags.add_pool(parser)
        flags.add_json(parser)

    def run(self, options: argparse.Namespace) -> None:
        pool = pools.resolve(options.pool)
        rows = standings.leaderboard(
            pool, include_training=options.include_training, sort=options.sort
        )
        if options.json:
            say_json([shapes.standing(row) for row in rows])
        else:
            say(*reports.leaderboard(pool, rows))
        if not rows and (others := pools.others_with_engines(pool)):
            warn(f"Choose another pool with --pool: {others}.")
