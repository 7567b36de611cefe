import argparse
import sys

from django.core.management.base import CommandParser

from arena.terminal.command import ArenaCommand, say, warn
from registry.errors import ConflictError, InvalidError
from registry.inputs.text import count
from runner.games import replay

MAX_PATIENCE = 10**6


class Command(ArenaCommand):
    help = "Feed the output of `show MATCH --input` to an engine, waiting for each answer."
    points_to_import = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--patience",
            type=float,
            default=60,
            metavar="SECONDS",
            help="how long an answer may take (default: 60)",
        )
        parser.add_argument(
            "program",
            nargs="+",
            metavar="WORD",
            help="after `--`, the engine's command, or that of a debugger that runs it",
        )

    def open_database(self) -> None:
        """Open no database, so that a replay also works on a host with only a downloaded input."""

    def run(self, options: argparse.Namespace) -> None:
        if not 0 < options.patience <= MAX_PATIENCE:
            self.usage_error(f"--patience must be above 0 and at most {MAX_PATIENCE:,}")
        text = "" if sys.stdin.isatty() else sys.stdin.buffer.read().decode(errors="replace")
        if not text.strip():
            raise InvalidError("There is no input. Pipe `show MATCH --input` into this command.")
        lines = text.replace("\r\n", "\n").removesuffix("\n").split("\n")
        if problem := replay.replay(lines, options.program, options.patience, say):
            raise ConflictError(f"The program {problem}.")
        warn(f"The program took all {count(len(lines), 'line')} and exited normally.")
