"""What a worker and its `JobSource` say to each other.

A site checks what an HTTP worker sends against these types, so they are as narrow as can be.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any, Self, TypedDict

from registry.errors import InvalidError
from registry.formats import engine_input
from registry.formats.scoresheet import Scoresheet, require_bounded
from registry.games import GAMES
from registry.games.outcomes import PGN_RESULT, SIDES, Termination
from registry.inputs.text import require_line, storable
from runner.job import Job, Played, Seat
from runner.wire import Name, among, decode, not_negative

MAX_CHUNK = 64
"""The most games that one lease covers."""


def _require_token(token: str) -> str:
    if not 32 <= len(token) <= 64:
        raise InvalidError("A lease's token has 32 to 64 characters.")
    return token


Token = Annotated[str, _require_token]
Side = Annotated[str, among(SIDES)]
SideIfAny = Annotated[str, among(("", *SIDES))]
Count = Annotated[int, not_negative]
_FileName = Annotated[str, lambda name: require_line(name, "A file's name", 10_000)]


@dataclass(frozen=True)
class Game:
    """What tells one game of a lease from the others that have the same job."""

    match: int
    job: int
    """Its place among the lease's jobs."""
    opening: str
    tags: Mapping[str, str]
    seed: int
    white_seed: int
    black_seed: int

    def fill(self, job: Job) -> Job:
        """Return the shared job as it is for this game."""
        return replace(
            job,
            match=self.match,
            opening=self.opening,
            tags={**job.tags, **self.tags},
            seed=self.seed,
            white=replace(job.white, seed=self.white_seed),
            black=replace(job.black, seed=self.black_seed),
        )


@dataclass(frozen=True)
class Lease:
    """The right to play some matches of one run in this order, for `seconds` from each renewal."""

    token: str
    run: int
    seconds: float
    games: list[Game]
    jobs: list[Mapping[str, Any]]
    """The jobs are JSON here, because the worker may not understand them."""


@dataclass(frozen=True)
class SelfPlayLease:
    """The right to play `games` self-play games, which are numbered from `first` on."""

    GO_ON, REPORT_AFTER_GAME, REPORT_NOW = "go on", "report after the game", "report now"

    token: str
    run: int
    job: Mapping[str, Any]
    seed: int
    first: int
    games: int
    openings: list[str]
    """An opening for each game if the run has a book, and otherwise none."""
    genfens: str | None
    """If the engine makes the openings, the further words for that command."""
    drawn_from: int
    """The games before this number get none of the job's random turns."""
    seconds: float
    """The worker begins no further game once the lease is this many seconds old."""


@dataclass(frozen=True)
class ShardReport:
    """The first games of a `SelfPlayLease`. Forfeits and voids are only counted."""

    content: str
    """The shard in Base64."""
    games: Count
    positions: Annotated[int, among(range(2**31))]
    fingerprints: list[Count]
    """A hash of each distinct game."""
    forfeits: Count
    voids: Count
    causes: list[Annotated[str, lambda cause: cause[:10_000]]]
    """Why the first forfeited or void games ended as they did."""
    seconds: Annotated[float, not_negative]


@dataclass(frozen=True)
class Question:
    """Asks which game these engines play, for a run whose pool has no game yet."""

    run: int
    seats: list[Seat]
    seconds: float


@dataclass(frozen=True)
class Work:
    """What waits for a worker."""

    has_games: bool
    questions: list[Question]
    has_speed_test: bool = False

    def __bool__(self) -> bool:
        return self.has_games or bool(self.questions) or self.has_speed_test


@dataclass(frozen=True)
class SpeedJob:
    """The right to measure a speed test. Of each two values, the new engine's comes first."""

    token: str
    run: int
    seats: tuple[Seat, Seat]
    commands: tuple[str, str]
    """The benches, which take the place of the seats' commands."""
    shortest: float
    """A bench must take this many seconds, or its speed is too coarse."""


@dataclass(frozen=True)
class Bench:
    nps: Count
    nodes: Count | None
    seconds: Annotated[float, not_negative]


