"""All that passes between rules and a protocol: a position one way, and a reply the other."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

USUAL_START = "startpos"


class Position(NamedTuple):
    """In the game's own notation. The moves of one turn are separated by spaces."""

    start: str
    turns: Sequence[str]
    names: Sequence[str] = ()
    """The same turns as people write them: `Nf3` for `g1f3`, `B d4` for `30`.

    In Go, it also has the passes after which play went on, which are not among `turns`.
    """
    settings: Mapping[str, Any] = {}
    """The game's parameters, such as the size of a Go board."""
    current: Callable[[], str] = str
    """Return the position after all the turns, in the notation of `start`. Only chess has it."""


class Score(NamedTuple):
    """From the mover's side."""

    value: int
    mate: bool = False

    def __str__(self) -> str:
        if not self.mate:
            return str(self.value)
        return f"M{self.value}" if self.value > 0 else f"-M{-self.value}"


@dataclass
class Reply:
    """One request for a move, filled in as the answer comes, so that a failure leaves a trace."""

    moves: list[str] = field(default_factory=list)
    may_be_named: bool = False
    """The protocol allows a move as people write it."""
    resigns: bool = False
    """The engine gives up, in place of a move or after it."""
    score: Score | None = None
    seconds: float = 0.0
    metrics: dict[str, object] = field(default_factory=dict)
    data: str = ""
    """In self-play, what an agent has returned beside its move, as JSON."""
    turn: int = 0
    """The place among the position's turns that this move takes."""

    def negate_score(self) -> None:
        if self.score:
            self.score = self.score._replace(value=-self.score.value)
            self.metrics["engine_score"] = str(self.score)
