"""Proxies for the `pyspiel.Game` and `pyspiel.State` of a game that a user wrote in Python.

The user's code runs in `python_game_host.py`, whose process serves one game after another.
"""

from copy import copy
from enum import Enum
from types import SimpleNamespace
from typing import Any, NamedTuple, Self

from registry import games
from registry.conditions import Conditions
from registry.games import game_code
from runner.games import game_file
from runner.games.errors import MissingError, RefereeError
from runner.games.process.channel import Channel
from runner.games.process.poller import LongLived, ProcessPoller

from . import python_game_host
from .rules_process import MAX_ANSWER, RulesProcess

MAX_RESIDENTS = 4
"""The number of different games whose rules processes a poller keeps running."""
ChanceMode = Enum("ChanceMode", ["DETERMINISTIC", "EXPLICIT_STOCHASTIC"])


class Step(NamedTuple):
    player: int
    action: int


def load(name: str, poller: ProcessPoller, conditions: Conditions) -> "Game":
    """Return the game `name`, reusing its process if `poller` has one running.

    Beyond `MAX_RESIDENTS` games, the process of the one that was loaded longest ago is killed.
    Raise MissingError if the game's code cannot be fetched or does not load.
    """
    game = poller.residents.pop(name, None)
    if not (isinstance(game, Game) and game.is_healthy()):
        game = Game(name, poller, conditions.start_deadline)
    game.rules.deadline, poller.residents[name] = conditions.move_deadline, game
    for oldest in list(poller.residents)[:-MAX_RESIDENTS]:
        poller.kill(poller.residents.pop(oldest).process)
    return game


class Game(LongLived):
    """A proxy for `pyspiel.Game`, which owns the process that runs the game's code."""

    def __init__(self, name: str, poller: ProcessPoller, seconds: float) -> None:
        path = game_file.path_of(name, poller)
        argv = game_code.command(python_game_host.__name__, path)
        self.process = poller.spawn(argv, max_line=MAX_ANSWER)
        self.rules = RulesProcess(
            Channel(poller, self.process, "rules"), "The game's code", seconds
        )
        try:
            self._properties = self.ask("load", name=games.without_code(name).partition(":")[2])
        except RefereeError as error:
            cause = str(error).partition(": it ")[2].removesuffix(".")
            raise MissingError(f"the game's code does not load on this host: it {cause}") from None

    def is_healthy(self) -> bool:
        return self.process.exit_code() is None

    def ask(self, call: str, /, **arguments: Any) -> dict[str, Any]:
        """Call the method `call` of the host process, and return its answer.

        Raise RefereeError if the game's code raises, crashes or hangs. Any failure kills the
        process, so that a late answer is not taken for that of the next call.
        """
        try:
            return self.rules.call(call, **arguments)
        except BaseException:
            self.rules.channel.poller.kill(self.process)
            raise

    def new_initial_state(self) -> "State":
        return State(self)

    def get_parameters(self) -> dict[str, Any]:
        return dict(self._properties["parameters"])

    def max_game_length(self) -> int:
        return int(self._properties["longest"])

    def get_type(self) -> SimpleNamespace:
        mode = ChanceMode[self._properties["chance_mode"]]
        return SimpleNamespace(chance_mode=mode, ChanceMode=ChanceMode)


class State:
    """A proxy for `pyspiel.State`.

    Each action costs one request. Its answer, the view, has all that the referee needs to know
    about the next state.
    """

    def __init__(self, game: Game) -> None:
        self._game, self._steps = game, list[Step]()
        self._view = game.ask("view", history=[])
        self._next: dict[int, dict[str, Any]] = {}

    def __str__(self) -> str:
        return str(self._game.ask("text", history=self.history())["text"])

    def get_game(self) -> Game:
        return self._game

    def history(self) -> list[int]:
        return [step.action for step in self._steps]

    def full_history(self) -> list[Step]:
        return self._steps

    def current_player(self) -> int:
        return int(self._view["player"])

    def legal_actions(self) -> list[int]:
        return list(self._view["legal"])

    def is_chance_node(self) -> bool:
        return bool(self._view["chances"])

    def chance_outcomes(self) -> list[Any]:
        return list(self._view["chances"])

    def is_terminal(self) -> bool:
        return bool(self._view["returns"])

    def returns(self) -> list[float]:
        return list(self._view["returns"])

    def action_to_string(self, action: int) -> str:
        return str(self._view_after(action)["name"])

    def apply_action(self, action: int) -> None:
        step = Step(self.current_player(), action)
        self._view, self._next = self._view_after(action), {}
        self._steps = [*self._steps, step]

    def child(self, action: int) -> Self:
        child = copy(self)
        child.apply_action(action)
        return child

    def _view_after(self, action: int) -> dict[str, Any]:
        if action not in self._next:
            self._next[action] = self._game.ask("view", history=[*self.history(), action])
        return self._next[action]
