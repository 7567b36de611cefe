import argparse

from django.core.management.base import CommandParser

from arena.terminal import as_json, flags, reports
from arena.terminal.command import ArenaCommand, say
from matches.models import GameRecord, Match


class Command(ArenaCommand):
    help = "Print one game."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("match", type=int, metavar="MATCH")
        parser.add_argument(
            "--log", action="store_true", help="all that the engines were told and said"
        )
        flags.add_json(parser)

    def run(self, options: argparse.Namespace) -> None:
        match = Match.objects.numbered(options.match)
        record = GameRecord.objects.filter(match=match).first() or GameRecord(match=match)
        if options.json:
            as_json.say_one("matches.MatchSerializer", match)
        elif options.log:
            say(record.log.rstrip() or f"{match} has no log.")
        else:
            first, *rest = reports.game_block(record)
            say(first, *reports.sides(match), *rest[:-1])
