"""All that a worker is told of a match, and all that it tells back."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from registry import games
from registry.conditions import CONDITIONS, Conditions
from registry.errors import InvalidError
from registry.formats.scoresheet import ChessMoves, Scoresheet
from registry.games.outcomes import WHITE, Termination
from registry.programs import commandline
from runner import wire

# Raise the version when a key of a job changes its meaning, or when a worker's calls change.
VERSION = 6


class UnknownJobError(Exception):
    """The job asks for something that this release does not know, so it must not be played."""


@dataclass(frozen=True)
class Limit:
    """How long a seat may search. One of these is set, as in `Conditions`."""

    movetime: int | None = None
    tc: str | None = None
    nodes: int | None = None
    depth: int | None = None

    @classmethod
    def of(cls, conditions: Conditions) -> Self:
        return cls(conditions.movetime, conditions.tc, conditions.nodes, conditions.depth)

    def __bool__(self) -> bool:
        return any((self.movetime, self.tc, self.nodes, self.depth))

    @property
    def is_timed(self) -> bool:
        return bool(self.movetime or self.tc)


@dataclass(frozen=True)
class File:
    """An artifact. Without a path, the job's source has its content."""

    name: str
    sha256: str
    path: str = ""
    signature: str = ""
    directory: bool = False
    """In the store it is a tar file."""


@dataclass(frozen=True)
class Recipe:
    """How to make a seat's program from a commit's tree."""

    tree: str
    """The SHA-256 of its tar.gz."""
    directory: str
    build_command: str
    bench_command: str
    files: Mapping[str, str]
    deadline: float
    bench: int | None = None
    bench_origin: str = ""


@dataclass(frozen=True)
class Tuned:
    """An option that is set anew for each game, to values from `low` to `high`."""

    name: str
    value: str
    low: str
    high: str


@dataclass(frozen=True)
class Seat:
    """One side. Its command and options hold placeholders until a worker fills them in."""

    name: str
    command: str
    protocol: str = ""
    """Empty where a controller talks to the engine."""
    limit: Limit = Limit()
    protocol_is_guess: bool = False
    """It may turn out to speak another of its game's protocols."""
    engine: str = ""
    """Its ID, if it is registered."""
    workdir: str = ""
    options: tuple[tuple[str, str], ...] = ()
    tuned: tuple[Tuned, ...] = ()
    recipe: Recipe | None = None
    is_patched: bool = False
    """The recipe is not the engine's own, but that of patches that are merged onto it."""
    defect: str = ""
    """Why the recipe would not make the program that the engine stands for."""
    seed: int = 0
    files: tuple[File, ...] = ()
    untracked: tuple[str, ...] = ()
    pinned: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """The other files that it names, as the worker's host first had them."""
    pin_used: bool = False
    """It has been started on that host, so files that appear there are its own output."""
    is_copy: bool = False
    """Another host had the engine first, so files that change here are no fault of the engine."""
    differs: bool = False
    """`pinned` is not what the first host has, and no maintainer has accepted it."""
    honours_nodes: bool | None = None
    learns: bool = False
    """It saves state when it quits, so it is given time for that and is never reused."""
    seeded: bool = False
    """Its command or options were given this game's seed, so no other game can reuse it."""
    capped: bool = False
    """It may play only so many games at once."""
    white_pov: bool = False
    """The engine reports its scores from White's side, even when it plays Black."""

    @property
    def argv(self) -> list[str]:
        return commandline.split(self.command)

    @property
    def built_as(self) -> str:
        """What its build is called in a message."""
        return self.name if self.is_patched else self.engine

    @property
    def threads(self) -> int:
        for name, value in reversed(self.options):
            if name.strip().casefold() == "threads" and value.strip().isdecimal():
                return max(int(value), 1)
        return 1


@dataclass(frozen=True)
class Drawing:
    """How many random turns a game begins with. One of the two is set."""

    plies: int = 0
    ways: int = 0
    """Turns are drawn until the number of possible openings has reached this."""


