"""The description of a game that a worker receives (`Job`), and the game it played (`Played`).

A job is all that a worker knows about a game. Jobs travel as JSON, whose keys are the field names
of these dataclasses.
"""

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

VERSION = 6
"""The version of the job format. A worker plays only jobs of its own version.

Raise it when a key of a job changes its meaning, or when a worker's calls change.
"""


class UnknownJobError(Exception):
    """The job contains something that this release does not know, so it must not be played."""


@dataclass(frozen=True)
class Limit:
    """A seat's search limit, with the units of `Conditions`.

    At most one field is set. A limit with none is false.
    """

    movetime: int | None = None
    tc: str | None = None
    nodes: int | None = None
    depth: int | None = None

    @classmethod
    def of(cls, conditions: Conditions) -> Self:
        """Return the search limit that `conditions` set."""
        return cls(conditions.movetime, conditions.tc, conditions.nodes, conditions.depth)

    def __bool__(self) -> bool:
        return any((self.movetime, self.tc, self.nodes, self.depth))

    @property
    def is_timed(self) -> bool:
        return bool(self.movetime or self.tc)


@dataclass(frozen=True)
class File:
    """An artifact: a file or directory that belongs to an engine and is known by its SHA-256."""

    name: str
    sha256: str
    path: str = ""
    """Where the file is on the host. If this is empty, the file is fetched from the job source."""
    signature: str = ""
    """The file's metadata at the time that it was hashed."""
    directory: bool = False
    """Whether the artifact is a directory, which the store keeps as a tar file."""


@dataclass(frozen=True)
class Recipe:
    """The instructions for building a seat's program from a commit's tree."""

    tree: str
    """The SHA-256 of the stored tar.gz of the tree."""
    directory: str
    """The directory within the tree in which the commands run."""
    build_command: str
    bench_command: str
    files: Mapping[str, str]
    """The SHA-256 of each stored file that the commands may use, by name."""
    deadline: float
    """The seconds that unpacking, building and the bench may take together."""
    bench: int | None = None
    """The node count that the bench must print, or None if no count is known yet."""
    bench_origin: str = ""
    """Where that count comes from, such as the commit message or the first host."""


@dataclass(frozen=True)
class Tuned:
    """An option under tuning: its `value` in this game, and its range from `low` to `high`."""

    name: str
    value: str
    low: str
    high: str


@dataclass(frozen=True)
class Seat:
    """One side of a game: all that a worker needs to build, check and start the engine.

    The command and the options contain placeholders, such as `{seed}`, until a worker fills them
    in.
    """

    name: str
    command: str
    protocol: str = ""
    """The name of the engine's protocol. It is empty if a controller talks to the engine."""
    limit: Limit = Limit()
    protocol_is_guess: bool = False
    """Whether `protocol` is only the game's default, so the engine may speak another one."""
    engine: str = ""
    """The engine's ID, or "" if the engine is not registered."""
    workdir: str = ""
    options: tuple[tuple[str, str], ...] = ()
    tuned: tuple[Tuned, ...] = ()
    recipe: Recipe | None = None
    """How to build the program, or None if it needs no build."""
    is_patched: bool = False
    """Whether `recipe` builds the engine with a screen's patches merged onto it."""
    defect: str = ""
    """Why `recipe` would build another program than the registered one, or "" if it is sound."""
    seed: int = 0
    files: tuple[File, ...] = ()
    untracked: tuple[str, ...] = ()
    """The paths of files that the engine names and that are allowed to change."""
    pinned: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """The files besides `files` that the engine names, as the worker's host first had them.

    Each name maps to the file's path, SHA-256 and signature.
    """
    pin_used: bool = False
    """Whether the engine has run on the worker's host, so that new files are its own output."""
    is_copy: bool = False
    """Whether another host had the engine first.

    A file that changes on this host is then the host's fault, and not the engine's.
    """
    differs: bool = False
    """Whether `pinned` differs from the first host's files, without a maintainer's acceptance."""
    honours_nodes: bool | None = None
    """Whether the engine obeys a node limit, or None if it has not been probed."""
    learns: bool = False
    """Whether the engine saves state when it quits.

    Such an engine is given time to save, and its process is never reused for another game.
    """
    seeded: bool = False
    """Whether `seed` was filled into the command or options, which rules out reuse."""
    capped: bool = False
    """Whether the engine has a limit on the number of games that it plays at once."""
    white_pov: bool = False
    """Whether the engine reports its scores from White's side, even when it plays Black."""

    @property
    def argv(self) -> list[str]:
        return commandline.split(self.command)

    @property
    def built_as(self) -> str:
        """The name by which messages refer to this seat's build."""
        return self.name if self.is_patched else self.engine

    @property
    def threads(self) -> int:
        """The value of the engine's `Threads` option, or 1 if that is not set."""
        for name, value in reversed(self.options):
            if name.strip().casefold() == "threads" and value.strip().isdecimal():
                return max(int(value), 1)
        return 1


