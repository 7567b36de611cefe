import argparse
import sys

from django.core.management.base import CommandParser

from arena.config.home import PROGRAM
from arena.terminal import as_json, flags, reports
from arena.terminal.command import ArenaCommand, say, warn
from matches.models import GameRecord, Match
from registry.inputs.text import printable


class Command(ArenaCommand):
    help = "Print one game."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("match", type=int, metavar="MATCH")
        parser.add_argument("--log", action="store_true", help="the protocol lines of both engines")
        parser.add_argument(
            "--input",
            action="store_true",
            help="all that the faulty engine was sent since it started, for `replay`",
        )
        flags.add_json(parser)

    def run(self, options: argparse.Namespace) -> None:
        if options.input and (options.log or options.json):
            self.usage_error("--input cannot be combined with --log or --json")
        match = Match.objects.numbered(options.match)
        record = GameRecord.objects.of(match)
        if options.json:
            as_json.say_one("matches.MatchSerializer", match)
        elif options.input:
            _print_input(record)
        elif options.log:
            say(record.log.rstrip() or f"{match} has no log.")
        else:
            first, *rest = reports.game_block(record)
            say(first, *reports.sides(match), *rest[:-1])
            if "input" in record.diagnostics:
                warn(f"To reproduce the fault: {_replay_command(match)}")


def _print_input(record: GameRecord) -> None:
    """Print all that the faulty engine was sent, in the form that `replay` reads."""
    text = record.input
    if lines := record.diagnostics.get("input_lines_left_out"):
        warn(
            f"The input was too long to keep whole: {lines:,} lines are left out of its middle. "
            "It has the handshake, the options, and the first and the latest games."
        )
    warn(f"To wait for each answer, as a game does: {_replay_command(record.match)}")
    sys.stdout.write(printable(text) if sys.stdout.isatty() else text)


def _replay_command(match: Match) -> str:
    return f"{PROGRAM} show {match.pk} --input | {PROGRAM} replay -- ENGINE"
