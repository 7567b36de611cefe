"""The client's keyword types, and the read-only values that it returns.

A value has the most used keys of the API's JSON as attributes, and all of the keys in `data`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from datetime import date
from os import PathLike
from typing import Any, Self, TypedDict

from .connection import Json

AnyPath = str | PathLike[str]


class Conditions(TypedDict, total=False):
    """The playing conditions that a pool or a run takes as keywords.

    Each means what the command-line flag of its name does, and `arena run --help` lists those. The
    search limit is `movetime` in milliseconds, a clock `tc` such as `10+0.1`, `nodes` or `depth`.
    """

    movetime: int
    tc: str
    nodes: int
    depth: int
    timeout: int
    max_actions: int
    event: str
    book: int | str
    """The ID of a stored book, or the built-in `balanced` or `unbalanced`."""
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


# Each keyword below means what the command-line flag of the same name does.


class Playing(Conditions, total=False):
    """The playing conditions, and a book file `openings` to upload and cut after `plies`."""

    openings: AnyPath
    plies: int


class PoolKeywords(Playing, total=False):
    """The settings of a pool: its default playing conditions, and the following.

    `game_code` is a Python file that registers the game with OpenSpiel. `controller` is the command
    that plays one match of a custom game. `champion` sets the champion. `anchors` fixes the fitted
    ratings of engines, by ID. `since` is the day from which the lists show changes. `overlap` lets
    free workers play ahead. `public` lets anybody read the pool's pages. `reset_conditions` drops
    the conditions that the same call does not give.
    """

    game_code: AnyPath
    controller: str
    champion: "Engine | str | None"
    anchors: Mapping[str, float] | None
    since: date | str
    overlap: bool
    public: bool
    reset_conditions: bool


class RunKeywords(Playing, total=False):
    """The keywords of a run that plays games: conditions, a `note` and a `priority`."""

    note: str
    priority: int


class RatedKeywords(RunKeywords, total=False):
    """The keywords of a run that can change Elo ratings. `k_factor` is the Elo formula's K."""

    k_factor: float


class TestKeywords(RunKeywords, total=False):
    """The keywords of a test, which add the settings of an SPRT to those of a run.

    `model` is the scale of the bounds, `logistic` or `normalized`. `alpha` is the chance to pass at
    the lower bound, and `beta` the chance to fail at the upper bound.
    """

    model: str
    alpha: float
    beta: float


class EngineKeywords(TypedDict, total=False):
    """The further keywords of `Pool.register`. `arena register --help` explains each one."""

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
    """A read-only view of one JSON object from the API, which is kept whole in `data`."""

    data: Json = field(repr=False, compare=False)

    @classmethod
    def of(cls, data: Json) -> Self:
        """Build the value from the API's JSON, taking each attribute from the key of its name."""
        return cls(data, *(data[attribute.name] for attribute in fields(cls)[1:]))


@dataclass(frozen=True)
class Engine(_Value):
    """A registered engine. `str(engine)` is its ID.

    `step` says how far it was trained, and `series` names its training run. `meta` holds the notes
    that it was registered with.
    """

    id: str
    pool: str
    step: int | None
    series: str | None = field(compare=False)
    meta: dict[str, Any] = field(compare=False, repr=False)

    def __str__(self) -> str:
        return self.id


@dataclass(frozen=True)
class Game(_Value):
    """One game between two engines, which may still be unplayed. The API calls it a match."""

    id: int
    white_id: str
    black_id: str
    status: str
    result: str | None
    """The winner, `white` or `black`, or else `draw` or `void`. None without a result."""
    termination: str | None
    reason: str

    @property
    def record(self) -> str:
        """The game's PGN, or other text for a game that has no PGN. Empty until it is played."""
        return str(self.data["pgn"])


@dataclass(frozen=True)
class Imported(_Value):
    """The outcome of `Pool.import_games`: how many `games` it added, and the site's `notes`."""

    run_id: int | None
    """The number of the import's run, or None if no game was new."""
    games: int
    notes: list[str]


@dataclass(frozen=True)
class Shard(_Value):
    """A numbered group of self-play games that a worker reported at once.

    `games` and `positions` are counts. If `deleted` is true, the site has dropped the games.
    """

    number: int
    engine: str
    games: int
    positions: int
    sha256: str
    deleted: bool


@dataclass(frozen=True)
class Probe(_Value):
    """The outcome of `Pool.probe`. It is true if the engine passed, or else has a `problem`."""

    passed: bool
    problem: str | None
    checks: list[Json] = field(repr=False)
    """Each check of a strict probe has a `name`, a `status`, a `problem`, `sent` and `line`."""

    def __bool__(self) -> bool:
        return self.passed


@dataclass(frozen=True)
class Standing(_Value):
    """One engine's row in a `Leaderboard`."""

    id: str
    step: int | None
    series: str | None
    fitted: float | None
    """The rating estimated from all of the list's games. None without games in this list."""
    error95: float | None
    """The 95% error of `fitted`, in Elo."""
    fitted_games: int
    group: int | None
    """A number shared by the engines that games connect. Only their ratings can be compared."""
    champion: bool
    family: str
    fitted_score: float | None
    average_opponent: float | None
    fitted_draw_rate: float | None
    change: float | None
    """The change of `fitted` since the day `since`, by default the pool's.

    It is None for an engine that is new since then, or if there is no such day.
    """


class Leaderboard(list[Standing]):
    """A rating list's rows, strongest first. It prints as a table."""

    def __str__(self) -> str:
        rows = [("Engine", "Rating", "95%", "Games", "Step", "")]
        is_split = len({row.group for row in self} - {None}) > 1
        for row in self:
            rating = "" if row.fitted is None else f"{row.fitted:.0f}"
            error = "" if row.error95 is None else f"±{row.error95:.0f}"
            step = "" if row.step is None else str(row.step)
            marks = ["champion"] if row.champion else []
            if row.series:
                marks.append(f"series {row.series}")
            if is_split and row.group is not None:
                marks.append(f"group {row.group}")
            rows.append((row.id, rating, error, str(row.fitted_games), step, ", ".join(marks)))
        first, *widths, _ = (max(map(len, column)) for column in zip(*rows, strict=True))
        lines = (
            "  ".join([name.ljust(first), *map(str.rjust, numbers, widths), note]).rstrip()
            for name, *numbers, note in rows
        )
        return "\n".join(lines)


@dataclass(frozen=True)
class Patch(_Value):
    """The result of one patch in a screen, where a patch is a commit or an option's value.

    `elo` is its gain with each other patch applied in half of the games, and `ci95` is the 95%
    confidence interval of that gain. `llr` is the log-likelihood ratio of its SPRT.
    """

    name: str
    verdict: str | None
    reason: str
    games: int
    llr: float
    elo: float | None
    ci95: list[float | None] | None
