"""The rules of OpenSpiel's games, in which a turn is the number of an action."""

import random
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache, partial, reduce
from typing import Any

from registry import games
from registry.conditions import Conditions
from registry.errors import UnavailableError
from registry.games.openspiel import INSTALL
from registry.games.outcomes import BLACK, DRAW, WHITE, Termination
from runner.games.errors import EngineError, MissingError, RefereeError
from runner.games.moves import USUAL_START, Position, Reply
from runner.games.process.poller import ProcessPoller
from runner.games.process.transcript import shorten
from runner.job import GameText, Job, Outcome, RandomOpening

from . import python_game, random_opening, record_text
from .base import OpeningCheck, Rules

MAX_OPENING = 40
"""The most plies that a random opening has, unless a fixed number is asked for."""
_DEFAULT_CONDITIONS = Conditions()


def load(name: str, poller: ProcessPoller | None, conditions: Conditions) -> Any:
    """Return the `pyspiel.Game` called `name`. Raise MissingError if this host cannot load it.

    A game with its own code runs in a child process of `poller`, and the result is then a proxy.
    """
    if not games.code_of(name):
        return _built_in(name)
    assert poller
    return python_game.load(name, poller, conditions)


@cache
def _built_in(name: str) -> Any:
    try:
        import pyspiel  # noqa: PLC0415 (it is an extra)
    except ImportError:
        raise MissingError(INSTALL) from None
    try:
        return pyspiel.load_game(name.partition(":")[2])
    except pyspiel.SpielError:
        raise MissingError(f"this host's version of OpenSpiel lacks {name}") from None


def replay(
    name: str,
    actions: Iterable[str],
    poller: ProcessPoller | None = None,
    conditions: Conditions = _DEFAULT_CONDITIONS,
) -> Iterator[tuple[Any, str]]:
    """Yield the state at the start and after each of `actions`, with the last action's name.

    The same state object is yielded each time, changed in place. Raise ValueError at an illegal
    action.
    """
    state = load(name, poller, conditions).new_initial_state()
    yield state, ""
    for text in actions:
        if (action := _legal_action(state, text)) is None:
            raise ValueError(f"{shorten(text, 40)} is not the number of a legal action here.")
        named = state.action_to_string(action)
        state.apply_action(action)
        yield state, named


class OpenSpielRules(Rules):
    """A game of OpenSpiel. The arena's White is the player who makes the first decision."""

    METRICS = (
        "game",
        "action",
        "color",
        "engine_name",
        "engine_command",
        "requested_movetime_ms",
        "wall_time_seconds",
        "status",
    )

    def __init__(self, job: Job, poller: ProcessPoller) -> None:
        super().__init__(job, poller)
        game = load(job.game, poller, job.conditions)
        self._state = game.new_initial_state()
        self._dice = random.Random(job.seed)
        self._white: int | None = None
        """OpenSpiel's number for the arena's White, or None before the first decision."""
        self._actions: list[str] = []
        self._names: list[str] = []
        self._words: list[str] = []
        self.position = Position(USUAL_START, self._actions, self._names, game.get_parameters())
        with _as_referee_errors():
            for action in job.opening.split():
                self._push(int(action), "book")
            if drawing := random_opening.wanted(job):
                for drawn in _random_opening(self._state, drawing, job.seed):
                    self._push(drawn, "book")
            self._throw_dice()

    @classmethod
    def prepare(
        cls, game: str, conditions: Conditions, _workdirs: Iterable[str], poller: ProcessPoller
    ) -> OpeningCheck:
        load(game, poller, conditions)
        return partial(_opening_problem, game, poller, conditions)

    def opening(self) -> list[int]:
        return list(map(int, self._actions))

    def action(self, turn: str) -> int:
        return int(turn)

    def first_player(self) -> str:
        """Return White, or the side of OpenSpiel's player 0 if the game begins with chance."""
        begins_by_chance = self._white and self._state.full_history()[0].player < 0
        return BLACK if begins_by_chance else WHITE

    def mover(self) -> str:
        return WHITE if self._white in (None, self._state.current_player()) else BLACK

    def apply(self, reply: Reply) -> None:
        if not reply.moves:
            raise EngineError(Termination.NO_MOVE, "gave no action, though it has one")
        state, [text] = self._state, reply.moves
        with _as_referee_errors():
            action = (
                _named_action(state, text) if reply.may_be_named else _legal_action(state, text)
            )
            if action is None:
                problem = f"played the illegal action {shorten(text, 80)}"
                raise EngineError(Termination.ILLEGAL_MOVE, problem)
            self._push(action, f"{reply.seconds:.3f}s")
            self._throw_dice()

    def outcome(self) -> Outcome | None:
        if not self._state.is_terminal():
            return None
        if not (gain := self._state.returns()[self._white or 0]):
            return self._ending(DRAW, "Draw by the rules.")
        # The reason names no colour, because in Go the arena's White has the black stones.
        winner, place = (WHITE, "first") if gain > 0 else (BLACK, "second")
        return self._ending(winner, f"The {place} player wins.")

    def for_spectators(self) -> str:
        return " ".join(self._actions)

    def record(self, outcome: Outcome) -> GameText:
        return GameText(record_text.write(self.job, {"Game": self.job.game}, self._words, outcome))

    def _is_at_maximum_length(self) -> bool:
        decisions = sum(step.player >= 0 for step in self._state.full_history())
        return bool(decisions >= self._state.get_game().max_game_length())

    def _ending(self, result: str, reason: str) -> Outcome:
        """Return the outcome, adding to `reason` if the game has reached its maximum length.

        OpenSpiel does not report whether it cut a game off, only how long a game may be.
        """
        if self._is_at_maximum_length():
            longest = self._state.get_game().max_game_length()
            reason += f" The game reached OpenSpiel's maximum length of {longest} moves."
        return Outcome(result, Termination.GAME_OVER, reason)

    def _throw_dice(self) -> None:
        """Play random chance actions until a player is to move or the game is over."""
        while self._state.is_chance_node():
            self._push(_throw(self._state, self._dice), "chance")

    def _push(self, action: int, remark: str) -> None:
        """Play `action`, and add it to the record with its name and `remark` as a comment."""
        state = self._state
        if self._white is None and not state.is_chance_node():
            self._white = state.current_player()
        name = " ".join(state.action_to_string(action).split())
        state.apply_action(action)
        self._actions.append(str(action))
        self._names.append(name)
        self._words.append(f"{action} {record_text.as_comment(f'{name}, {remark}')}")


