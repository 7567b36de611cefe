"""The base of every command."""

import argparse
import getpass
import json
import sys
from collections.abc import Iterable, Sequence
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any, NoReturn, TextIO

from django.core.management.base import BaseCommand, CommandError, CommandParser

from arena import database, remedies
from arena.home import PROGRAM
from registry.errors import ArenaError, Notice
from registry.models import Engine
from registry.services.audit import Actor
from registry.text import printable

OLD_DEFAULT = Path("logs/elo-matchmaker.sqlite3")
WITHOUT_DATABASE = ("autoplay", "sprt")
EXIT_REASONS = {
    3: "The gate was rejected.",
    4: "The gate was inconclusive.",
    5: "The gate passed, but its opponent had lost the title.",
    130: "The command was interrupted.",
}


class ArenaCommand(BaseCommand):
    """Parses, calls a service, and presents. `arena.cli` turns errors into messages."""

    requires_system_checks = ()
    suppressed_base_arguments = {"--version", "-v", "--traceback", "--no-color", "--force-color"}  # noqa: RUF012
    points_to_import = True

    def create_parser(self, prog_name: str, subcommand: str, **kwargs: Any) -> CommandParser:
        self.name = subcommand.replace("_", "-")
        self.parser = super().create_parser(prog_name, self.name, **kwargs)
        return self.parser

    def execute(self, *args: Any, **options: Any) -> str | None:
        """For `call_command`: print to its streams, and make any exit code but 0 an error."""
        if self.parser.called_from_command_line:
            return super().execute(*args, **options)
        for action in self.parser._actions:
            if action.type is Path and options[action.dest]:
                options[action.dest] = Path(options[action.dest])
        out, err = options.get("stdout") or sys.stdout, options.get("stderr") or sys.stderr
        try:
            with redirect_stdout(out), redirect_stderr(err):
                return super().execute(*args, **options)
        except ArenaError as error:
            raise CommandError(remedies.word(error, "command")) from error
        except SystemExit as stop:
            if stop.code in EXIT_REASONS:
                raise CommandError(EXIT_REASONS[stop.code], returncode=stop.code) from stop
            raise

    def handle(self, *_: Any, **options: Any) -> None:
        if self.name not in WITHOUT_DATABASE:
            database.prepare()
        if self.points_to_import and OLD_DEFAULT.is_file() and not Engine.objects.exists():
            warn(f"The old tool's database is here. Bring it in: {PROGRAM} import {OLD_DEFAULT}")
        self.run(argparse.Namespace(**options))

    def run(self, options: argparse.Namespace) -> None:
        raise NotImplementedError

    def usage_error(self, message: str) -> NoReturn:
        self.parser.error(message)

    @property
    def actor(self) -> Actor:
        try:
            return Actor(getpass.getuser(), "command")
        except (KeyError, OSError):
            return Actor("unknown", "command")


def say(*lines: str | Notice) -> None:
    _write(sys.stdout, lines)


def warn(*lines: str | Notice) -> None:
    _write(sys.stderr, lines)


def say_json(data: object) -> None:
    say(json.dumps(data, indent=2, allow_nan=False))


def _write(stream: TextIO, lines: Sequence[str | Notice]) -> None:
    """In one piece, because a command's `self.stdout` ends each piece with a newline."""
    if lines:
        stream.write(printable("\n".join(remedies.word(line, "command") for line in lines)) + "\n")
        stream.flush()


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> list[str]:
    """Aligned columns. A heading that starts with `>` aligns its column to the right."""
    cells = [[name.removeprefix(">") for name in header]]
    cells += [[" ".join(str(value).split()) for value in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    pad = [str.rjust if name.startswith(">") else str.ljust for name in header]
    return [
        "  ".join(
            fit(text, width) for fit, text, width in zip(pad, row, widths, strict=True)
        ).rstrip()
        for row in cells
    ]
