"""An example of a user's own game: take one to three stones, and win by taking the last stone.

arena pool create nim --game "openspiel:my_nim(stones=30)" --game-code nim.py
"""

from typing import Any

import pyspiel

MOST_TAKEN = 3
KIND = pyspiel.GameType(
    short_name="my_nim",
    long_name="Nim with one pile",
    dynamics=pyspiel.GameType.Dynamics.SEQUENTIAL,
    chance_mode=pyspiel.GameType.ChanceMode.DETERMINISTIC,
    information=pyspiel.GameType.Information.PERFECT_INFORMATION,
    utility=pyspiel.GameType.Utility.ZERO_SUM,
    reward_model=pyspiel.GameType.RewardModel.TERMINAL,
    max_num_players=2,
    min_num_players=2,
    provides_information_state_string=False,
    provides_information_state_tensor=False,
    provides_observation_string=False,
    provides_observation_tensor=False,
    parameter_specification={"stones": 21},
)


class Game(pyspiel.Game):  # type: ignore[misc]
    def __init__(self, parameters: dict[str, Any]) -> None:
        self.stones = parameters.get("stones", 21)
        info = pyspiel.GameInfo(
            num_distinct_actions=MOST_TAKEN,
            max_chance_outcomes=0,
            num_players=2,
            min_utility=-1.0,
            max_utility=1.0,
            utility_sum=0.0,
            max_game_length=self.stones,
        )
        super().__init__(KIND, info, parameters)

    def new_initial_state(self) -> "State":
        return State(self)


class State(pyspiel.State):  # type: ignore[misc]
    def __init__(self, game: Game) -> None:
        super().__init__(game)
        self.stones, self.mover = game.stones, 0

    def current_player(self) -> Any:
        return pyspiel.PlayerId.TERMINAL if self.is_terminal() else self.mover

    def _legal_actions(self, _player: int) -> list[int]:
        return list(range(min(MOST_TAKEN, self.stones)))

    def _apply_action(self, action: int) -> None:
        self.stones -= action + 1
        self.mover = 1 - self.mover

    def _action_to_string(self, _player: int, action: int) -> str:
        return f"take {action + 1}"

    def is_terminal(self) -> bool:
        return bool(self.stones == 0)

    def returns(self) -> list[float]:
        if not self.is_terminal():
            return [0.0, 0.0]
        return [1.0, -1.0] if self.mover == 1 else [-1.0, 1.0]

    def __str__(self) -> str:
        return f"{'o' * self.stones} ({self.stones})"


pyspiel.register_game(KIND, Game)
