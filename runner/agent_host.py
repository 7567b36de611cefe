"""Runs one Python agent for the arena, as a script under the agent's own interpreter.

That interpreter may be old and may lack the arena, so this file imports nothing from the arena and
must run on Python 3.9.

Each request is a line such as `step {"moves": ["3"]}`, and its answer is a line such as `done 4`.
After an exception, the answer is `raised ValueError: ...`, and the process exits.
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
    """The search limit that an agent sees as `setup.limit`."""

    nodes: int | None
    depth: int | None
    movetime: int | None
    """The time for each move, in milliseconds."""
    tc: str | None
    time_left: float | None = None
    """The seconds on the agent's clock. The host sets this before each step."""


class Options(dict[str, str]):
    """An agent's options, as a dictionary that tracks which of them the agent has read.

    Reading an option removes its name from `unread`. Iterating over the options removes all names.
    """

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
    """The argument of an agent's function, which returns a bot: an object with `step(state)`."""

    game: Any
    files: dict[str, Path]
    options: dict[str, str]
    seed: int
    limit: Limit
    training: bool
    """Whether the game is self-play for training data, in which the agent may explore."""
    mover: int = 0
    asked_for_player: bool = False

    @property
    def player(self) -> int:
        """The number of the player, 0 or 1, that the bot plays.

        An agent's function that reads this is called once for each player. Otherwise one bot serves
        both players.
        """
        self.asked_for_player = True
        return self.mover


@dataclass
class GivenModules:
    """An import finder that prefers the agent's registered code to other modules of that name."""

    paths: dict[str, Path]

    def find_spec(self, name: str, _path: Any = None, _target: Any = None) -> ModuleSpec | None:
        path = self.paths.get(name)
        spec = PathFinder.find_spec(name, [str(path.parent)]) if path else None
        if spec and not spec.origin:
            # As in Python, a directory without `__init__.py` gives way to a real module.
            usual = PathFinder.find_spec(name)
            if name in sys.builtin_module_names or (usual and usual.origin):
                return None
            # Use a plain list, because Python would recompute a namespace package's locations from
            # `sys.path`.
            spec.submodule_search_locations = [str(path)]
        return spec


class OwnModules:
    """Records in `loaded` each module file that is loaded from one of the agent's `folders`.

    It patches the loader classes, so it also sees modules that are loaded without `import`.
    """

    def __init__(self, folders: list[Path]) -> None:
        self.folders = folders
        self.loaded: list[str] = []
        self._watch(SourceFileLoader, "get_code")
        self._watch(SourcelessFileLoader, "get_code")
        self._watch(ExtensionFileLoader, "create_module")

    def _watch(self, kind: type, method: str) -> None:
        """Patch `method` of the loader class `kind`, so that it records the agent's own files."""
        original = getattr(kind, method)

        def watched(loader: Any, wanted: Any) -> Any:
            path = os.path.abspath(loader.path)  # noqa: PTH100 (it must drop `..` and keep links)
            if not self._is_own(Path(path)):
                return original(loader, wanted)
            self.loaded.append(path)
            if kind is SourceFileLoader:
                # Compile the source and ignore any .pyc file. Python would trust a stale one if the
                # source has the same size and was modified in the same second.
                return loader.source_to_code(loader.get_data(path), path)
            return original(loader, wanted)

        setattr(kind, method, watched)

    def _is_own(self, path: Path) -> bool:
        """Return whether `path` is the agent's own code.

        The agent's folders may also hold an interpreter, its libraries, and modules that those
        libraries generate. These do not count.
        """
        if path.is_relative_to(Path(os.__file__).parent):
            return False
        below = (path.relative_to(folder) for folder in self.folders if path.is_relative_to(folder))
        return any(not any(map(FOREIGN_FOLDER.fullmatch, inner.parent.parts)) for inner in below)


