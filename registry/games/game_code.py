"""Load a user's Python file that defines an OpenSpiel game, in a child process.

`command` starts such a process. Only that process may call `answers` and `run`.
"""

import os
import sys
import traceback
from pathlib import Path
from types import ModuleType
from typing import IO, Any

from registry.inputs.text import one_line

FILE_NAME = "game.py"
MAX_BYTES = 1024**2
_MODULE = "arena_game"


def command(module: str, *arguments: str) -> list[str]:
    """Return the command line that calls `main(*arguments)` of `module` in a new Python process.

    That process gets this one's import path without the current directory. A game must not rely on
    files there, because no other host has them.
    """
    root = Path(__file__).parents[2]
    folders = [str(root), *(entry for entry in sys.path if Path(entry).resolve() != Path.cwd())]
    start = f"import sys; sys.path[:] = {folders!r}; import {module}; {module}.main(*sys.argv[1:])"
    return [sys.executable, "-B", "-c", start, *arguments]


def answers() -> IO[str]:
    """Return a private stream for replies to the parent process, and redirect stdout to stderr.

    Whatever the game prints then cannot mix with the replies.
    """
    stream = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    return stream


def run(pyspiel: Any, path: str) -> list[str]:
    """Execute the Python file at `path`, and return the names of the games that it registers.

    This changes the process's working directory to the file's folder, and does not change it back.
    """
    names, register = [], pyspiel.register_game

    def noted(kind: Any, *rest: Any) -> None:
        register(kind, *rest)
        names.append(kind.short_name)

    pyspiel.register_game = noted
    os.chdir(Path(path).parent)
    module = sys.modules[_MODULE] = ModuleType(_MODULE)
    module.__file__ = path
    exec(compile(Path(path).read_bytes(), path, "exec"), vars(module))  # noqa: S102 (a maintainer's)
    return names


def describe(error: BaseException, path: str) -> str:
    """Return a clause such as `raised KeyError: 3 (line 12)`, with the line in the file `path`."""
    frames = traceback.extract_tb(error.__traceback__)
    lines, text = [frame.lineno for frame in frames if frame.filename == path], str(error)
    if isinstance(error, SyntaxError) and error.filename == path:
        lines, text = [error.lineno], error.msg
    summary = one_line(f"{type(error).__name__}: {text}", 400).rstrip(".: ")
    return f"raised {summary}" + "".join(f" (line {line})" for line in lines[-1:] if line)
