"""What a game must offer to be refereed here."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import ClassVar

from registry.conditions import Conditions
from registry.games.outcomes import WHITE
from runner.games.moves import Position, Reply
from runner.games.process.poller import ProcessPoller
from runner.job import GameText, Job, Outcome

OpeningCheck = Callable[[str], str | None]
"""Why a game cannot start from an opening, if it cannot."""


class Rules(ABC):
    """One game in progress. Making it sets up the job's opening."""

    METRICS: ClassVar[tuple[str, ...]]
    """The columns of its metrics file, in order."""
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
        """Return where play begins, as training data names it. Call it before the first reply."""

    def action(self, turn: str) -> object:
        """Return one of the position's turns as training data names it."""
        return turn

    def first_player(self) -> str:
        """Return the side whose result training data gives."""
        return WHITE

    @abstractmethod
    def mover(self) -> str:
        """The side to move."""

    def metrics(self) -> dict[str, object]:
        """Return the columns that describe the position."""
        return {}

    @abstractmethod
    def apply(self, reply: Reply) -> None:
        """Play a reply. Raises EngineError, and changes nothing, if it is not legal."""

    @abstractmethod
    def outcome(self) -> Outcome | None:
        """How the game ended; None while it goes on."""

    @abstractmethod
    def record(self, outcome: Outcome) -> GameText: ...

    def needs_dead_stones(self) -> bool:
        """Whether play has stopped, and `settle` must be called before `outcome`."""
        return False

    def settle(self, dead: Iterable[set[str]]) -> None:
        """Take the points that each engine calls dead. The game then ends, or play goes on."""
        raise NotImplementedError

    def can_win(self, side: str) -> bool:
        """False turns the opponent's loss on time into a draw."""
        return True

    def for_spectators(self) -> str:
        """The position as the site draws it. It is called from another thread."""
        return ""

    @classmethod
    def prepare(
        cls, game: str, conditions: Conditions, workdirs: Iterable[str], poller: ProcessPoller
    ) -> OpeningCheck:
        """Load what the rules need, and raise MissingError if this host lacks it.

        Return a check for the openings whose legality the game's book reader cannot tell.
        """
        return lambda _opening: None