class OpenSpielGame:
    """The current state of an OpenSpiel game. `ChessGame` has the same methods."""

    def __init__(self, name: str, code_path: str) -> None:
        if code_path:
            # Running the game's file registers the game with OpenSpiel. The file is not imported,
            # because it would then be recorded as one of the agent's modules.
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
        """Play `move`, after announcing it to each of `listeners` that has `inform_action`."""
        for bot in listeners:
            if hasattr(bot, "inform_action"):
                bot.inform_action(self.copy(), self.player(), int(move))
        self.state.apply_action(int(move))

    def text(self, move: Any) -> str:
        return str(operator.index(move))


class ChessGame:
    """The current state of a chess game, as a board of python-chess."""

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
    """The loaded agent and its game. `load`, `new_game` and `step` handle the arena's requests."""

    data = ""
    """The JSON of the data that the agent returned with its latest move, until it is sent."""

    def load(self, request: dict[str, Any]) -> None:
        """Import the agent's code, load the game, and create the bots."""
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
        self.function = _load_function(request["module"], str(file), request["function"])
        self._make_bots()
        if self.unread:
            # Collect garbage, so that `report` can see whether the agent has dropped its options.
            # Only then is it certain that the agent will never read them.
            gc.collect()

    def new_game(self, request: dict[str, Any]) -> None:
        """Restart the bots. If the request changes any options, create the bots anew first."""
        if request["options"]:
            self.request["options"].update(request["options"])
            self.request["seed"] = request["seed"]
            self._make_bots()
        self.begun, self.last_mover = False, None
        for bot in self._distinct_bots():
            if hasattr(bot, "restart"):
                bot.restart()

    def step(self, request: dict[str, Any]) -> str:
        """Play the request's new moves, and return the move that the agent chooses, as text.

        If the agent returns something other than a move, the text describes it, and the referee
        rejects that as illegal.
        """
        if not self.begun:
            self.game.begin(request["start"])
            self.begun = True
        for move in request["moves"]:
            self.game.play(
                move, [bot for bot in self._distinct_bots() if bot is not self.last_mover]
            )
            self.last_mover = None
        self.limit.time_left = request.get("time_left")
        player = self.game.player()
        self.last_mover = self.bots[player]
        if setup := self.setups[player]():
            setup.mover = player
        move = self.last_mover.step(self.game.copy())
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

    def _make_bots(self) -> None:
        """Call the agent's function to create a bot for each player, or one bot for both.

        The host keeps only weak references to the setups and the options, so that it can tell
        whether the agent still holds them.
        """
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
            player_count = 1 if setup.asked_for_player else 2
            self.bots += [bot] * player_count
            self.setups += [weakref.ref(setup)] * player_count
            if player_count == 2:
                return

    def _distinct_bots(self) -> list[Any]:
        return self.bots[:1] if self.bots[0] is self.bots[1] else self.bots[:2]


def _as_json(data: Any) -> str:
    """Encode what a step has returned beside its move. An array or a tensor becomes a list.

    Raise ValueError if JSON cannot hold the data, as for NaN.
    """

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


def _load_function(module_name: str, file: str, name: str) -> Callable[[Setup], Any]:
    """Return the function `name` from the module `module_name`, or from `file` if that is ""."""
    if module_name:
        module = importlib.import_module(module_name)
    else:
        # The module gets its file's name unless that is taken, so that pickle finds its classes.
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
    """Return a `raised ...` line for `error`, with its line number in the game's code, if any."""
    place = ""
    for frame, line in traceback.walk_tb(error.__traceback__):
        if frame.f_globals.get("__name__") == GAME_MODULE:
            place = f" in line {line} of the game's code"
    return f"raised {type(error).__name__}{place}: {error}"


def main() -> None:
    # The protocol keeps private copies of stdin and stdout. The agent gets an empty stdin, and all
    # that it prints goes to stderr, even from C code.
    requests = os.fdopen(os.dup(0), encoding="utf-8")
    answers = os.fdopen(os.dup(1), "w", encoding="utf-8", errors="replace")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    # No `__pycache__` may appear beside the agent's code or its stored copy.
    sys.dont_write_bytecode = True
    sys.path[:] = [path for path in sys.path if path != str(Path(__file__).resolve().parent)]
    faulthandler.enable()
    faulthandler.register(signal.SIGUSR1, all_threads=False)
    # End any unfinished line that the interpreter has printed while starting.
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
