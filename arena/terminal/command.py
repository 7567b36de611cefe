"""The base of every command."""

import argparse
import getpass
import json
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from typing import Any, NoReturn, TextIO

from django.core.management.base import BaseCommand, CommandError, CommandParser

from arena import database
from arena.config.home import PROGRAM
from arena.services import engine_names
from arena.terminal import names
from arena.wording import remedies
from registry.errors import ArenaError, Notice
from registry.inputs.text import printable
from registry.models import Engine
from registry.services.audit import Actor
from runner.services import delivery
from runner.services.retrying import DATABASE_ERRORS

OLD_DEFAULT = Path("logs/elo-matchmaker.sqlite3")
WITHOUT_DATABASE = ("autoplay", "sprt", "worker")
# argparse would take a value that begins with a dash for the next flag.
TAKE_ANY_TEXT = ("--then", "--repo")


class Exit(SystemExit):
    """An exit code that is no error. `call_command` gives the reason with it."""

    def __init__(self, code: int, reason: str) -> None:
        super().__init__(code)
        self.returncode, self.reason = code, reason


class ArenaCommand(BaseCommand):
    """Parses, calls a service, and presents. `arena.cli` turns errors into messages."""

    requires_system_checks = ()
    suppressed_base_arguments = {"--version", "-v", "--traceback", "--no-color", "--force-color"}  # noqa: RUF012
    points_to_import = True
    typed_names: dict[str, Any]
    """The arguments that name engines, as they were before NAME@REF became an ID."""
    notifies = False
    """It can end a run or make a champion, so it delivers notifications before it exits."""

    def create_parser(self, prog_name: str, subcommand: str, **kwargs: Any) -> CommandParser:
        self.name = subcommand.replace("_", "-")
        self.parser = super().create_parser(prog_name, self.name, **kwargs)
        return self.parser

    def run_from_argv(self, argv: list[str]) -> None:
        words = iter(argv)
        joined = [f"{word}={next(words, '')}" if word in TAKE_ANY_TEXT else word for word in words]
        super().run_from_argv(joined)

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
        except Exit as stop:
            raise CommandError(stop.reason, returncode=stop.returncode) from stop

    def handle(self, *_: Any, **options: Any) -> None:
        self.open_database()
        if self.points_to_import and OLD_DEFAULT.is_file() and not Engine.objects.exists():
            warn(f"The old tool's database is here. Bring it in: {PROGRAM} import {OLD_DEFAULT}")
        with (
            _delivering() if self.notifies else nullcontext(),
            engine_names.undone_if_refused(self.actor),
        ):
            ids = names.resolve(self.parser, options, self.actor)
            self.typed_names = {name: options[name] for name in ids}
            options |= ids
            self.run(argparse.Namespace(**options))

    def open_database(self) -> None:
        if self.name not in WITHOUT_DATABASE:
            database.prepare()

    def run(self, options: argparse.Namespace) -> None:
        raise NotImplementedError

    def usage_error(self, message: str) -> NoReturn:
        self.parser.error(message)

    @property
    def actor(self) -> Actor:
        return command_actor()


def command_actor() -> Actor:
    try:
        return Actor(getpass.getuser(), "command")
    except (KeyError, OSError):
        return Actor("unknown", "command")


@contextmanager
def _delivering() -> Iterator[None]:
    before = delivery.latest()
    try:
        yield
    finally:
        with suppress(*DATABASE_ERRORS):
            warn(*delivery.deliver_before_exit(before))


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
