import argparse

from django.core.management.base import CommandParser

from arena.terminal import flags, names, plans
from arena.terminal.command import ArenaCommand
from matches.services.ledger.matchmaking import GamesRequest
from matches.services.runs import scheduling


class Command(ArenaCommand):
    help = "Show the next pairings without scheduling them."

    def add_arguments(self, parser: CommandParser) -> None:
        plans.add_flags(parser, without=("k_factor", "engine"))
        flags.add_field(parser, GamesRequest, "engine", type=names.known_engine)

    def run(self, options: argparse.Namespace) -> None:
        plans.show(
            scheduling.suggest(flags.request(options, GamesRequest, self.usage_error)),
            options.format,
        )
