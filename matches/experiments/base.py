"""The base class of all experiments, and the values that an experiment exchanges with its driver.

An experiment plays pairs of games and learns from their results. A pair is two games from one
opening, with the colours swapped. The driver, `matches.services.runs.driver`, calls `ask` for the
players of each pair, has the games played, and passes the results to `tell`. It does so until the
experiment has a `verdict` or has used up its games.

A run, such as a gate or a tuning, has one or more stages, and each stage is one experiment.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, is_dataclass
from functools import cache
from typing import Any, ClassVar, Self, get_args, get_origin, get_type_hints

PASSED, FAILED, INCONCLUSIVE = "passed", "failed", "inconclusive"
"""The names that a `Verdict` can have."""


@dataclass(frozen=True)
class Player:
    """One side of a pair: an engine, and the changes that the experiment makes to it."""

    engine: str
    """The engine's ID."""
    role: str = ""
    """A label for this side, such as `new`. It is empty if the engine plays exactly as registered.
    Only games between players without a role count in a rating list."""
    options: Sequence[Sequence[str]] = ()
    """The `[name, value]` of each option that overrides the engine's own."""
    odds: float | None = None
    """The factor by which the engine's time or node limit is multiplied, or None for no odds."""
    tuned: Sequence[Sequence[str]] = ()
    """The `[name, value, minimum, maximum]` of each option that is being tuned."""


Pairing = tuple[Player, Player]
"""The two players of a pair. The first has White in the first game and Black in the second."""


@dataclass(frozen=True)
class GameResult:
    """The result of one game of a pair.

    "First" and "second" mean the players of the `Pairing`, whichever colours they had. A player
    forfeits a game by a crash, a timeout or an illegal move.
    """

    half_points: int
    """The first player's score: 0 for a loss, 1 for a draw and 2 for a win."""
    repeat: bool = False
    """Whether an earlier game of the stage had the same players and moves."""
    first_forfeited: bool = False
    second_forfeited: bool = False
    on_time: bool = False
    """Whether the forfeit was a loss on time. Experiments count any other forfeit as a crash."""
    values: tuple[Sequence[float], Sequence[float]] = ((), ())
    """In a tuning, the parameter values of the first player and those of the second."""


PairResult = tuple[GameResult, GameResult]
"""The results of a pair's two games, in the order in which they were scheduled."""


@dataclass(frozen=True)
class Verdict:
    """The outcome with which a stage ends."""

    name: str
    """`PASSED`, `FAILED` or `INCONCLUSIVE`, or an empty string if the experiment only measures."""
    reason: str
    """Why the stage ended so, in whole sentences for the user."""


@dataclass(frozen=True)
class Summary:
    """An experiment's progress, as the terminal, the API and the site show it."""

    headline: str
    """Who plays, as in "a against b"."""
    status: str
    """The main figures in one line."""
    figures: Mapping[str, Any] = field(default_factory=dict)
    """The figures by name, for JSON output and for templates."""
    nearness: str = ""
    """How close the verdict is, such as "LLR 1.20 between -2.94 and 2.94". It is empty if the
    number of games played already shows the progress."""


def title(name: str, typed: str) -> str:
    """Return the engine ID `name` for display, with the branch or tag that the user `typed`.

    For the ID `mine@514ce93871` typed as `mine@idea`, that is `mine@idea [514ce93871]`. Return
    `name` unchanged if it names no commit, or if the user typed no branch or tag.
    """
    source, at, ref = typed.partition("@")
    commit = re.match(
        rf"""{re.escape(source)} @                  # `mine@`
             ( [0-9a-f]{{10}} (?: \. \d+ )? )       # the commit: `514ce93871` or `514ce93871.2`
             ( .* )                                 # the rest, such as ` (new)`""",
        name,
        re.VERBOSE,
    )
    if not at or not commit or name.startswith(typed) or ref.startswith(commit[1][:10]):
        return name
    return f"{typed} [{commit[1]}]{commit[2]}"


