"""The 5D rules, in a process of their own and with a deadline on every call."""

import json
import re
from pathlib import Path
from typing import Any

from runner.games.channel import Channel
from runner.games.table import Table
from runner.games.values import EngineError, MissingError, RefereeError, RulesModule

HOST = Path(__file__).with_name("rules_host.py")
MAX_ANSWER = 16 * 1024**2
DEADLINE = 60


def find(folders: tuple[str, ...]) -> list[Path]:
    """The builds of the module in the first of these folders that has any."""
    for folder in folders:
        if found := [p for p in Path(folder).glob("engine.*") if p.suffix in (".so", ".py")]:
            return found
    return []


class Rules:
    """Raises MissingError if the module is absent or does not load."""

    def __init__(self, table: Table, module: RulesModule, deadline: float = DEADLINE) -> None:
        self.table, self.deadline = table, deadline
        if not (builds := find(module.folders)):
            raise MissingError(
                f"the 5D rules module (engine.*.so) is not in {' or '.join(module.folders)}. Build "
                "ftxi/5dchess_engine with its Python module, and name the folder with --module-dir"
            )
        try:
            argv = [module.python, "-I", str(HOST), str(builds[0].parent)]
            self.channel = Channel(table, table.spawn(argv, None, MAX_ANSWER), "rules")
            problem = self._answer("loading", deadline).get("refused")
        except (EngineError, RefereeError) as error:
            problem = str(error)
        if problem:
            versions = [f"3.{v}" for p in builds for v in re.findall(r"cpython-3(\d+)", p.name)]
            built = f" It is built for Python {' and '.join(versions)}." if versions else ""
            raise MissingError(
                f"the 5D rules module {builds[0]} does not load ({problem}).{built} Name the "
                "right interpreter with --rules-python"
            )

    def call(
        self, name: str, *, deadline: float | None = None, **arguments: object
    ) -> dict[str, Any]:
        """Raises RefereeError if the module crashes or hangs."""
        self.channel.process.write(json.dumps([name, arguments]).encode() + b"\n")
        return self._answer(name, deadline or self.deadline)

    def _answer(self, call: str, seconds: float) -> dict[str, Any]:
        try:
            for line in self.channel.lines(self.table.now() + seconds):
                return dict(json.loads(line))
            problem = f"gave no answer in {seconds:g} s"
        except (ValueError, TypeError):
            problem = "gave an answer that is not a JSON object"
        except EngineError as error:
            problem = "; ".join([str(error), *self.channel.process.stderr_tail()[-1:]])
        raise RefereeError(f"The 5D rules module failed in `{call}`: it {problem}.")
