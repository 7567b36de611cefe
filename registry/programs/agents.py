"""Python agents, which are engines that are a Python function rather than a program.

An agent is stored as a command, so that its file is tracked like any program's: `play.py:load`
becomes `{python} --file=play.py --function=load`.
"""

import subprocess
import sys
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from registry.errors import InvalidError
from registry.programs import agent_code, commandline

PROTOCOL = "python"
OWN_PYTHON = "{python}"
"""The placeholder for the interpreter that runs the worker."""
# This script prints a module's file without importing anything.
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
    """The location of an agent's function, and the interpreter that runs it."""

    function: str
    file: str = ""
    module: str = ""
    python: str = OWN_PYTHON
    imports: tuple[str, ...] = ()
    """The `{artifact:NAME}` placeholders of the stored files that are the agent's code, not its
    data."""

    def __str__(self) -> str:
        return f"{self.module or self.file}:{self.function}"

    @classmethod
    def parse(cls, text: str, python: str | None = None) -> Self:
        """Parse `FILE.py:FUNCTION` or `module:function`, or raise InvalidError."""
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
        """Rebuild an agent from the text that its `command` property gives."""
        python, *words = commandline.split(command)
        named = [word.removeprefix("--").partition("=")[::2] for word in words]
        single = {name: value for name, value in named if name != "import"}
        imports = tuple(value for name, value in named if name == "import")
        return cls(python=python, imports=imports, **single)

    @property
    def command(self) -> str:
        """The agent in the form that `Engine.command` stores."""
        parts = {"module": self.module, "file": self.file, "function": self.function}
        words = [f"--{name}={value}" for name, value in parts.items() if value]
        return commandline.join([self.python, *words, *(f"--import={i}" for i in self.imports)])

    def module_file(self, workdir: str) -> str:
        """Return the file in which the agent's interpreter finds `module` on this host, or "".

        This starts the interpreter in `workdir`. The result is also "" if the interpreter fails or
        times out.
        """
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

    def code(self, workdir: str, artifacts: Sequence[Path] = ()) -> agent_code.Code | None:
        """Return the agent's own modules on this host, or None if the agent's file is not here."""
        places = {f"artifact:{path.name}": str(path) for path in artifacts}
        file = Path(workdir, commandline.fill(self.file, places))
        if not file.is_absolute() or not file.is_file():
            return None
        return agent_code.of(file, self.module, Path(workdir or file.parent), artifacts)

    def located(self, workdir: str, stored: Collection[str], imports: Iterable[str]) -> Self:
        """Return the agent with `file` and `imports` resolved for registration.

        `stored` has the names of its stored files, and `imports` names those of them that are code.
        A stored file is referred to by its placeholder. A module that is not stored is looked up
        from `workdir`.
        """
        file = f"{{artifact:{self.file}}}" if self.file in stored else self.file
        if self.module and self.module.partition(".")[0] not in map(agent_code.import_name, stored):
            file = self.module_file(workdir)
        code = tuple(f"{{artifact:{name}}}" for name in imports if name in stored)
        return replace(self, file=file, imports=code)
