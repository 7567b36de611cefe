import argparse
from pathlib import Path

from django.core.management.base import CommandParser

from arena.terminal import record_files, reports
from arena.terminal.command import ArenaCommand, say
from matches.models import Result
from matches.services.ledger import results
from matches.services.runs import playing


class Command(ArenaCommand):
    help = "Report the result of a scheduled match."
    notifies = True

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("match", type=int, metavar="MATCH")
        parser.add_argument("result", choices=Result.values)
        parser.add_argument("--pgn", type=Path, metavar="FILE", help="the game's record")
        parser.add_argument("--reason", default="", metavar="TEXT", help="why the game ended")
        parser.add_argument(
            "--summary",
            default="",
            metavar="TEXT",
            help="a line about the game, kept with the match",
        )
        parser.add_argument("--no-auto-finalize", action="store_true", help="leave the batch open")

    def run(self, options: argparse.Namespace) -> None:
        record = record_files.read(options.pgn) if options.pgn else ""
        report = results.Report(options.result, record, options.reason, options.summary)
        receipt = playing.report(
            options.match, report, auto_finalize=not options.no_auto_finalize, actor=self.actor
        )
        match = receipt.match
        if receipt.repeated:
            say(f"{match} has the result {match.result} already. Nothing changed.")
        elif receipt.record_added:
            say(f"{match} has the result {match.result} already. Its record is stored.")
        else:
            message = f"Reported match {match.pk} in {match.place}: {match.result}"
            say(message, *reports.outcome(match))
