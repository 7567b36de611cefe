"""What the API tells. Each value has its most used keys as attributes, and all in `data`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from datetime import date
from os import PathLike
from typing import Any, Self, TypedDict

from .connection import Json

AnyPath = str | PathLike[str]


class Conditions(TypedDict, total=False):
    """Playing conditions, as docs/playing.md describes them."""

    movetime: int
    tc: str
    nodes: int
    depth: int
    timeout: int
    max_actions: int
    event: str
    book: int | str
    """The number of a stored book, or `balanced` or `unbalanced`."""
    no_book: bool
    chess960: bool
    variant: str
    reuse_engines: bool
    on_failure: str
    time_margin: int
    draw_score: int
    draw_moves: int
    draw_after: int
    resign_score: int
    resign_moves: int
    resign_twosided: bool
    syzygy_pieces: int
    start_deadline: float
    move_deadline: float
    quit_deadline: float
    game_deadline: float
    module_dir: str
    rules_python: str
    bench: str
    reference_nps: int


# Each keyword below means what the flag of its name does.


class Playing(Conditions, total=False):
    openings: AnyPath
    plies: int


class PoolKeywords(Playing, total=False):
    game_code: AnyPath
    controller: str
    champion: "Engine | str | None"
    anchors: Mapping[str, float] | None
    since: date | str
    overlap: bool
    public: bool
    reset_conditions: bool


class RunKeywords(Playing, total=False):
    note: str
    priority: int


class RatedKeywords(RunKeywords, total=False):
    k_factor: float


class TestKeywords(RunKeywords, total=False):
    model: str
    alpha: float
    beta: float


class EngineKeywords(TypedDict, total=False):
    name: str
    family: str
    series: str
    protocol: str
    workdir: AnyPath
    rating: float
    inherit_rating: bool
    play_on: bool
    training: bool
    stateful: bool
    white_pov: bool
    disabled: bool
    max_parallel: int
    artifacts: Sequence[AnyPath]
    """Paths on the site's host, which are tracked where they are. `files` uploads instead."""
    store: bool
    untracked: Sequence[AnyPath]
    movetime: int
    tc: str
    nodes: int
    depth: int
    no_limit: bool


@dataclass(frozen=True)
class _Value:
    data: Json = field(repr=False, compare=False)

    @classmethod
    def of(cls, data: Json) -> Self:
        return cls(data, *(data[one.name] for one in fields(cls)[1:]))


@dataclass(frozen=True)
class Engine(_Value):
    id: str
    pool: str
    step: int | None
    series: str | None = field(compare=False)
    meta: dict[str, Any] = field(compare=False, repr=False)

    def __str__(self) -> str:
        return self.id


@dataclass(frozen=True)
class Game(_Value):
    id: int
    white_id: str
    black_id: str
    status: str
    result: str | None
    """`white`, `black`, `draw` or `void`."""
    termination: str | None
    reason: str

    @property
    def record(self) -> str:
        return str(self.data["pgn"])


@dataclass(frozen=True)
class Imported(_Value):
    run_id: int | None
    """None if no game was new."""
    games: int
    notes: list[str]


@dataclass(frozen=True)
class Shard(_Value):
    """Some games of a self-play run."""

    number: int
    engine: str
    games: int
    positions: int
    sha256: str
    deleted: bool


@dataclass(frozen=True)
class Probe(_Value):
    """How an engine's probe went. It is true if the engine passed."""

    passed: bool
    problem: str | None
    checks: list[Json] = field(repr=False)
    """Each check of a strict probe has a `name`, a `status`, a `problem`, `sent` and `line`."""

    def __bool__(self) -> bool:
        return self.passed


@dataclass(frozen=True)
class Standing(_Value):
    id: str
    step: int | None
    series: str | None
    fitted: float | None
    """None without games in this list."""
    error95: float | None
    fitted_games: int
    group: int | None
    """Ratings of different groups cannot be compared."""
    champion: bool
    family: str
    fitted_score: float | None
    average_opponent: float | None
    fitted_draw_rate: float | None
    change: float | None
    """Since the date that was asked for, or the pool's. None for a new engine."""


class Leaderboard(list[Standing]):
    """The strongest first. It prints as a table."""

    def __str__(self) -> str:
        rows = [("Engine", "Rating", "95%", "Games", "Step", "")]
        is_split = len({one.group for one in self} - {None}) > 1
        for one in self:
            rating = "" if one.fitted is None else f"{one.fitted:.0f}"
            error = "" if one.error95 is None else f"±{one.error95:.0f}"
            step = "" if one.step is None else str(one.step)
            marks = ["champion"] if one.champion else []
            if one.series:
                marks.append(f"series {one.series}")
            if is_split and one.group is not None:
                marks.append(f"group {one.group}")
            rows.append((one.id, rating, error, str(one.fitted_games), step, ", ".join(marks)))
        first, *widths, _ = (max(map(len, column)) for column in zip(*rows, strict=True))
        lines = (
            "  ".join([name.ljust(first), *map(str.rjust, numbers, widths), note]).rstrip()
            for name, *numbers, note in rows
        )
        return "\n".join(lines)


@dataclass(frozen=True)
class Patch(_Value):
    """One of a screen's patches. `elo` is its gain with each of the others in half the time."""

    name: str
    verdict: str | None
    reason: str
    games: int
    llr: float
    elo: float | None
    ci95: list[float | None] | None
