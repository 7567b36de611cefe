"""Runs one Python agent for the arena, as a script under the agent's own interpreter.

So it imports nothing of the arena, and runs on Python 3.9. Each request is a line such as
`step {"moves": ["3"]}`, and its answer is `done 4`, or `raised ValueError: ...` as the last words.
A line `report {...}` before an answer says which modules and options the agent has used so far.
In self-play, a line `data ...` before a move has the JSON of what the agent returned with it.
"""

from __future__ import annotations

import faulthandler
import gc
import importlib
import importlib.util
import json
import operator
import os
import re
import signal
import sys
import traceback
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib.machinery import (
    ExtensionFileLoader,
    ModuleSpec,
    PathFinder,
    SourceFileLoader,
    SourcelessFileLoader,
)
from pathlib import Path
from types import ModuleType
from typing import Any

OPEN_SPIEL = "openspiel:"
GAME_MODULE = "arena_game"
FOREIGN_FOLDER = re.compile(
    r"""(site|dist)-packages  # installed libraries
      | \..+                  # .cache
      | tmp\w{8}              # tmpk2x9_a0q, from `tempfile`
    """,
    re.VERBOSE,
)


@dataclass
class Limit:
    nodes: int | None
    depth: int | None
    movetime: int | None
    """In milliseconds."""
    tc: str | None
    time_left: float | None = None
    """The seconds on its clock, set before each step."""


class Options(dict[str, str]):
    """An agent's options. Reading one takes its name out of `unread`, and listing them, all."""

    def __init__(self, values: dict[str, str], unread: set[str]) -> None:
        super().__init__(values)
        self.unread = unread

    def __getitem__(self, name: str) -> str:
        self.unread.discard(name)
        return super().__getitem__(name)

    def __contains__(self, name: Any) -> bool:
        self.unread.discard(name)
        return super().__contains__(name)

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self else default  # noqa: SIM401 (this is `get`)

    def pop(self, name: str, *default: Any) -> Any:
        self.unread.discard(name)
        return super().pop(name, *default)

    def setdefault(self, name: str, default: Any = None) -> Any:
        self.unread.discard(name)
        return super().setdefault(name, default)

    def __iter__(self) -> Iterator[str]:
        # Because this is overridden, `dict(options)`, `copy` and `**options` use `__getitem__`.
        self.unread.clear()
        return super().__iter__()

    def items(self) -> Any:
        self.unread.clear()
        return super().items()

    def values(self) -> Any:
        self.unread.clear()
        return super().values()

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


@dataclass
class Setup:
    """What an agent's function is given."""

    game: Any
    files: dict[str, Path]
    options: dict[str, str]
    seed: int
    limit: Limit
    training: bool
    """The game is self-play for training data, so the agent may explore."""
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
        spec = PathFinder.find_spec(name, [str(path.parent)]) if path else None
        if spec and not spec.origin:
            # As in Python, a directory without `__init__.py` gives way to a real module.
            usual = PathFinder.find_spec(name)
            if name in sys.builtin_module_names or (usual and usual.origin):
                return None
            # Python's own list of its locations would be computed again from `sys.path`.
            spec.submodule_search_locations = [str(path)]
        return spec


class OwnModules:
    """Lists the files that are loaded as modules from the agent's folders, by whatever means."""

    def __init__(self, folders: list[Path]) -> None:
        self.folders = folders
        self.loaded: list[str] = []
        self._watch(SourceFileLoader, "get_code")
        self._watch(SourcelessFileLoader, "get_code")
        self._watch(ExtensionFileLoader, "create_module")

    def _watch(self, kind: type, method: str) -> None:
        original = getattr(kind, method)

        def watched(loader: Any, wanted: Any) -> Any:
            path = os.path.abspath(loader.path)  # noqa: PTH100 (it must drop `..` and keep links)
            if not self._is_own(Path(path)):
                return original(loader, wanted)
            self.loaded.append(path)
            if kind is SourceFileLoader:
                # Python trusts a compiled file whose source has the same size and second.
                return loader.source_to_code(loader.get_data(path), path)
            return original(loader, wanted)

        setattr(kind, method, watched)

    def _is_own(self, path: Path) -> bool:
        """A folder may also hold an interpreter, its libraries, and modules that those generate."""
        if path.is_relative_to(Path(os.__file__).parent):
            return False
        below = (path.relative_to(one) for one in self.folders if path.is_relative_to(one))
        return any(not any(map(FOREIGN_FOLDER.fullmatch, inner.parent.parts)) for inner in below)


