"""What a game must offer to be refereed here."""

from abc import ABC, abstractmethod
from typing import ClassVar, Generic, TypeVar

from .client import Client, Reply
from .table import Table
from .values import FileNames, Outcome, Record, Setup

ClientType = TypeVar("ClientType", bound=Client)


class Game(ABC, Generic[ClientType]):
    """One game in progress. Making it sets up the start position."""

    CLIENT: ClassVar[type[Client]]
    METRICS: ClassVar[tuple[str, ...]]
    """The columns of its metrics file, in order."""
    FILES: ClassVar[FileNames] = FileNames()
    LOSES_ON_TOTAL_TIME: ClassVar[bool] = True
    """Whether a side that keeps overrunning its move time loses."""

    def __init__(self, setup: Setup, table: Table) -> None:
        self.setup, self.table = setup, table

    @abstractmethod
    def mover(self) -> str:
        """The side to move."""

    @abstractmethod
    def ask(self, engine: ClientType, reply: Reply) -> None:
        """Fill in the mover's reply. Raises EngineError if there is none."""

    @abstractmethod
    def apply(self, reply: Reply) -> None:
        """Play a reply. Raises EngineError, and changes nothing, if it is not legal."""

    @abstractmethod
    def outcome(self) -> Outcome | None:
        """How the game ended; None while it goes on."""

    @abstractmethod
    def record(self, outcome: Outcome) -> Record: ...

    def can_win(self, side: str) -> bool:  # noqa: ARG002
        """False turns the opponent's loss on time into a draw."""
        return True

    def position(self) -> str:
        """For spectators. It is called from another thread."""
        return ""
