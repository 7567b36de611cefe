"""Python agents. One is stored as a command, so that its file is tracked as any program's is.

`play.py:load` becomes `{python} --file=play.py --function=load`.
"""

import subprocess
import sys
from dataclasses import dataclass
from typing import Self

from . import commandline
from .errors import InvalidError

PROTOCOL = "python"
OWN_PYTHON = "{python}"
"""Stands for the interpreter that runs the worker."""
# Finds the file without importing anything.
_LOCATE = """
import importlib.machinery, importlib.util, sys
first, *rest = sys.argv[1].split(".")
found = importlib.util.find_spec(first)
for name in rest:
    found = importlib.machinery.PathFinder.find_spec(name, list(found.submodule_search_locations))
print(found.origin if found.has_location else "")
"""


@dataclass(frozen=True)
class Agent:
    function: str
    file: str = ""
    module: str = ""
    python: str = OWN_PYTHON

    def __str__(self) -> str:
        return f"{self.module or self.file}:{self.function}"

    @classmethod
    def parse(cls, text: str, python: str | None = None) -> Self:
        target, _, function = text.strip().rpartition(":")
        is_file = target.endswith(".py") or bool(commandline.artifact_names(target))
        if not function.isidentifier() or not (
            is_file or all(part.isidentifier() for part in target.split("."))
        ):
            raise InvalidError(
                f"Write an agent as FILE.py:FUNCTION or module:function, unlike {text[:200]!r}."
            )
        file, module = (target, "") if is_file else ("", target)
        return cls(function, file, module, python or OWN_PYTHON)

    @classmethod
    def from_command(cls, command: str) -> Self:
        python, *words = commandline.split(command)
        named = (word.removeprefix("--").partition("=") for word in words)
        return cls(python=python, **{name: value for name, _, value in named})

    @property
    def command(self) -> str:
        parts = {"module": self.module, "file": self.file, "function": self.function}
        words = [f"--{name}={value}" for name, value in parts.items() if value]
        return commandline.join([self.python, *words])

    def module_file(self, workdir: str) -> str:
        """Where its interpreter finds its module on this host; empty if it does not."""
        python = sys.executable if self.python == OWN_PYTHON else self.python
        try:
            done = subprocess.run(
                [python, "-c", _LOCATE, self.module],
                cwd=workdir or "/",
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=30,
                check=True,
            )
        except (OSError, subprocess.SubprocessError):
            return ""
        return done.stdout.strip().rpartition("\n")[2]
