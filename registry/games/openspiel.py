"""Check that the arena can referee an OpenSpiel game.

The check runs in a child process, since a wrong parameter can crash the library, and since a game
may have code of its own. That process runs `main`.
"""

import difflib
import importlib.util
import json
import os
import random
import resource
import subprocess
import sys
from typing import Any

from registry import games
from registry.errors import InvalidError, UnavailableError
from registry.games import MAX_NAME, OPEN_SPIEL, Examined, game_code
from registry.inputs.text import one_line, require_line, some
from registry.programs import commandline

INSTALL = "OpenSpiel is not installed (pip install open-spiel)"
SECONDS = 20
"""The time limit of the child process."""
MEMORY = 4 * 1024**3
TRIED_ACTIONS = 300
"""The trial game stops after this many actions."""


def examine(name: str, code_path: str) -> Examined:
    """Try the game `name` in a child process, and return its canonical name and most turns.

    `code_path` is the game's own Python file, or empty. Raise InvalidError if the arena cannot play
    the game, and UnavailableError if OpenSpiel is not installed.
    """
    plain, code = games.without_code(name), games.code_of(name)
    text = "".join(require_line(plain, "The game", MAX_NAME).partition(":")[2].split())
    if "file" in text.partition("(")[2].lower():
        raise InvalidError(f"The arena cannot play {plain}: it names a file, which may change.")
    if not importlib.util.find_spec("pyspiel"):
        raise UnavailableError(f"{INSTALL}.")
    try:
        done = subprocess.run(
            game_code.command(__name__, text, code_path),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=commandline.public_environment(),
            timeout=SECONDS,
            check=True,
        )
        found = json.loads(done.stdout)
    except (subprocess.SubprocessError, ValueError) as error:
        if not code:
            raise InvalidError(f"OpenSpiel breaks down on {text}. Check its parameters.") from None
        hangs = isinstance(error, subprocess.TimeoutExpired)
        what = f"takes over {SECONDS} s to load and play a game" if hangs else "crashes Python"
        found = {"problem": f"its code {what}"}
    if "problem" in found:
        raise InvalidError(f"The arena cannot play {plain}: {found['problem']}.")
    canonical = f"{OPEN_SPIEL}:{found['name'].removesuffix('()')}"
    require_line(canonical, "The game", MAX_NAME - len(games.with_code("", code)))
    return Examined(games.with_code(canonical, code), found["longest"])


def obstacle(kind: Any) -> str:
    """Return why a game of the `pyspiel.GameType` `kind` cannot be refereed, or "" if it can."""
    if kind.dynamics != kind.Dynamics.SEQUENTIAL:
        return "its players do not move in turns"
    if not kind.min_num_players <= 2 <= kind.max_num_players:
        return "it is not for two players"
    if kind.information != kind.Information.PERFECT_INFORMATION:
        return "it has hidden information, which a state would give away"
    if kind.utility != kind.Utility.ZERO_SUM:
        return "it is not zero-sum"
    if kind.chance_mode == kind.ChanceMode.SAMPLED_STOCHASTIC:
        return "it throws its own dice, so its games cannot be replayed"
    return ""


def _describe(text: str, code_path: str) -> dict[str, object]:
    """Load and try the game `text`. Return its `name` and `longest` length, or else a `problem`."""
    import pyspiel  # noqa: PLC0415 (it is an extra)

    short_name = text.partition("(")[0]
    if not code_path and short_name not in pyspiel.registered_names():
        playable = [kind.short_name for kind in pyspiel.registered_games() if not obstacle(kind)]
        likely = difflib.get_close_matches(short_name.lower(), playable) or playable
        return {"problem": f"OpenSpiel has no such game. It has {', '.join(likely)}"}
    try:
        if code_path and short_name not in (names := game_code.run(pyspiel, code_path)):
            made = some(names) or "no game with `pyspiel.register_game`"
            return {"problem": f"its code registers {made}, and it must register {short_name}"}
        game = _load(pyspiel, text)
        if problem := obstacle(game.get_type()) or _problem_in_play(game):
            return {"problem": problem}
    except (Exception, SystemExit) as error:
        if not code_path or isinstance(error, pyspiel.SpielError):
            return {"problem": f"OpenSpiel says: {one_line(str(error), 400).rstrip('.')}"}
        hint = ". It can import only installed packages" if isinstance(error, ImportError) else ""
        return {"problem": f"its code {game_code.describe(error, code_path)}{hint}"}
    return {"name": str(game), "longest": game.max_game_length()}


def _problem_in_play(game: Any) -> str:
    """Play a random game, and return what is wrong with `game`, or "" if nothing is.

    The actions are applied to two states, which must agree, because the referee and an agent each
    keep a state of their own.
    """
    if game.num_players() != 2:
        return f"it is for {game.num_players()} players, not two"
    state, twin, rng = game.new_initial_state(), game.new_initial_state(), random.Random(0)
    if state.is_terminal():
        return "it is over before its first move"
    while not state.is_terminal() and state.move_number() < TRIED_ACTIONS:
        if not (actions := state.legal_actions()):
            return f"it has no legal action after {state.history()}, and is not over"
        if actions != twin.legal_actions():
            break
        state.action_to_string(action := rng.choice(actions))
        state.apply_action(action)
        twin = twin.child(action)
    ends = [
        position.returns() if position.is_terminal() else position.legal_actions()
        for position in (state, twin)
    ]
    if ends[0] != ends[1]:
        return "the same actions lead to different states. Chance must come from chance nodes"
    return ""


def _load(pyspiel: Any, text: str) -> Any:
    """Load the game `text`, reading `komi=7` as `komi=7.0`, since OpenSpiel insists on a float."""
    given = pyspiel.game_parameters_from_string(text)
    [kind] = (known for known in pyspiel.registered_games() if known.short_name == given["name"])
    for name, default in kind.parameter_specification.items():
        if isinstance(default, float) and type(given.get(name)) is int:
            given[name] = float(given[name])
    return pyspiel.load_game(given.pop("name"), given)


def main(text: str, code_path: str) -> None:
    """Check the game `text`, print the result as JSON and exit. The child process runs this."""
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
    answers = game_code.answers()
    print(json.dumps(_describe(text, code_path)), file=answers)
    # A game's threads, or its classes in OpenSpiel's registry, must not hold up the exit.
    os._exit(0)
