"""Finds the compiled 5D rules module, and starts the child process that runs it."""

import re
import sys
from collections.abc import Iterable
from pathlib import Path

from registry.conditions import Conditions
from registry.errors import Remedy
from runner.games.errors import EngineError, MissingError, RefereeError
from runner.games.process.channel import Channel
from runner.games.process.poller import ProcessPoller

from .rules_process import MAX_ANSWER, RulesProcess

HOST = Path(__file__).with_name("five_d_host.py")


def _builds(folders: Iterable[str]) -> list[Path]:
    """Return the module's files in the first of `folders` that has any."""
    for folder in folders:
        if found := [p for p in Path(folder).glob("engine.*") if p.suffix in (".so", ".py")]:
            return found
    return []


class RulesModule(RulesProcess):
    """The connection to a new process with the 5D rules module.

    A relative `conditions.module_dir` is looked up from the current directory, and then from the
    engines' `workdirs`. The constructor raises MissingError if the module is absent or does not
    load.
    """

    def __init__(
        self, conditions: Conditions, workdirs: Iterable[str], poller: ProcessPoller
    ) -> None:
        paths = (Path(base, conditions.module_dir).absolute() for base in (".", *workdirs))
        folders = dict.fromkeys(map(str, paths))
        if not (builds := _builds(folders)):
            raise MissingError(
                f"the 5D rules module (engine.*.so) is not in {' or '.join(folders)}. Build "
                "ftxi/5dchess_engine with its Python module",
                Remedy("name the folder", "field", name="module_dir"),
            )
        try:
            python = conditions.rules_python or sys.executable
            argv = [python, "-I", str(HOST), str(builds[0].parent)]
            channel = Channel(poller, poller.spawn(argv, max_line=MAX_ANSWER), "rules")
            super().__init__(channel, "The 5D rules module", conditions.move_deadline)
            problem = self.answer("loading", self.deadline).get("refused")
        except (EngineError, RefereeError) as error:
            problem = str(error)
        if problem:
            versions = [f"3.{v}" for p in builds for v in re.findall(r"cpython-3(\d+)", p.name)]
            built = f". It is built for Python {' and '.join(versions)}" if versions else ""
            raise MissingError(
                f"the 5D rules module {builds[0]} does not load ({problem}){built}",
                Remedy("name the right interpreter", "field", name="rules_python"),
            )
