"""The interface that the referee needs from the rules of a game."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import ClassVar

from registry.conditions import Conditions
from registry.games.outcomes import WHITE
from runner.games.moves import Position, Reply
from runner.games.process.poller import ProcessPoller
from runner.job import GameText, Job, Outcome

OpeningCheck = Callable[[str], str | None]
"""A function that returns why a game cannot start from an opening, or None if it can."""


class Rules(ABC):
    """One game in progress. The constructor sets up the job's opening."""

    METRICS: ClassVar[tuple[str, ...]]
    """The columns of the game's metrics file, in order."""
    LOG_FILE: ClassVar[str] = "game.log"
    METRICS_FILE: ClassVar[str] = "metrics.csv"
    ALWAYS_WRITES_FILES: ClassVar[bool] = False
    """Whether the log and the metrics are written as files even without `--logs-dir`."""
    LOSES_ON_TOTAL_TIME: ClassVar[bool] = True
    """Whether a side that keeps overrunning its move time loses."""

    position: Position

    def __init__(self, job: Job, poller: ProcessPoller) -> None:
        self.job, self.poller = job, poller

    @abstractmethod
    def opening(self) -> object:
        """Return the opening in the form that training data uses. Call this before `apply`."""

    def action(self, turn: str) -> object:
        """Return `turn`, one of the position's turns, in the form that training data uses."""
        return turn

    def first_player(self) -> str:
        """Return the side from whose point of view training data gives the result."""
        return WHITE

    @abstractmethod
    def mover(self) -> str:
        """Return the side to move."""

    def metrics(self) -> dict[str, object]:
        """Return the values of the metrics columns that describe the current position."""
        return {}

    @abstractmethod
    def apply(self, reply: Reply) -> None:
        """Play the move of `reply`. If it is missing or illegal, raise EngineError instead."""

    @abstractmethod
    def outcome(self) -> Outcome | None:
        """Return how the game has ended, or None if it goes on."""

    @abstractmethod
    def record(self, outcome: Outcome) -> GameText:
        """Return the record of the game, which has ended with `outcome`."""

    def needs_dead_stones(self) -> bool:
        """Return whether play has stopped, so that `settle` must be called before `outcome`."""
        return False

    def settle(self, dead: Iterable[set[str]]) -> None:
        """End the game or resume play, given the points that each engine calls `dead`."""
        raise NotImplementedError

    def can_win(self, side: str) -> bool:
        """Return whether `side` could still win. If not, its opponent's loss on time is a draw."""
        return True

    def for_spectators(self) -> str:
        """Return the position as text for the site's live view. Another thread calls this."""
        return ""

    @classmethod
    def prepare(
        cls, game: str, conditions: Conditions, workdirs: Iterable[str], poller: ProcessPoller
    ) -> OpeningCheck:
        """Load what the rules need, and raise MissingError if this host lacks it.

        Return a function that checks an opening, for games whose book reader cannot do so itself.
        """
        return lambda _opening: None
