"""The base of every command."""

import argparse
import getpass
import json
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NoReturn

from django.core.management.base import BaseCommand, CommandParser

from arena import remedies
from arena.home import PROGRAM
from registry.errors import Notice
from registry.models import Engine
from registry.services.audit import Actor
from registry.text import printable

OLD_DEFAULT = Path("logs/elo-matchmaker.sqlite3")


class ArenaCommand(BaseCommand):
    """Parses, calls a service, and presents. `arena.cli` turns errors into messages."""

    requires_system_checks = ()
    suppressed_base_arguments = {  # noqa: RUF012 (Django's own attribute)
        *("--version", "--verbosity", "--settings", "--pythonpath"),
        *("--traceback", "--no-color", "--force-color"),
    }
    points_to_import = True

    def create_parser(self, prog_name: str, subcommand: str, **kwargs: Any) -> CommandParser:
        self.parser = super().create_parser(prog_name, subcommand.replace("_", "-"), **kwargs)
        return self.parser

    def handle(self, *_: Any, **options: Any) -> None:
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
    if lines:
        print(_text(lines), flush=True)


def warn(*lines: str | Notice) -> None:
    if lines:
        print(_text(lines), file=sys.stderr, flush=True)


def _text(lines: Iterable[str | Notice]) -> str:
    return printable("\n".join(remedies.word(line, "command") for line in lines))


def say_json(data: object) -> None:
    print(json.dumps(data, indent=2, allow_nan=False))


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
