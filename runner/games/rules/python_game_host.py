"""The child process that runs a user's Python game, and answers one JSON request per line.

The game is its author's code, which may raise, hang or take the name of another game. So it gets
a process of its own. A request names a state by the actions that lead to it.
"""

import json
import os
import sys
from typing import Any

from registry.games import game_code


class Host:
    """The loaded game. Its public methods are the requests that the process answers."""

    def __init__(self, path: str) -> None:
        self.path = path

    def load(self, name: str) -> dict[str, Any]:
        import pyspiel  # noqa: PLC0415 (it is an extra)

        game_code.run(pyspiel, self.path)
        self.game = game = pyspiel.load_game(name)
        self.state, self.history = game.new_initial_state(), list[int]()
        return {
            "parameters": game.get_parameters(),
            "longest": game.max_game_length(),
            "chance_mode": game.get_type().chance_mode.name,
        }

    def view(self, history: list[int]) -> dict[str, Any]:
        """Return all that the referee needs about the state after `history`.

        `name` is the name of the last action in `history`.
        """
        name = ""
        if history:
            name = self._state_after(history[:-1]).action_to_string(history[-1])
        state = self._state_after(history)
        is_over = state.is_terminal()
        chances = state.chance_outcomes() if state.is_chance_node() else []
        return {
            "name": str(name),
            "player": int(state.current_player()),
            "legal": [] if is_over else list(map(int, state.legal_actions())),
            "chances": [(int(action), float(chance)) for action, chance in chances],
            "returns": list(map(float, state.returns())) if is_over else [],
        }

    def text(self, history: list[int]) -> dict[str, Any]:
        return {"text": str(self._state_after(history))}

    def _state_after(self, history: list[int]) -> Any:
        """Return the state after `history`, continuing from the previous state if possible."""
        if history[: len(self.history)] != self.history:
            self.state, self.history = self.game.new_initial_state(), []
        for action in history[len(self.history) :]:
            self.state.apply_action(action)
        self.history = history
        return self.state


def main(path: str) -> None:
    requests, answers, host = os.fdopen(os.dup(0)), game_code.answers(), Host(path)
    os.dup2(os.open(os.devnull, os.O_RDONLY), sys.stdin.fileno())
    for line in requests:
        call, arguments = json.loads(line)
        try:
            answer = getattr(host, call)(**arguments)
        except Exception as error:
            answer = {"failed": game_code.describe(error, path)}
        print(json.dumps(answer), file=answers)
