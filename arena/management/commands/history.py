import argparse

from django.core.management.base import CommandParser

from arena.terminal import as_json, flags, reports
from arena.terminal.command import ArenaCommand, say
from matches.transfer import exporting


class Command(ArenaCommand):
    help = "List matches, newest first."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--limit", type=int, default=20, metavar="N")
        parser.add_argument("--engine", metavar="ID")
        flags.add_pools(parser)
        flags.add_json(parser)

    def run(self, options: argparse.Namespace) -> None:
        if not 0 < options.limit < 2**63:
            self.usage_error("--limit must be a positive number")
        chosen = exporting.select(flags.listed_pool(options), engine=options.engine)
        matches = chosen.order_by("-id")[: options.limit]
        if options.json:
            as_json.say_all("matches.MatchSerializer", matches.with_details().iterator(500))
        elif matches:
            say(*reports.matches(matches))
        else:
            say("No matches yet. Play some with `run`.")
