"""The messages that a worker and its `JobSource` exchange.

For an HTTP worker they travel as JSON, whose keys are the field names. The site validates what it
receives against the type annotations, so these are as narrow as possible.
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
"""The most matches that one lease can cover."""


def _require_token(token: str) -> str:
    if not 32 <= len(token) <= 64:
        raise InvalidError("A lease's token has 32 to 64 characters.")
    return token


Token = Annotated[str, _require_token]
"""The ID of a lease. The worker chooses it when it claims."""
Side = Annotated[str, among(SIDES)]
SideIfAny = Annotated[str, among(("", *SIDES))]
Count = Annotated[int, not_negative]
_FileName = Annotated[str, lambda name: require_line(name, "A file's name", 10_000)]


@dataclass(frozen=True)
class Game:
    """One game of a `Lease`, with only the values that differ from the job that it shares."""

    match: int
    """The match's ID."""
    job: int
    """The index of the game's job in `Lease.jobs`."""
    opening: str
    tags: Mapping[str, str]
    seed: int
    white_seed: int
    black_seed: int

    def fill(self, job: Job) -> Job:
        """Return a copy of the shared `job` with this game's match ID, opening, tags and seeds."""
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
    """A worker's right to play some matches of one run, in the order of `games`.

    The lease expires `seconds` after its last renewal.
    """

    token: str
    run: int
    seconds: float
    games: list[Game]
    jobs: list[Mapping[str, Any]]
    """The games' jobs.

    They stay JSON here, so that a worker can decline one that it cannot read.
    """


@dataclass(frozen=True)
class SelfPlayLease:
    """A worker's right to play `games` self-play games, which are numbered from `first` on.

    Each renewal is answered with `GO_ON`, `REPORT_AFTER_GAME` or `REPORT_NOW`.
    """

    GO_ON, REPORT_AFTER_GAME, REPORT_NOW = "go on", "report after the game", "report now"

    token: str
    run: int
    job: Mapping[str, Any]
    seed: int
    first: int
    games: int
    openings: list[str]
    """One opening for each game if the run has a book. Otherwise the list is empty."""
    genfens: str | None
    """Extra arguments for the engine's `genfens` command, or None if it makes no openings."""
    drawn_from: int
    """The number of the first game that begins with the job's random turns."""
    seconds: float
    """The worker begins no further game once the lease is this many seconds old."""


@dataclass(frozen=True)
class ShardReport:
    """The games that a worker has played of a `SelfPlayLease`, from its first game on.

    Forfeited and void games are counted, but left out of the shard.
    """

    content: str
    """The compressed games, in Base64."""
    games: Count
    positions: Annotated[int, among(range(2**31))]
    fingerprints: list[Count]
    """A hash of each distinct game."""
    forfeits: Count
    voids: Count
    causes: list[Annotated[str, lambda cause: cause[:10_000]]]
    """The reasons for the first few forfeits and voids."""
    seconds: Annotated[float, not_negative]
    """How long the worker has spent on the lease."""


@dataclass(frozen=True)
class Question:
    """A request to probe which game the engines in `seats` play.

    It is made for a run whose pool has no game yet. Each engine has `seconds` to answer.
    """

    run: int
    seats: list[Seat]
    seconds: float


@dataclass(frozen=True)
class Work:
    """The reply to a poll: what is waiting for a worker. It is false if nothing is."""

    has_games: bool
    questions: list[Question]
    has_speed_test: bool = False

    def __bool__(self) -> bool:
        return self.has_games or bool(self.questions) or self.has_speed_test


@dataclass(frozen=True)
class SpeedJob:
    """A worker's lease on a speed test. In each pair, the new engine comes before the base."""

    token: str
    run: int
    seats: tuple[Seat, Seat]
    commands: tuple[str, str]
    """The two bench commands, which are run instead of the seats' own commands."""
    shortest: float
    """The fewest seconds that a bench must take, for its speed to be precise enough."""


@dataclass(frozen=True)
class Bench:
    """The figures from one run of a bench: nodes per second, nodes if printed, and duration."""

    nps: Count
    nodes: Count | None
    seconds: Annotated[float, not_negative]


