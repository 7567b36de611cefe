import argparse

from django.core.management.base import CommandParser

from arena.terminal import condition_flags, flags, plans
from arena.terminal.command import ArenaCommand
from matches.services.ledger.matchmaking import GamesRequest
from matches.services.runs import scheduling
from registry.conditions import Conditions


class Command(ArenaCommand):
    help = "Make a batch of matches for you or a controller to play."

    def add_arguments(self, parser: CommandParser) -> None:
        plans.add_flags(parser)
        parser.add_argument("--note", default="", metavar="TEXT", help="what it is for")
        parser.add_argument("--hold", action="store_true", help="keep it open until `finalize`")
        flags.add_conditions(parser)

    def run(self, options: argparse.Namespace) -> None:
        request = flags.request(options, GamesRequest, self.usage_error)
        pool = request.find_pool()
        given = condition_flags.with_book(options, pool, self.actor)
        engines = pool.engines.eligible(rated=request.rated)
        condition_flags.probe_node_limit(pool, engines, Conditions.resolve(pool.conditions, given))
        plan = scheduling.schedule(
            request, given, note=options.note, keep_open=options.hold, actor=self.actor
        )
        plans.show(plan, options.format)
