"""The values that rules and protocols exchange: a `Position` to search and an engine's `Reply`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

USUAL_START = "startpos"


class Position(NamedTuple):
    """A starting position and the turns played from there, in the game's own notation.

    If a turn consists of several moves, they are separated by spaces.
    """

    start: str
    turns: Sequence[str]
    names: Sequence[str] = ()
    """The same turns as people write them: `Nf3` for `g1f3`, `B d4` for `30`.

    In Go, `names` also has the passes after which play resumed, which `turns` leaves out.
    """
    settings: Mapping[str, Any] = {}
    """The game's parameters, such as the size of a Go board."""
    current: Callable[[], str] = str
    """Return the FEN of the position after all the turns. Only chess provides this function."""


class Score(NamedTuple):
    """An engine's score from the mover's point of view: centipawns, or moves to mate if `mate`."""

    value: int
    mate: bool = False

    def __str__(self) -> str:
        if not self.mate:
            return str(self.value)
        return f"M{self.value}" if self.value > 0 else f"-M{-self.value}"


@dataclass
class Reply:
    """An engine's answer to one request for a move.

    The protocol fills it in as the output arrives, so the time and the metrics survive a failure.
    """

    moves: list[str] = field(default_factory=list)
    may_be_named: bool = False
    """Whether the move may be in human notation, such as `Nf3` for `g1f3`."""
    resigns: bool = False
    """Whether the engine resigns, either instead of moving or right after its move."""
    score: Score | None = None
    seconds: float = 0.0
    metrics: dict[str, object] = field(default_factory=dict)
    data: str = ""
    """The JSON of the data that an agent returned with its move in self-play."""
    turn: int = 0
    """The index that this move gets in `Position.turns`."""

    def negate_score(self) -> None:
        if self.score:
            self.score = self.score._replace(value=-self.score.value)
            self.metrics["engine_score"] = str(self.score)
