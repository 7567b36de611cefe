"""What goes into a game and what comes out. Times are in seconds unless a name says otherwise."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from registry.outcomes import WHITE, Termination


@dataclass(frozen=True)
class Player:
    name: str
    argv: tuple[str, ...]
    workdir: str | None = None
    options: tuple[tuple[str, str], ...] = ()
    learns: bool = False
    """It saves state when it quits, so it is given time for that and is never reused."""


@dataclass(frozen=True)
class TimeControl:
    base: float
    increment: float = 0
    moves: int | None = None
    margin: float = 0


@dataclass(frozen=True)
class Limit:
    """Exactly one of these is set."""

    movetime_ms: int | None = None
    nodes: int | None = None
    depth: int | None = None
    clock: TimeControl | None = None


@dataclass(frozen=True)
class Deadlines:
    start: float = 60
    move: float = 60
    grace: float = 2
    quit: float = 30
    game: float = 3600


@dataclass(frozen=True)
class DrawRule:
    score: int
    moves: int = 1
    after: int = 0


@dataclass(frozen=True)
class ResignRule:
    score: int
    moves: int = 1
    twosided: bool = False


@dataclass(frozen=True)
class RulesModule:
    folders: tuple[str, ...]
    """Where to look for it, in order."""
    python: str


@dataclass(frozen=True)
class Setup:
    white: Player
    black: Player
    limit: Limit
    opening: str = ""
    tags: Mapping[str, str] = field(default_factory=dict)
    deadlines: Deadlines = Deadlines()
    max_actions: int = 500
    void_failures: bool = False
    reuse_engines: bool = False
    chess960: bool = False
    draw_rule: DrawRule | None = None
    resign_rule: ResignRule | None = None
    rules_module: RulesModule | None = None
    controller: tuple[str, ...] = ()

    def player(self, side: str) -> Player:
        return self.white if side == WHITE else self.black


@dataclass(frozen=True)
class Outcome:
    result: str
    termination: Termination
    reason: str
    fault: str = ""
    """The side to blame, if any."""


@dataclass(frozen=True)
class Record:
    text: str = ""
    boards: tuple[object, ...] = ()


@dataclass(frozen=True)
class FileNames:
    """What a worker calls a game's files."""

    log: str = "game.log"
    metrics: str = "metrics.csv"


@dataclass(frozen=True)
class Played:
    outcome: Outcome
    record: Record = Record()
    log: str = ""
    metric_names: tuple[str, ...] = ()
    metrics: tuple[Mapping[str, object], ...] = ()
    diagnostics: Mapping[str, Any] = field(default_factory=dict)
    """The culprit's `exit_code`, `signal`, `stderr` and `protocol`, if there is a culprit; and
    `overtime`, if a side was far over its move time."""


class EngineError(Exception):
    """The process being talked to is at fault. The text continues "The engine ..."."""

    def __init__(self, termination: Termination, what: str) -> None:
        super().__init__(what)
        self.termination = termination


class MissingError(Exception):
    """This host lacks a program or a file. Another host may have it."""

    def __init__(self, message: str, side: str = "") -> None:
        super().__init__(message)
        self.side = side


class RefereeError(Exception):
    """The rules failed through no engine's fault, so the game is to be played again."""


class StoppedError(Exception):
    """The game was called off from outside."""
