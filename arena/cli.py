"""The entry point of `arena` and `manage.py`, and the one place where errors become exit codes."""

import gc
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from itertools import takewhile
from typing import NoReturn

from arena import __version__
from arena.wording import remedies
from registry.errors import ArenaError
from registry.inputs.text import printable

_GROUPS = {
    "Try it": "demo serve",
    "Engines": "register clone freeze update enable disable remove merge list probe replay "
    "source preset",
    "Pools and books": "pool book",
    "Playing": "rate tournament run resume pause stop prioritize watch runs autoplay",
    "Machines": "worker qcluster workers",
    "Is it stronger?": "compare comparisons speed screen gate gates extend tune sprt "
    "leaderboard crosstable",
    "Training data": "selfplay shards",
    "The ledger": "suggest schedule report correct hold finalize abort reset-running pending "
    "history show exclude export import aliases verify",
    "The site": "publish token notify backup restore",
}
COMMANDS = {purpose: names.split() for purpose, names in _GROUPS.items()}
"""The names of the arena's own commands, under their headings in `--help`."""
_OWN = {name for names in COMMANDS.values() for name in names}
_STOCK_WITH_DATABASE = ("createsuperuser", "changepassword", "shell", "runserver", "axes_reset")


def main() -> NoReturn:
    """Run the command in `sys.argv`, and exit with its exit code."""
    # The objects that Django and a command create while loading stay alive, so collecting garbage
    # then would find little.
    gc.disable()
    code = run(sys.argv[1:])
    # Without this, Python collects all of Django at exit, which takes a fifth of a short command.
    gc.freeze()
    sys.exit(code)


def run(arguments: Sequence[str]) -> int:
    """Run the command line `arguments`, and return the exit code.

    An expected error is printed to stderr. Any other exception is raised.
    """
    try:
        _dispatch(_configure(list(arguments)))
        sys.stdout.flush()
    except SystemExit as stop:
        if isinstance(stop.code, int | None):
            return stop.code or 0
        return _print_error(str(stop.code))
    except ArenaError as error:
        return _print_error(remedies.word(error, "command"))
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # The reader, such as `head`, has closed the pipe. The flush at exit must not fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except Exception as error:
        from django.core.exceptions import ImproperlyConfigured  # noqa: PLC0415
        from django.db import DatabaseError, InterfaceError  # noqa: PLC0415

        if isinstance(error, DatabaseError | InterfaceError):
            from runner.services.retrying import describe  # noqa: PLC0415

            return _print_error(describe(error))
        if isinstance(error, OSError | ImproperlyConfigured):
            return _print_error(str(error))
        raise
    return 0


def _print_error(message: str, code: int = 1) -> int:
    """Print `message` to stderr as an error, and return the exit `code`."""
    print(f"error: {printable(message)}", file=sys.stderr)
    return code


def _configure(arguments: list[str]) -> list[str]:
    """Apply and remove `--pythonpath`, `--settings` and `--database`. Return the other words.

    The last two go into the environment, where the settings and the children of `serve` read them.
    `--database` counts only if it comes before the command's name.
    """
    for word in arguments:
        if word != word.encode(errors="replace").decode():
            sys.exit(_print_error(f"The argument {word} is not UTF-8 text.", 2))
    if folder := _take(arguments, "--pythonpath", "a directory"):
        sys.path.insert(0, folder)
    module = _take(arguments, "--settings", "a module") or os.environ.get("DJANGO_SETTINGS_MODULE")
    os.environ["DJANGO_SETTINGS_MODULE"] = module or "arena.settings"
    # After the command's name, `--database` is Django's own flag, as in
    # `migrate --database default`.
    if arguments and arguments[0].partition("=")[0] == "--database":
        os.environ["DATABASE_URL"] = _take(arguments, "--database", "a path or a URL")
    return arguments


def _take(arguments: list[str], flag: str, what: str) -> str:
    """Remove `FLAG VALUE` or `FLAG=VALUE` from `arguments`, and return the value.

    Return an empty string if the flag is absent. If its value is missing, exit with a message that
    the flag needs `what`.
    """
    for index, word in enumerate(takewhile(lambda word: word != "--", arguments)):
        name, equals, value = word.partition("=")
        if name == flag:
            del arguments[index]
            if not equals and index < len(arguments):
                value = arguments.pop(index)
            return value or sys.exit(_print_error(f"{flag} needs {what}.", 2))
    return ""


def _require_settings(module: str) -> None:
    """Exit with a message unless the settings `module` imports and extends `arena.settings`."""
    try:
        if not hasattr(import_module(module), "ARENA_HOME"):
            sys.exit(f"The settings {module} must begin with `from arena.settings import *`.")
    except ImportError as error:
        sys.exit(f"The settings {module} cannot be imported: {error}.")


def _dispatch(arguments: list[str]) -> None:
    """Set up Django, and run the command that `arguments` name or print the help."""
    if arguments == ["--version"]:
        print(f"Engine Arena {__version__}")
        return
    _require_settings(os.environ["DJANGO_SETTINGS_MODULE"])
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
        sys.exit(_print_error(f"There is no command {arguments[0]}. `--help` lists them.", 2))
    if arguments[0] not in _OWN and not {"-h", "--help"} & set(arguments):
        database.check_file()
        if name in _STOCK_WITH_DATABASE:
            database.prepare()
    if arguments[0] in _OWN:
        import_module(f"arena.management.commands.{name}")
    _start_collecting()
    management.execute_from_command_line([sys.argv[0], name, *arguments[1:]])


def _start_collecting() -> None:
    """Re-enable the garbage collector that `main` disabled, for new objects only."""
    if not gc.isenabled():
        gc.freeze()
        gc.set_threshold(20_000)
        gc.enable()


def _overview() -> str:
    """Return the text of `arena --help`, which lists the commands by purpose."""
    from django.core.management import load_command_class  # noqa: PLC0415

    from arena.config.home import PROGRAM  # noqa: PLC0415
    from matches import experiments  # noqa: PLC0415

    others = [kind for kind in experiments.requests() if kind not in _OWN]
    groups = COMMANDS | ({"More experiments": others} if others else {})
    lines = [f"usage: {PROGRAM} [--database PATH_OR_URL] COMMAND [--settings MODULE] [--help]"]
    for purpose, names in groups.items():
        lines += ["", purpose]
        for name in names:
            lines.append(f"  {name:14}{load_command_class('arena', name.replace('-', '_')).help}")
    stock = "Django's commands work too, such as createsuperuser, changepassword and migrate."
    return "\n".join([*lines, "", stock])
