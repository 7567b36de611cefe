"""Python agents. One is stored as a command, so that its file is tracked as any program's is.

`play.py:load` becomes `{python} --file=play.py --function=load`.
"""

import ast
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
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
    imports: tuple[str, ...] = ()
    """The modules and packages beside its file that it needs."""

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
        named = [word.removeprefix("--").partition("=")[::2] for word in words]
        single = {name: value for name, value in named if name != "import"}
        imports = tuple(value for name, value in named if name == "import")
        return cls(python=python, imports=imports, **single)

    @property
    def command(self) -> str:
        parts = {"module": self.module, "file": self.file, "function": self.function}
        words = [f"--{name}={value}" for name, value in parts.items() if value]
        return commandline.join([self.python, *words, *(f"--import={i}" for i in self.imports)])

    def module_file(self, workdir: str) -> str:
        """Where its interpreter finds its module on this host; empty if it does not."""
        python = sys.executable if self.python == OWN_PYTHON else self.python
        try:
            done = subprocess.run(
                [python, "-c", _LOCATE, self.module],
                cwd=workdir or "/",
                env=commandline.public_environment(),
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


def imported_beside(file: Path) -> list[Path]:
    """The modules and packages in its directory that it imports, or that those import."""
    found: set[Path] = set()
    unread = [file]
    while unread:
        for name in _imported_by(unread.pop()):
            package, module = file.with_name(name), file.with_name(f"{name}.py")
            path = package if (package / "__init__.py").is_file() else module
            if path.exists() and path not in (file, *found):
                found.add(path)
                unread += path.rglob("*.py") if path == package else [path]
    return sorted(found)


def _imported_by(file: Path) -> set[str]:
    """Nothing for a file that cannot be read, which its first game will report."""
    try:
        nodes = list(ast.walk(ast.parse(file.read_bytes())))
    except (OSError, SyntaxError, ValueError, RecursionError):
        return set()
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [n.module for n in nodes if isinstance(n, ast.ImportFrom) and n.module and not n.level]
    return {name.partition(".")[0] for name in names}