@contextmanager
def _as_referee_errors() -> Iterator[None]:
    """Turn the RuntimeError that OpenSpiel raises on a failure into RefereeError."""
    try:
        yield
    except RuntimeError as error:
        raise RefereeError(f"OpenSpiel failed: {shorten(str(error))}") from None


def _opening_problem(
    game: str, poller: ProcessPoller, conditions: Conditions, opening: str
) -> str | None:
    """Return why a game cannot start from the actions in `opening`, or None if it can."""
    from registry.formats.openings import FINISHED  # noqa: PLC0415 (chess is slow to import)

    try:
        *_, (state, _) = replay(game, opening.split(), poller, conditions)
    except ValueError as error:
        return str(error)
    except RefereeError as error:
        raise UnavailableError(str(error)) from None
    return FINISHED if state.is_terminal() else None


def _legal_action(state: Any, text: str) -> int | None:
    """Return the legal action whose number is `text`, or None."""
    is_number = text.isascii() and text.isdecimal() and len(text) < 20
    return int(text) if is_number and int(text) in state.legal_actions() else None


def _named_action(state: Any, text: str) -> int | None:
    """Return the legal action whose name is `text`, ignoring case, or None."""
    named = {state.action_to_string(action).lower(): action for action in state.legal_actions()}
    return named.get(text.lower())


def _throw(state: Any, dice: random.Random) -> int:
    """Return an outcome of a chance node, drawn with its probability."""
    actions, chances = zip(*state.chance_outcomes(), strict=True)
    return int(dice.choices(actions, chances)[0])


def _random_opening(start: Any, drawing: RandomOpening, seed: int) -> list[int]:
    """Return the actions of a random opening. Chance actions among them do not count as plies.

    Unless `drawing` fixes the number of plies, a game with chance gets no opening, because its
    games differ anyway, and an opening takes at most a third of the game's maximum length.
    """
    game = start.get_game()
    kind = game.get_type()
    if kind.chance_mode != kind.ChanceMode.DETERMINISTIC and not drawing.plies:
        return []

    def after_chance(state: Any) -> Any:
        # Each throw is seeded with the history, so replaying the moves repeats the throws.
        while state.is_chance_node():
            state = state.child(_throw(state, random.Random(f"{seed} {state.history()}")))
        return state

    def after(state: Any, action: int) -> Any:
        return after_chance(state.child(action))

    first, longest = after_chance(start), min(game.max_game_length() // 3, MAX_OPENING)
    moves = random_opening.draw(drawing, seed, first, lambda s: s.legal_actions(), after, longest)
    return list(reduce(after, moves, first).history()[len(start.history()) :])
