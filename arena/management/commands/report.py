import argparse
from io import BytesIO
from pathlib import Path

from django.core.management.base import CommandParser

from arena.terminal import reports
from arena.terminal.command import ArenaCommand, say
from matches.models import Result
from matches.services.ledger import records, results
from registry.errors import InvalidError
from registry.formats.source import MAX_RECORD_BYTES

_PIPE_BYTES = MAX_RECORD_BYTES + 1


class Command(ArenaCommand):
    help = "Report the result of a scheduled match."
    notifies = True

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("match", type=int, metavar="MATCH")
        parser.add_argument("result", choices=Result.values)
        parser.add_argument("--pgn", type=Path, metavar="FILE", help="the game's record")
        parser.add_argument("--reason", default="", metavar="T")
        parser.add_argument("--summary", default="", metavar="T")
        parser.add_argument("--no-auto-finalize", action="store_true", help="leave the batch open")

    def run(self, options: argparse.Namespace) -> None:
        record = _read(options.pgn) if options.pgn else ""
        report = results.Report(options.result, record, options.reason, options.summary)
        receipt = results.report(
            options.match, report, auto_finalize=not options.no_auto_finalize, actor=self.actor
        )
        match = receipt.match
        if receipt.repeated:
            say(f"{match} has the result {match.result} already. Nothing changed.")
        elif receipt.record_added:
            say(f"{match} has the result {match.result} already. Its record is stored.")
        else:
            told = f"Reported match {match.pk} in batch {match.batch_id}: {match.result}"
            say(told, *reports.batch_outcome(match.batch_id))


def _read(path: Path) -> str:
    try:
        with path.open("rb") as file:
            # A pipe cannot be read twice, as a zip archive's first bytes are.
            return records.read(file if file.seekable() else BytesIO(file.read(_PIPE_BYTES)))
    except OSError as error:
        raise InvalidError(f"Cannot read {path}: {error.strerror}.") from None
