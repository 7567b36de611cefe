"""The base class of the arena's management commands, and the functions that they print with.

`say` prints results on stdout. `warn` prints progress, notes and warnings on stderr.
"""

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
"""The default database path of the old 5D chess Elo tool, which `import` can read."""
WITHOUT_DATABASE = ("autoplay", "sprt", "worker")
"""The commands for which the database is not opened."""
TAKE_ANY_TEXT = ("--then", "--repo")
"""Flags whose value may begin with a dash, which argparse would take for the next flag."""


class Exit(SystemExit):
    """Ends a command with a nonzero exit code that is not an error, as after a failed test.

    A shell sees only `code`. Under `call_command`, a `CommandError` carries `reason` too.
    """

    def __init__(self, code: int, reason: str) -> None:
        super().__init__(code)
        self.returncode, self.reason = code, reason


def with_values_joined(argv: list[str]) -> list[str]:
    """Return `argv` with each `TAKE_ANY_TEXT` flag joined to its value, as in `--then=--tc 40`."""
    words = iter(argv)
    return [f"{word}={next(words, '')}" if word in TAKE_ANY_TEXT else word for word in words]


class ArenaCommand(BaseCommand):
    """The base class of the arena's management commands.

    A subclass declares its flags in `add_arguments`. Its `run` calls a service and prints the
    result. An `ArenaError` need not be caught, because `arena.cli` prints it as a message.
    """

    requires_system_checks = ()
    suppressed_base_arguments = {"--version", "-v", "--traceback", "--no-color", "--force-color"}  # noqa: RUF012
    points_to_import = True
    """Whether to suggest `import` if the old tool's database is found and no engine exists yet."""
    typed_names: dict[str, Any]
    """The arguments that name engines, as the user typed them, before NAME@REF became an ID."""
    notifies = False
    """Whether to deliver notifications before exiting.

    Set it on a command that can end a run or change a pool's champion.
    """

    def create_parser(self, prog_name: str, subcommand: str, **kwargs: Any) -> CommandParser:
        """Create the parser, and set `self.parser` and the command's `self.name`."""
        self.name = subcommand.replace("_", "-")
        self.parser = super().create_parser(prog_name, self.name, **kwargs)
        return self.parser

    def run_from_argv(self, argv: list[str]) -> None:
        """Run the command from a shell, accepting flags' values that begin with a dash."""
        super().run_from_argv(with_values_joined(argv))

    def execute(self, *args: Any, **options: Any) -> str | None:
        """Run the command, and adapt it to Python callers if it was started by `call_command`.

        For those callers, paths may be strings, and output goes to the `stdout` and `stderr` that
        they pass. An `ArenaError` or an `Exit` reaches them as a `CommandError`.
        """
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
        """Open the database, replace the engine names in `options` with IDs, and call `run`.

        A name of the form NAME@REF can register a git commit as a new engine. If the command is
        then refused before that engine is used, the engine is removed again.
        """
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
        """Prepare the database before `run`. Override this to open it differently or not at all."""
        if self.name not in WITHOUT_DATABASE:
            database.prepare()

    def run(self, options: argparse.Namespace) -> None:
        """Do the command's work.

        Every subclass implements this. `handle` calls it with the parsed arguments, in which engine
        names have become IDs.
        """
        raise NotImplementedError

    def usage_error(self, message: str) -> NoReturn:
        """Reject the arguments as argparse does: in a shell, print the usage and exit with 2."""
        self.parser.error(message)

    @property
    def actor(self) -> Actor:
        """The user that the audit log names for this command's changes."""
        return command_actor()


def command_actor() -> Actor:
    """Return the operating system's current user as an actor for the audit log."""
    try:
        return Actor(getpass.getuser(), "command")
    except (KeyError, OSError):
        return Actor("unknown", "command")


@contextmanager
def _delivering() -> Iterator[None]:
    """Deliver the notifications that the `with` block creates when it ends, even by an error."""
    before = delivery.latest()
    try:
        yield
    finally:
        with suppress(*DATABASE_ERRORS):
            warn(*delivery.deliver_before_exit(before))


def say(*lines: str | Notice) -> None:
    """Print `lines` on stdout. A `Notice` is printed with its remedies in command-line form."""
    _write(sys.stdout, lines)


def warn(*lines: str | Notice) -> None:
    """Print `lines` on stderr, which is for progress and notes as well as for warnings."""
    _write(sys.stderr, lines)


def say_json(data: object) -> None:
    say(json.dumps(data, indent=2, allow_nan=False))


def _write(stream: TextIO, lines: Sequence[str | Notice]) -> None:
    """Write `lines` to `stream` with unprintable characters made safe, and flush it.

    All lines go in one write, because Django's `self.stdout` ends each write with a newline.
    """
    if lines:
        stream.write(printable("\n".join(remedies.word(line, "command") for line in lines)) + "\n")
        stream.flush()
