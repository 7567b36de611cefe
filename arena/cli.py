"""The entry point of `arena` and `manage.py`, and the one place where errors become exit codes."""

import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from arena import __version__, remedies
from registry.errors import ArenaError
from registry.text import printable

COMMANDS = {
    "Try it": ("demo", "serve"),
    "Engines": (
        "register",
        "clone",
        "freeze",
        "update",
        "enable",
        "disable",
        "remove",
        "list",
        "probe",
    ),
    "Pools and books": ("pool", "book"),
    "Playing": ("run", "resume", "pause", "watch", "runs", "autoplay", "qcluster"),
    "Is it stronger?": ("gate", "gates", "sprt", "leaderboard", "crosstable"),
    "The ledger": (
        *("suggest", "schedule", "report", "finalize", "abort", "reset-running", "pending"),
        *("history", "exclude", "export", "import", "verify"),
    ),
    "The site": ("token", "backup", "restore"),
}
_OWN = {name for names in COMMANDS.values() for name in names}
_WITHOUT_DATABASE = ("autoplay", "sprt")
_STOCK_WITH_DATABASE = ("createsuperuser", "changepassword", "shell", "runserver", "axes_reset")


def main() -> NoReturn:
    sys.exit(run(sys.argv[1:]))


def run(arguments: Sequence[str]) -> int:
    try:
        _dispatch(_take_database(list(arguments)))
        sys.stdout.flush()
    except SystemExit as stop:
        if isinstance(stop.code, int | None):
            return stop.code or 0
        return _complain(str(stop.code))
    except ArenaError as error:
        return _complain(remedies.word(error, "command"))
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # The reader, such as `head`, has gone; the flush at exit must not fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except Exception as error:
        from django.core.exceptions import ImproperlyConfigured  # noqa: PLC0415
        from django.db import DatabaseError, InterfaceError  # noqa: PLC0415

        if isinstance(error, DatabaseError | InterfaceError):
            return _complain(f"The database cannot be used: {' '.join(str(error).split())}")
        if isinstance(error, OSError | ImproperlyConfigured):
            return _complain(str(error))
        raise
    return 0


def _complain(message: str, code: int = 1) -> int:
    print(f"error: {printable(message)}", file=sys.stderr)
    return code


def _take_database(arguments: list[str]) -> list[str]:
    """Move a leading `--database` into the environment, where workers and the site find it too."""
    for word in arguments:
        if word != word.encode(errors="replace").decode():
            sys.exit(_complain(f"The argument {word} is not UTF-8 text.", 2))
    if arguments and arguments[0].startswith("--database="):
        arguments[:1] = arguments[0].split("=", 1)
    if arguments[:1] != ["--database"]:
        return arguments
    if len(arguments) < 2 or not arguments[1]:
        sys.exit(_complain("--database needs a path or a URL.", 2))
    os.environ["DATABASE_URL"] = arguments[1]
    return arguments[2:]


def _dispatch(arguments: list[str]) -> None:
    if arguments == ["--version"]:
        print(f"Engine Arena {__version__}")
        return
    os.environ["DJANGO_SETTINGS_MODULE"] = "arena.settings"
    import django  # noqa: PLC0415 (the settings read the environment as they load)
    from django.core import management  # noqa: PLC0415

    django.setup()
    from arena import database  # noqa: PLC0415

    if arguments in ([], ["-h"], ["--help"], ["help"]):
        print(_overview())
        return
    if arguments[0] == "help" and len(arguments) == 2 and arguments[1] in _OWN:
        arguments = [arguments[1], "--help"]
    name = arguments[0].replace("-", "_")
    if name not in (*management.get_commands(), "help"):
        sys.exit(_complain(f"There is no command {arguments[0]}. `--help` lists them.", 2))
    if not {"-h", "--help"} & set(arguments) and name not in _WITHOUT_DATABASE:
        database.refuse_old_tool()
        database.keep_file_private()
        if arguments[0] in _OWN or name in _STOCK_WITH_DATABASE:
            database.prepare()
    management.execute_from_command_line([sys.argv[0], name, *arguments[1:]])


def _overview() -> str:
    from django.core.management import get_commands, load_command_class  # noqa: PLC0415

    from arena.home import PROGRAM  # noqa: PLC0415

    lines = [f"usage: {PROGRAM} [--database PATH_OR_URL] COMMAND [--help]"]
    for purpose, names in COMMANDS.items():
        lines += ["", purpose]
        for name in names:
            module = name.replace("-", "_")
            lines.append(f"  {name:14}{load_command_class(get_commands()[module], module).help}")
    stock = "Django's commands work too, such as createsuperuser, changepassword and migrate."
    return "\n".join([*lines, "", stock])
