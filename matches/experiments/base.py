"""What an experiment is, and the values that it exchanges with its driver."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, is_dataclass
from functools import cache
from typing import Any, ClassVar, Self, get_args, get_origin, get_type_hints

PASSED, FAILED, INCONCLUSIVE = "passed", "failed", "inconclusive"


@dataclass(frozen=True)
class Player:
    """An engine, with whatever an experiment changes about it."""

    engine: str
    role: str = ""
    """A word for this side, such as `new`. A player without one plays as it is registered, and
    only the games of such players count in a rating list."""
    options: Sequence[Sequence[str]] = ()
    """The name and the value of each option that is set over the engine's own."""
    odds: float | None = None
    """A factor on the engine's time or nodes."""
    tuned: Sequence[Sequence[str]] = ()
    """The name, value, minimum and maximum of each option that is being tuned."""


Pairing = tuple[Player, Player]
"""The first player has White in the first game of the pair, and Black in the second."""


@dataclass(frozen=True)
class GameResult:
    half_points: int
    """The first player's: 0 for a loss, 1 for a draw and 2 for a win."""
    repeat: bool = False
    """Whether an earlier game of the stage had the same players and moves."""
    first_forfeited: bool = False
    second_forfeited: bool = False
    on_time: bool = False
    """Whether the forfeit was for taking too long. Any other forfeit is called a crash."""
    values: tuple[Sequence[float], Sequence[float]] = ((), ())
    """In a tuning, the values with which the first player and the second played."""


PairResult = tuple[GameResult, GameResult]


@dataclass(frozen=True)
class Verdict:
    name: str
    """`PASSED`, `FAILED` or `INCONCLUSIVE`. It is empty if the experiment only measures."""
    reason: str


@dataclass(frozen=True)
class Summary:
    """What every interface shows of an experiment."""

    headline: str
    """Who plays, as in "a against b"."""
    status: str
    """The main figures in one line."""
    figures: Mapping[str, Any] = field(default_factory=dict)
    """The figures by name, for JSON and for a page."""
    nearness: str = ""
    """How near the verdict is, where the count of games does not tell."""


def title(name: str, typed: str) -> str:
    """Return `mine@idea [514ce93871]` for the engine `mine@514ce93871` typed as `mine@idea`."""
    source, at, ref = typed.partition("@")
    commit = re.match(rf"{re.escape(source)}@([0-9a-f]{{10}}(?:\.\d+)?)(.*)", name)
    if not at or not commit or name.startswith(typed) or ref.startswith(commit[1][:10]):
        return name
    return f"{typed} [{commit[1]}]{commit[2]}"


@dataclass(kw_only=True)
class Experiment(ABC):
    """One stage's settings, and in `state` a dataclass with all that its games have taught it.

    Both are stored as JSON. If a result is corrected or aborted, the driver begins again with the
    default `state` and tells all the pairs anew, unless the experiment `ADAPTS`.
    """

    METHOD: ClassVar[str]
    DECIDES: ClassVar[bool] = False
    """Whether it can pass, so that another stage may follow it."""
    LEADS_ON: ClassVar[bool] = False
    """Whether another stage may follow it although it decides nothing."""
    ADAPTS: ClassVar[bool] = False
    """Whether its later pairs depend on earlier results. Such a result cannot be taken back."""
    PAIRS_AHEAD: ClassVar[int | None] = 1
    """The fewest pairs that wait for workers. None means that all its pairs are known at the start
    and are likely to be needed."""
    TRACE_POINTS: ClassVar[int] = 500

    games: int
    """The most games that it plays."""
    state: Any

    @abstractmethod
    def describe(self) -> str:
        """Return its settings in a few words, such as "400 games"."""

    @abstractmethod
    def ask(self, pair: int) -> Pairing | None:
        """Return the two players of this pair, or None until more results are in.

        Pairs are numbered from 0. The first pair is also asked for to check the players.
        """

    @abstractmethod
    def tell(self, pair: int, result: PairResult) -> None:
        """Take a pair's result. Pairs are told in order, and only a stop leaves any out."""

    @abstractmethod
    def summary(self) -> Summary: ...

    def verdict(self) -> Verdict | None:
        """Return the verdict that ends the stage. Without one, it ends when its games are told."""
        return None

    @property
    def is_spoiled(self) -> bool:
        """Whether its games are such that more of them would not give a verdict."""
        return False

    def point(self) -> Sequence[float]:
        """Return the numbers that a chart follows from pair to pair."""
        return ()

    def follow(self, earlier: "Experiment") -> None:  # noqa: B027
        """Take over what is needed from the stage before this one, which has just passed."""

    def stored(self) -> dict[str, Any]:
        """Return its settings, without `games` and `state`."""
        return {k: v for k, v in asdict(self).items() if k not in ("games", "state")}

    @classmethod
    def restored(cls, stored: Mapping[str, Any]) -> Self:
        made: Self = _restored(cls, stored)
        return made


def _restored(kind: Any, value: Any) -> Any:
    """Undo `dataclasses.asdict` for a value of this type."""
    if is_dataclass(kind):
        types = _field_types(kind)
        return kind(**{name: _restored(types[name], item) for name, item in value.items()})  # type: ignore[operator]
    if get_origin(kind) is list and is_dataclass(item_kind := get_args(kind)[0]):
        return [_restored(item_kind, item) for item in value]
    return value


_field_types: Any = cache(get_type_hints)