class OpenSpielGame:
    def __init__(self, name: str, code_path: str) -> None:
        if code_path:
            # The game's file registers it. It is no module of the agent's, so it is not imported.
            module = sys.modules[GAME_MODULE] = ModuleType(GAME_MODULE)
            module.__file__ = code_path
            exec(compile(Path(code_path).read_bytes(), code_path, "exec"), vars(module))  # noqa: S102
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
    """`load`, `new_game` and `step` are the requests."""

    data = ""
    """The JSON of what the agent has returned beside its latest move, until it is sent."""

    def load(self, request: dict[str, Any]) -> None:
        self.request, self.limit = request, Limit(**request["limit"])
        self.files = {name: Path(path) for name, path in request["files"].items()}
        code = [*map(Path, request["imports"]), *filter(_is_importable, self.files.values())]
        given = {path.name.partition(".")[0]: path.absolute() for path in code}
        sys.meta_path.insert(0, GivenModules(given))
        workdir = Path(request["workdir"]).absolute()
        file = Path(workdir, request["file"])
        folders = [workdir] if request["module"] else [file.parent, workdir]
        sys.path[:0] = map(str, folders)
        self.modules = OwnModules([*folders, *given.values(), *map(Path, request["own_folders"])])
        name = request["game"]
        self.game: OpenSpielGame | ChessGame = (
            OpenSpielGame(name.removeprefix(OPEN_SPIEL), request.get("game_code", ""))
            if name.startswith(OPEN_SPIEL)
            else ChessGame(request["variant"])
        )
        self.function = _function(request["module"], str(file), request["function"])
        self._make()
        if self.unread:
            # Only an agent that has let go of its options is sure never to read them.
            gc.collect()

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
        self.chose = self.bots[player]
        if setup := self.setups[player]():
            setup.mover = player
        move = self.chose.step(self.game.copy())
        if isinstance(move, tuple) and len(move) == 2:
            move, data = move
            self.data = _as_json(data) if self.request["training"] else ""
        try:
            return self.game.text(move)
        except (TypeError, AttributeError):
            return "" if move is None else f"{move!r} (a {type(move).__name__})"

    def report(self) -> dict[str, Any]:
        return {
            "modules": list(self.modules.loaded),
            "unread": sorted(self.unread),
            "keeps_options": any(options() is not None for options in self.options),
        }

    def _make(self) -> None:
        self.bots: list[Any] = []
        self.setups: list[weakref.ref[Setup]] = []
        self.options: list[weakref.ref[Options]] = []
        self.unread = set(self.request["options"])
        for player in (0, 1):
            options = Options(self.request["options"], self.unread)
            self.options.append(weakref.ref(options))
            seed, training = self.request["seed"] ^ player, self.request["training"]
            setup = Setup(
                self.game.game, dict(self.files), options, seed, self.limit, training, player
            )
            bot = self.function(setup)
            if not callable(getattr(bot, "step", None)):
                name = self.request["function"]
                raise TypeError(f"{name} gave a {type(bot).__name__}, which has no step(state)")
            serves = 1 if setup.asked_for_player else 2
            self.bots += [bot] * serves
            self.setups += [weakref.ref(setup)] * serves
            if serves == 2:
                return

    def _distinct(self) -> list[Any]:
        return self.bots[:1] if self.bots[0] is self.bots[1] else self.bots[:2]


def _as_json(data: Any) -> str:
    """Encode what a step has returned beside its move. An array or a tensor becomes a list."""

    def plain(value: Any) -> Any:
        if not hasattr(value, "tolist"):
            raise TypeError(f"a {type(value).__name__} is no number, list, dictionary or array")
        return value.tolist()

    encode = json.JSONEncoder(default=plain, allow_nan=False, separators=(",", ":")).encode
    try:
        try:
            return encode(data)
        except TypeError:
            return encode(_with_plain_keys(data))
    except (TypeError, ValueError) as error:
        raise ValueError(f"the data that step returned cannot be stored as JSON: {error}") from None


def _with_plain_keys(data: Any) -> Any:
    """Return a copy whose dictionaries have Python's numbers as keys in place of numpy's."""
    if isinstance(data, (list, tuple)):
        return [_with_plain_keys(item) for item in data]
    if not isinstance(data, dict):
        return data
    keys = (key.item() if hasattr(key, "item") else key for key in data)
    return {key: _with_plain_keys(value) for key, value in zip(keys, data.values())}  # noqa: B905 (Python 3.9)


def _is_importable(path: Path) -> bool:
    return path.suffix in (".py", ".pyc", ".so") or path.is_dir()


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


def _describe(error: Exception) -> str:
    """Name the error. If it has passed through a game's own code, also name the line there."""
    place = ""
    for frame, line in traceback.walk_tb(error.__traceback__):
        if frame.f_globals.get("__name__") == GAME_MODULE:
            place = f" in line {line} of the game's code"
    return f"raised {type(error).__name__}{place}: {error}"


def main() -> None:
    # The agent gets an empty stdin and prints to stderr, even from C.
    requests = os.fdopen(os.dup(0), encoding="utf-8")
    answers = os.fdopen(os.dup(1), "w", encoding="utf-8", errors="replace")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    # Nothing is to be written beside the agent's code, or beside its stored copy.
    sys.dont_write_bytecode = True
    sys.path[:] = [path for path in sys.path if path != str(Path(__file__).resolve().parent)]
    faulthandler.enable()
    faulthandler.register(signal.SIGUSR1, all_threads=False)
    print(file=answers)
    host, reported = Host(), None
    for line in requests:
        command, _, request = line.strip().partition(" ")
        if command == "quit":
            return
        try:
            answer = f"done {getattr(host, command)(json.loads(request)) or ''}"
        except Exception as error:
            traceback.print_exc()
            print(*_describe(error)[:500].split(), file=answers, flush=True)
            sys.exit(1)
        if (report := host.report()) != reported:
            print("report", json.dumps(reported := report), file=answers)
        if host.data:
            print("data", host.data, file=answers)
            host.data = ""
        print(" ".join(answer[:500].split()), file=answers, flush=True)


if __name__ == "__main__":
    main()
