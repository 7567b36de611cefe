import argparse
from pathlib import Path

from django.core.management.base import CommandParser

from arena.terminal import record_files, reports
from arena.terminal.command import ArenaCommand, say
from matches.models import Result
from matches.services.runs import corrections


class Command(ArenaCommand):
    help = "Change a match's result or record while its batch or test is open."
    notifies = True

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("match", type=int, metavar="MATCH")
        parser.add_argument(
            "result", nargs="?", choices=Result.values, help="the new result; by default it stays"
        )
        parser.add_argument("--pgn", type=Path, metavar="FILE", help="replaces the stored record")
        parser.add_argument("--drop-record", action="store_true", help="leave it without a record")
        parser.add_argument("--reason", required=True, metavar="TEXT", help="kept in the audit log")

    def run(self, options: argparse.Namespace) -> None:
        match = corrections.correct(
            options.match,
            options.result,
            record=record_files.read(options.pgn) if options.pgn else "",
            drop_record=options.drop_record,
            reason=options.reason,
            actor=self.actor,
        )
        message = f"Corrected match {match.pk} in {match.place}: {match.result}"
        say(message, *reports.outcome(match))
