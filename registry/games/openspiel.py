"""Whether OpenSpiel has a game that the arena can referee.

It is asked in a process of its own, since a wrong parameter can crash the library. That process
runs this file.
"""

import difflib
import importlib.util
import json
import random
import resource
import subprocess
import sys
from typing import Any

from registry.errors import InvalidError, UnavailableError
from registry.games import MAX_NAME, OPEN_SPIEL, Examined
from registry.inputs.text import one_line, require_line

INSTALL = "OpenSpiel is not installed (pip install open-spiel)"
SECONDS = 20
MEMORY = 4 * 1024**3
TRIED_ACTIONS = 300


def examine(name: str) -> Examined:
    text = "".join(require_line(name, "The game", MAX_NAME).partition(":")[2].split())
    if "file" in text.partition("(")[2].lower():
        raise InvalidError(f"The arena cannot play {name}: it names a file, which may change.")
    if not importlib.util.find_spec("pyspiel"):
        raise UnavailableError(f"{INSTALL}.")
    try:
        done = subprocess.run(
            [sys.executable, "-P", "-m", __name__, text],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env={"PYTHONPATH": ":".join(sys.path)},
            timeout=SECONDS,
            check=True,
        )
    except subprocess.SubprocessError:
        raise InvalidError(f"OpenSpiel breaks down on {text}. Check its parameters.") from None
    found = json.loads(done.stdout.splitlines()[-1])
    if "problem" in found:
        raise InvalidError(f"The arena cannot play {name}: {found['problem']}.")
    canonical = f"{OPEN_SPIEL}:{found['name'].removesuffix('()')}"
    return Examined(require_line(canonical, "The game", MAX_NAME), found["longest"])


def obstacle(kind: Any) -> str:
    """Why a game of this `pyspiel.GameType` cannot be refereed; empty if it can."""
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


def _describe(text: str) -> dict[str, object]:
    import pyspiel  # noqa: PLC0415 (it is an extra)

    short_name = text.partition("(")[0]
    if short_name not in pyspiel.registered_names():
        playable = [one.short_name for one in pyspiel.registered_games() if not obstacle(one)]
        likely = difflib.get_close_matches(short_name.lower(), playable) or playable
        return {"problem": f"OpenSpiel has no such game. It has {', '.join(likely)}"}
    try:
        game = _load(pyspiel, text)
        if problem := obstacle(game.get_type()):
            return {"problem": problem}
        if game.num_players() != 2:
            return {"problem": f"it is for {game.num_players()} players, not two"}
        state, lot = game.new_initial_state(), random.Random(0)
        if state.is_terminal():
            return {"problem": "it is over before its first move"}
        while not state.is_terminal() and state.move_number() < TRIED_ACTIONS:
            state.apply_action(lot.choice(state.legal_actions()))
    except Exception as error:
        return {"problem": f"OpenSpiel says: {one_line(str(error), 400).rstrip('.')}"}
    return {"name": str(game), "longest": game.max_game_length()}


def _load(pyspiel: Any, text: str) -> Any:
    """Load a game, taking `komi=7` as `komi=7.0`. OpenSpiel refuses an integer for a float."""
    given = pyspiel.game_parameters_from_string(text)
    [kind] = (one for one in pyspiel.registered_games() if one.short_name == given["name"])
    for name, default in kind.parameter_specification.items():
        if isinstance(default, float) and type(given.get(name)) is int:
            given[name] = float(given[name])
    return pyspiel.load_game(given.pop("name"), given)


if __name__ == "__main__":
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
    print(json.dumps(_describe(sys.argv[1])))