@dataclass(frozen=True)
class RandomOpening:
    """How many random turns a game begins with. Only one of the two fields is set."""

    plies: int = 0
    """A fixed number of random turns."""
    ways: int = 0
    """Random turns are added until there are at least this many possible openings."""


@dataclass(frozen=True)
class Job:
    """All that a worker needs to play one game."""

    game: str
    """The name of the game that is played, such as "chess"."""
    white: Seat
    black: Seat
    conditions: Conditions
    """How the game is played. The engines' search limits come from the seats, not from here."""
    variant: str = ""
    """The variant's name in PGN, or "" for the standard game."""
    opening: str = ""
    tags: Mapping[str, str] = field(default_factory=dict)
    pool: str = ""
    match: int = 0
    controller: str = ""
    """The command of the pool's controller, if such a program plays the match."""
    seed: int = 0
    """The seed that both games of a pair share, for a controller, a random opening or dice."""
    syzygy: str = ""
    """The folders with Syzygy tablebases. The worker fills in its own."""
    checks_files: bool = False
    """Whether the game is void if an engine's files have changed, as for a rated game."""
    bench: Seat | None = None
    """The bench that measures the worker's speed, or None if time limits are not scaled.

    The worker compares the printed speed with `conditions.reference_nps`.
    """
    self_play: bool = False
    """Whether the game is training data.

    Agents may then explore, and the game gives a `Sample` instead of a record.
    """
    drawing: RandomOpening | None = None
    """The random turns that follow `opening` in self-play. In other games the rules decide."""
    version: int = VERSION

    def seat(self, side: str) -> Seat:
        return self.white if side == WHITE else self.black

    @property
    def is_timed(self) -> bool:
        """Whether either side searches by time, so that the machine's load affects the game.

        A controller's game is timed only if its command has the `{movetime}` placeholder.
        """
        if self.controller:
            return bool(self.conditions.movetime) and "{movetime}" in self.controller
        return self.white.limit.is_timed or self.black.limit.is_timed

    @property
    def has_clock(self) -> bool:
        """Whether either side plays with a time control."""
        return bool(self.white.limit.tc or self.black.limit.tc)

    def to_json(self) -> dict[str, Any]:
        return dict(wire.encode(self))

    @classmethod
    def from_json(cls, data: Mapping[str, Any], protocols: Collection[str]) -> Self:
        """Return the job that `data` describes, for a worker that speaks `protocols`.

        Raise UnknownJobError if the job has another version, or any game, condition, variant,
        protocol or key that the worker does not know.
        """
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
            usable = set(spec.protocols).intersection(protocols)
            _require_known("protocol", [job.white.protocol, job.black.protocol], usable)
        return job


def _require_known(what: str, asked: Iterable[object], known: Collection[object]) -> None:
    """Raise UnknownJobError unless each value in `asked` is `known`. `what` names their kind."""
    for value in asked:
        if value not in known:
            raise UnknownJobError(f"its release does not know the {what} {value!r}")


@dataclass(frozen=True)
class Outcome:
    """How a game ended: its result, the kind of ending, and the reason in words."""

    result: str
    termination: Termination
    reason: str
    fault: str = ""
    """The side that is to blame for a forfeit or a void, or "" if neither is."""


@dataclass(frozen=True)
class GameText:
    """The record of a game in that game's own notation."""

    text: str = ""
    boards: tuple[object, ...] = ()
    """The final boards, for a game whose boards the site cannot derive from the text."""
    chess: ChessMoves | None = None
    """A chess game's moves, from which the text is made on demand. `text` is then empty."""


@dataclass(frozen=True)
class Sample:
    """One self-play game as training data."""

    line: str
    """The whole game as one line of JSON."""
    play: str
    """The opening and the actions. Two games repeat each other if this is equal."""
    positions: int
    """The number of turns in which the engine chose the action."""


@dataclass(frozen=True)
class Played:
    """A finished game as the referee returns it: its outcome, record, log and statistics."""

    outcome: Outcome
    record: GameText = GameText()
    log: str = ""
    sheet: Scoresheet | None = None
    diagnostics: Mapping[str, Any] = field(default_factory=dict)
    """Details that help to explain a fault.

    If an engine is to blame, they are its `exit_code`, `signal`, `stderr`, `protocol` and packed
    `input`. `overtime` is present if a side was far over its move time, and `unread_options` if an
    agent did not read some of its options.
    """
    time_factor: float | None = None
    """The factor by which the worker scaled the time limits, or None if it did not."""
    sample: Sample | None = None
    """The training data, if this is a self-play game."""

    @property
    def text(self) -> str:
        """The game in its own notation."""
        return self.sheet.pgn() if self.sheet and self.sheet.chess else self.record.text

    @property
    def metrics(self) -> list[dict[str, object]]:
        """One row for each move, with figures such as its score, depth, nodes and time."""
        return list(self.sheet.rows()) if self.sheet else []