@dataclass(frozen=True)
class SpeedRound:
    """One round of a speed test, in which each engine's bench runs once."""

    number: Count
    """The round's number, from 0. It makes a repeated report of the round harmless."""
    new: Bench
    base: Bench


@dataclass(frozen=True)
class Death:
    """A report that a worker's process has died, so that its leases end before they expire."""

    pid: int
    cause: str


class _Overtime(TypedDict):
    seconds: float
    allowed: float


class _Diagnostics(TypedDict, total=False):
    """The keys and types that `Report.diagnostics` may have."""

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
    """The ending of a game that was played, in the form that the ledger stores.

    Sending the same report again changes nothing.
    """

    result: Annotated[str, among(PGN_RESULT)]
    termination: Annotated[str, among([kind.value for kind in Termination])]
    fault: SideIfAny
    reason: str
    record: str
    boards: Annotated[list[Any], partial(decode, list[tuple[int, int, bool, str]])]
    """The final boards of a 5D game, each as (timeline, turn, whether Black moves, text)."""
    log: str
    sheet: Annotated[Scoresheet, require_bounded] | None
    diagnostics: Annotated[dict[str, Any], partial(decode, _Diagnostics)]
    time_factor: Annotated[float, not_negative] | None
    seconds: Annotated[float, not_negative] | None
    """How long the game took, or None if it began with its lease and the ledger is to time it."""

    @classmethod
    def of(cls, played: Played, seconds: float | None = None) -> Self:
        """Return the report of the game `played`, which took `seconds`."""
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
    """The ending of an attempt that failed through no fault of an engine.

    A match is then played again, and is void after its third failure. A speed test's run fails.
    """

    cause: str


@dataclass(frozen=True)
class Declined:
    """The ending of a game that this worker cannot play, as when it lacks an engine.

    The match is left to another worker, and is void if all have declined it.
    """

    cause: str
    side: SideIfAny = ""
    """The side that the worker cannot play, or "" if the cause is not specific to one side."""
    build_log: tuple[str, ...] = ()
    """The output of the failed build. It is empty if the cause is not a build."""


Ending = Report | Failed | Declined | None
"""How a leased game ends. None hands the match back unplayed, and counts as no failure."""


@dataclass(frozen=True)
class Answer:
    """One engine's answer to a `Question`: the `game` that it plays, or else a `failure`.

    The failure is `MISSING` if the host lacks the engine, `UNBUILT` if its build failed, and
    `SILENT` if its handshake did not reveal a game. `problem` has the details.
    """

    MISSING, UNBUILT, SILENT = "missing", "unbuilt", "silent"

    engine: Name
    game: Annotated[str, among(["", *(name for name in GAMES if GAMES[name].protocols)])] = ""
    failure: Annotated[str, among(("", MISSING, UNBUILT, SILENT))] = ""
    problem: str = ""


@dataclass(frozen=True)
class GameFinding:
    """The answers to a run's `Question`, in order, ending with the first that names a game."""

    run: int
    answers: list[Answer]


class _PinnedFile(TypedDict):
    path: str
    sha256: str
    signature: str


@dataclass(frozen=True)
class FilesFinding:
    """The files that an engine uses on the worker's host, which the source is to pin.

    Pinning records their hashes at first use, so that later changes are noticed.
    """

    engine: Name
    files: Annotated[Any, partial(decode, dict[_FileName, _PinnedFile])]
    anew: bool = False
    """Whether these files replace the host's earlier pins. The engine's first host cannot do so."""
    problem: str = ""
    """In the source's reply, why this host's copy of the engine may not play, or "" if it may."""


@dataclass(frozen=True)
class NodeLimitFinding:
    """The result of probing whether an engine obeys a node limit."""

    engine: Name
    honoured: bool


@dataclass(frozen=True)
class BenchFinding:
    """The node count of a build's bench, which must be the same on every host.

    The source's reply has the count that applies. Unless one was stated, it is the first host's.
    """

    engine: Name
    nodes: Count
    origin: str = ""
    """In the source's reply, where the count comes from."""
    tree: Name = ""
    """The hash of the tree that was built. In a screen, it may be a patched tree."""


Finding = GameFinding | FilesFinding | NodeLimitFinding | BenchFinding
"""Something that a worker has found out about an engine, and reports with `JobSource.tell`."""