@dataclass(frozen=True)
class SpeedRound:
    number: Count
    """It counts from 0, so that a repeated report changes nothing."""
    new: Bench
    base: Bench


@dataclass(frozen=True)
class Death:
    """One of the worker's processes has died, so its lease ends without having to lapse."""

    pid: int
    cause: str


class _Overtime(TypedDict):
    seconds: float
    allowed: float


class _Diagnostics(TypedDict, total=False):
    exit_code: int | None
    signal: int | None
    stderr: list[str]
    protocol: list[str]
    input: Annotated[str, engine_input.require_readable]
    input_lines_left_out: Count
    overtime: dict[Side, _Overtime]
    unread_options: dict[Side, list[str]]


@dataclass(frozen=True)
class Report:
    """A game that was played, in the ledger's words. A repeated report changes nothing."""

    result: Annotated[str, among(PGN_RESULT)]
    termination: Annotated[str, among([one.value for one in Termination])]
    fault: SideIfAny
    reason: str
    record: str
    boards: Annotated[list[Any], partial(decode, list[tuple[int, int, bool, str]])]
    """Each 5D board has its timeline, its turn, whether Black moves, and its text."""
    log: str
    sheet: Annotated[Scoresheet, require_bounded] | None
    diagnostics: Annotated[dict[str, Any], partial(decode, _Diagnostics)]
    time_factor: Annotated[float, not_negative] | None
    seconds: Annotated[float, not_negative] | None

    @classmethod
    def of(cls, played: Played, seconds: float | None = None) -> Self:
        outcome = played.outcome
        return cls(
            result=outcome.result,
            termination=outcome.termination.value,
            fault=outcome.fault,
            reason=storable(outcome.reason),
            record=storable(played.record.text),
            boards=list(played.record.boards),
            log=storable(played.log or outcome.reason + "\n"),
            sheet=played.sheet,
            diagnostics=dict(played.diagnostics),
            time_factor=played.time_factor,
            seconds=seconds,
        )


@dataclass(frozen=True)
class Failed:
    """No engine is at fault: the match is played again, or is void the third time."""

    cause: str


@dataclass(frozen=True)
class Declined:
    """The worker cannot play one side, or the game at all.

    The match is left to another worker, and is void if there is none.
    """

    cause: str
    side: SideIfAny = ""
    build_log: tuple[str, ...] = ()
    """The log is given only if a build has failed."""


Ending = Report | Failed | Declined | None
"""How a leased game ends. None gives the match back unplayed, which is no failure."""


@dataclass(frozen=True)
class Answer:
    """The game that an engine plays, or else why that is not known."""

    MISSING, UNBUILT, SILENT = "missing", "unbuilt", "silent"

    engine: Name
    game: Annotated[str, among(["", *(name for name in GAMES if GAMES[name].protocols)])] = ""
    failure: Annotated[str, among(("", MISSING, UNBUILT, SILENT))] = ""
    problem: str = ""


@dataclass(frozen=True)
class GameFinding:
    """The answers to a run's `Question`, up to the first that names a game."""

    run: int
    answers: list[Answer]


class _PinnedFile(TypedDict):
    path: str
    sha256: str
    signature: str


@dataclass(frozen=True)
class FilesFinding:
    """The files that an engine has at its first use on the worker's host."""

    engine: Name
    files: Annotated[Any, partial(decode, dict[_FileName, _PinnedFile])]
    anew: bool = False
    """The files replace those that a host other than the engine's first has pinned."""
    problem: str = ""
    """In the source's reply, this says why the host's copy may not play."""


@dataclass(frozen=True)
class NodeLimitFinding:
    engine: Name
    honoured: bool


@dataclass(frozen=True)
class BenchFinding:
    """The nodes that a build's bench counts. Every host must get the count of the first."""

    engine: Name
    nodes: Count
    origin: str = ""
    """In the source's reply, this says whose count it is."""
    tree: Name = ""
    """The hash of the tree that was built. In a screen, it need not be the engine's own."""


Finding = GameFinding | FilesFinding | NodeLimitFinding | BenchFinding
"""The worker has found something out about an engine."""