@dataclass(kw_only=True)
class Experiment(ABC):
    """The rules of one stage: which pairs to play, what their results mean, and when to stop.

    A subclass is a dataclass. Its fields are the stage's settings, except for `state`, which holds
    all that has been learned from the games. Settings and state are stored as JSON, so renaming a
    field breaks stored runs.

    If a result is corrected or aborted, the driver resets `state` to its default and calls `tell`
    again for every pair. An experiment that sets `ADAPTS` is never reset.
    """

    METHOD: ClassVar[str]
    """The name by which a stored stage finds this class, such as `sprt`."""
    DECIDES: ClassVar[bool] = False
    """Whether the experiment can pass or fail, unlike one that only measures. If it can, another
    stage may follow it."""
    ALLOWS_NEXT_STAGE: ClassVar[bool] = False
    """Whether another stage may follow although the experiment decides nothing, as a test may
    follow a tuning."""
    ADAPTS: ClassVar[bool] = False
    """Whether later pairs depend on earlier results. If they do, a result that has been counted
    cannot be corrected or taken back."""
    PAIRS_AHEAD: ClassVar[int | None] = 1
    """The minimum number of pairs that the driver schedules at a time. None means that all pairs
    are known at the start and are likely to be needed, so the driver may schedule many."""
    TRACE_POINTS: ClassVar[int] = 500
    """The maximum number of results of `point` that the stage keeps for its chart."""

    games: int
    """The maximum number of games to play."""
    state: Any
    """All that has been learned from the games. A subclass declares it as a dataclass with a
    default."""

    @abstractmethod
    def describe(self) -> str:
        """Return the settings in a few words for reports and pages, such as "400 games"."""

    @abstractmethod
    def ask(self, pair: int) -> Pairing | None:
        """Return the two players of pair number `pair`, or None to wait for more results.

        Pairs are numbered from 0. The driver calls this to schedule a pair, often before the
        results of earlier pairs are in. It may ask for one pair several times: it also asks for
        pair 0 before the run starts, to check the players.
        """

    @abstractmethod
    def tell(self, pair: int, result: PairResult) -> None:
        """Add the `result` of pair number `pair` to `state`.

        The driver calls this for each finished pair in the order of their numbers, whatever order
        the games finish in. It skips a number only when a run is stopped with that pair unfinished.
        """

    @abstractmethod
    def summary(self) -> Summary:
        """Return the progress so far. This is called whenever the stage is shown."""

    def verdict(self) -> Verdict | None:
        """Return the verdict that ends the stage, or None to play on.

        The driver calls this after every `tell`, so it must be cheap. Without a verdict, the stage
        ends once all its `games` are counted.
        """
        return None

    @property
    def is_spoiled(self) -> bool:
        """Whether more games would be of no use, as when most games so far are repeats.

        This is read when an inconclusive run might be extended.
        """
        return False

    def point(self) -> Sequence[float]:
        """Return the current values for the stage's chart, such as the LLR, or () for no chart.

        The driver calls this after `tell`, at evenly spaced pairs. It is also called to draw the
        chart, and must work before the first pair.
        """
        return ()

    def follow(self, earlier: "Experiment") -> None:  # noqa: B027
        """Copy whatever this stage needs from `earlier`, the experiment of the previous stage.

        The driver calls this when `earlier` has passed, before this stage plays its first pair.
        """

    def stored(self) -> dict[str, Any]:
        """Return the settings as data for JSON: every field except `games` and `state`."""
        return {k: v for k, v in asdict(self).items() if k not in ("games", "state")}

    @classmethod
    def restored(cls, stored: Mapping[str, Any]) -> Self:
        """Rebuild an experiment from JSON data.

        `stored` holds the settings that the method `stored` returned, plus `games` and any `state`.
        """
        experiment: Self = _restored(cls, stored)
        return experiment


def _restored(kind: Any, value: Any) -> Any:
    """Rebuild a value of type `kind` from the plain data that `dataclasses.asdict` made of it."""
    if is_dataclass(kind):
        types = _field_types(kind)
        return kind(**{name: _restored(types[name], item) for name, item in value.items()})  # type: ignore[operator]
    if get_origin(kind) is list and is_dataclass(item_kind := get_args(kind)[0]):
        return [_restored(item_kind, item) for item in value]
    return value


_field_types: Any = cache(get_type_hints)
