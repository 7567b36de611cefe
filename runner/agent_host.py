"""Runs one Python agent for the arena, as a script under the agent's own interpreter.

So it imports nothing of the arena, and runs on Python 3.9. Each request is a line such as
`step {"moves": ["3"]}`, and its answer is `done 4`, or `raised ValueError: ...` as the last words.
"""

from __future__ import annotations

import faulthandler
import importlib
import importlib.util
import json
import operator
import os
import signal
import sys
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from typing import Any

OPEN_SPIEL = "openspiel:"


@dataclass
class Limit:
    nodes: int | None
    depth: int | None
    movetime: int | None
    """In milliseconds."""
    tc: str | None
    time_left: float | None = None
    """The seconds on its clock, set before each step."""


@dataclass
class Setup:
    """What an agent's function is given."""

    game: Any
    files: dict[str, Path]
    options: dict[str, str]
    seed: int
    limit: Limit
    mover: int = 0
    asked_for_player: bool = False

    @property
    def player(self) -> int:
        """A function that reads this is called once for each of the two players."""
        self.asked_for_player = True
        return self.mover


@dataclass
class GivenModules:
    """Imports the code that the agent was registered with, whatever else has its name."""

    paths: dict[str, Path]

    def find_spec(self, name: str, _path: Any = None, _target: Any = None) -> ModuleSpec | None:
        path = self.paths.get(name)
        return PathFinder.find_spec(name, [str(path.parent)]) if path else None


class OpenSpielGame:
    def __init__(self, name: str) -> None:
        self.game = importlib.import_module("pyspiel").load_game(name)

    def begin(self, _start: str) -> None:
        self.state = self.game.new_initial_state()

    def player(self) -> int:
        return int(self.state.current_player())

    def copy(self) -> Any:
        return self.state.clone()

    def play(self, move: str, listeners: list[Any]) -> None:
        for bot in listeners:
            if hasattr(bot, "inform_action"):
                bot.inform_action(self.copy(), self.player(), int(move))
        self.state.apply_action(int(move))

    def text(self, move: Any) -> str:
        return str(operator.index(move))


class ChessGame:
    def __init__(self, variant: str) -> None:
        self.game, self.is_960 = variant or "chess", variant == "Chess960"
        self.chess = importlib.import_module("chess")
        self.board = self.chess.Board
        if variant and not self.is_960:
            self.board = importlib.import_module("chess.variant").find_variant(variant)

    def begin(self, start: str) -> None:
        fen = self.board.starting_fen if start == "startpos" else start
        self.state = self.board(fen, chess960=self.is_960)

    def player(self) -> int:
        return 0 if self.state.turn else 1

    def copy(self) -> Any:
        return self.state.copy()

    def play(self, move: str, _listeners: list[Any]) -> None:
        self.state.push_uci(move)

    def text(self, move: Any) -> str:
        return str(self.chess.Move.uci(move))


class Host:
    """Its public methods are the requests."""

    def load(self, request: dict[str, Any]) -> None:
        self.request, self.limit = request, Limit(**request["limit"])
        self.files = {name: Path(path) for name, path in request["files"].items()}
        code = [*map(Path, request["imports"]), *filter(_is_importable, self.files.values())]
        sys.meta_path.insert(0, GivenModules({path.stem: path.absolute() for path in code}))
        beside = [] if request["module"] else [str(Path(request["file"]).absolute().parent)]
        sys.path[:0] = [*beside, str(Path.cwd())]
        name = request["game"]
        self.game: OpenSpielGame | ChessGame = (
            OpenSpielGame(name.removeprefix(OPEN_SPIEL))
            if name.startswith(OPEN_SPIEL)
            else ChessGame(request["variant"])
        )
        self.function = _function(request["module"], request["file"], request["function"])
        self._make()

    def new_game(self, request: dict[str, Any]) -> None:
        if request["options"]:
            self.request["options"].update(request["options"])
            self.request["seed"] = request["seed"]
            self._make()
        self.begun, self.chose = False, None
        for bot in self._distinct():
            if hasattr(bot, "restart"):
                bot.restart()

    def step(self, request: dict[str, Any]) -> str:
        if not self.begun:
            self.game.begin(request["start"])
            self.begun = True
        for move in request["moves"]:
            self.game.play(move, [bot for bot in self._distinct() if bot is not self.chose])
            self.chose = None
        self.limit.time_left = request.get("time_left")
        player = self.game.player()
        self.chose, self.setups[player].mover = self.bots[player], player
        move = self.chose.step(self.game.copy())
        try:
            return self.game.text(move)
        except (TypeError, AttributeError):
            return "" if move is None else f"{move!r} (a {type(move).__name__})"

    def _make(self) -> None:
        self.bots: list[Any] = []
        self.setups: list[Setup] = []
        for player in (0, 1):
            options, seed = dict(self.request["options"]), self.request["seed"] ^ player
            setup = Setup(self.game.game, dict(self.files), options, seed, self.limit, player)
            bot = self.function(setup)
            if not callable(getattr(bot, "step", None)):
                name = self.request["function"]
                raise TypeError(f"{name} gave a {type(bot).__name__}, which has no step(state)")
            serves = 1 if setup.asked_for_player else 2
            self.bots += [bot] * serves
            self.setups += [setup] * serves
            if serves == 2:
                return

    def _distinct(self) -> list[Any]:
        return self.bots[:1] if self.bots[0] is self.bots[1] else self.bots[:2]


def _is_importable(path: Path) -> bool:
    return path.suffix == ".py" or (path / "__init__.py").is_file()


def _function(module_name: str, file: str, name: str) -> Callable[[Setup], Any]:
    if module_name:
        module = importlib.import_module(module_name)
    else:
        # Under its own name, so that pickle finds its classes, unless that is taken.
        stem = Path(file).stem
        spec = importlib.util.spec_from_file_location(
            f"agent_{stem}" if stem in sys.modules else stem, file
        )
        if not spec or not spec.loader:
            raise ImportError(f"{file} is no Python file")
        module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
    function: Callable[[Setup], Any] = getattr(module, name)
    return function


def main() -> None:
    # The agent gets an empty stdin and prints to stderr, even from C.
    requests = os.fdopen(os.dup(0), encoding="utf-8")
    answers = os.fdopen(os.dup(1), "w", encoding="utf-8", errors="replace")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    # Python trusts a compiled file for the second that its source was written in.
    sys.dont_write_bytecode = True
    sys.path[:] = [path for path in sys.path if path != str(Path(__file__).resolve().parent)]
    faulthandler.enable()
    faulthandler.register(signal.SIGUSR1, all_threads=False)
    print(file=answers)
    host = Host()
    for line in requests:
        command, _, request = line.strip().partition(" ")
        if command == "quit":
            return
        try:
            answer = f"done {getattr(host, command)(json.loads(request)) or ''}"
        except Exception as error:
            traceback.print_exc()
            print(
                *f"raised {type(error).__name__}: {error}"[:500].split(), file=answers, flush=True
            )
            sys.exit(1)
        print(" ".join(answer[:500].split()), file=answers, flush=True)


if __name__ == "__main__":
    main()