@dataclass(frozen=True)
class Job:
    game: str
    white: Seat
    black: Seat
    conditions: Conditions
    """A game takes its search limits from the seats, and not from here."""
    variant: str = ""
    """Empty for the game's usual one."""
    opening: str = ""
    tags: Mapping[str, str] = field(default_factory=dict)
    pool: str = ""
    match: int = 0
    controller: str = ""
    seed: int = 0
    """For what both games of a pair share: a controller's start, a drawn opening, the dice."""
    syzygy: str = ""
    """The folders with tablebases, which the worker fills in."""
    checks_files: bool = False
    """The result counts toward ratings, so a changed file voids the game."""
    bench: Seat | None = None
    """Its command prints the speed that is held against the conditions' `reference_nps`."""
    self_play: bool = False
    """The game is training data, so agents may explore, and it gives a `Sample` and no record."""
    drawing: Drawing | None = None
    """In self-play, the random turns that follow `opening`. Otherwise the rules decide on them."""
    version: int = VERSION

    def seat(self, side: str) -> Seat:
        return self.white if side == WHITE else self.black

    @property
    def is_timed(self) -> bool:
        """A controller is told the time only through its placeholder."""
        if self.controller:
            return bool(self.conditions.movetime) and "{movetime}" in self.controller
        return self.white.limit.is_timed or self.black.limit.is_timed

    @property
    def has_clock(self) -> bool:
        return bool(self.white.limit.tc or self.black.limit.tc)

    def to_json(self) -> dict[str, Any]:
        return dict(wire.encode(self))

    @classmethod
    def from_json(cls, data: Mapping[str, Any], protocols: Collection[str]) -> Self:
        """Raises UnknownJobError unless a worker that speaks `protocols` understands it all."""
        _require_known("job version", [data.get("version")], [VERSION])
        if not games.is_known(data["game"]):
            raise UnknownJobError(f"its release does not know the game {data['game']!r}")
        _require_known("condition", data["conditions"], CONDITIONS)
        for name, value in data["conditions"].items():
            if value is not None and (choices := CONDITIONS[name].choices):
                _require_known(name, [value], choices)
        try:
            job: Self = wire.decode(cls, {**data, "conditions": Conditions(**data["conditions"])})
        except InvalidError as error:
            raise UnknownJobError(f"its release cannot read the job. {error}") from None
        spec = games.spec(job.game)
        _require_known("variant", [job.variant], ["", *spec.variants])
        if not spec.has_controller:
            spoken = set(spec.protocols).intersection(protocols)
            _require_known("protocol", [job.white.protocol, job.black.protocol], spoken)
        return job


def _require_known(what: str, asked: Iterable[object], known: Collection[object]) -> None:
    for value in asked:
        if value not in known:
            raise UnknownJobError(f"its release does not know the {what} {value!r}")


@dataclass(frozen=True)
class Outcome:
    result: str
    termination: Termination
    reason: str
    fault: str = ""
    """The side to blame, if any."""


@dataclass(frozen=True)
class GameText:
    """A game in its own notation, with its last boards if the site cannot work them out."""

    text: str = ""
    boards: tuple[object, ...] = ()
    chess: ChessMoves | None = None
    """A chess game's moves, from which its text is made on demand. `text` is then empty."""


@dataclass(frozen=True)
class Sample:
    """A self-play game."""

    line: str
    """The whole game as JSON."""
    play: str
    """Its opening and its actions, which are equal for two games that repeat each other."""
    positions: int
    """The number of turns that the engine chose."""


@dataclass(frozen=True)
class Played:
    outcome: Outcome
    record: GameText = GameText()
    log: str = ""
    sheet: Scoresheet | None = None
    diagnostics: Mapping[str, Any] = field(default_factory=dict)
    """The culprit's `exit_code`, `signal`, `stderr`, `protocol` and packed `input`, if there is
    a culprit; and `overtime`, if a side was far over its move time."""
    time_factor: float | None = None
    sample: Sample | None = None

    @property
    def text(self) -> str:
        """The game in its own notation."""
        return self.sheet.pgn() if self.sheet and self.sheet.chess else self.record.text

    @property
    def metrics(self) -> list[dict[str, object]]:
        return list(self.sheet.rows()) if self.sheet else []
