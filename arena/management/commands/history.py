import argparse

from django.core.management.base import CommandParser

from arena.terminal import as_json, flags, reports
from arena.terminal.command import ArenaCommand, say
from matches.selectors.games import Selection


class Command(ArenaCommand):
    help = "List matches, newest first."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--limit", type=int, default=20, metavar="N", help="how many matches (20)"
        )
        flags.add_fields(parser, Selection)
        flags.add_pools(parser)
        flags.add_json(parser)

    def run(self, options: argparse.Namespace) -> None:
        if not 0 < options.limit < 2**63:
            self.usage_error("--limit must be a positive number")
        chosen = flags.selected(options)
        matches = chosen.order_by("-id")[: options.limit]
        if options.json:
            as_json.say_all("matches.MatchSerializer", matches.with_details().iterator(500))
        elif matches:
            say(*reports.matches(matches))
        else:
            narrowed = flags.read(options, Selection) != Selection()
            say("No match fits." if narrowed else "No matches yet. Play some with `run`.")
