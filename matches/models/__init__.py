"""The models of play: runs, stages, batches, matches, records, tallies and Elo changes."""

from .alias import Alias
from .batch import Batch, Import, Ledger
from .events import EventType
from .experiment_details import Gate, Merge, Tuning
from .group import Group
from .ledger import (
    ControllerOutput,
    DayTally,
    EngineTally,
    OpeningCursor,
    PairTally,
    RatingChange,
    ResultTally,
)
from .match import Match, Result
from .plans import RatingPlan, Tournament
from .record import GameRecord
from .run import Run
from .selfplay import Chunk, SelfPlay, Shard
from .speed_test import SpeedTest
from .stage import Stage

__all__ = [
    "Alias",
    "Batch",
    "Chunk",
    "ControllerOutput",
    "DayTally",
    "EngineTally",
    "EventType",
    "GameRecord",
    "Gate",
    "Group",
    "Import",
    "Ledger",
    "Match",
    "Merge",
    "OpeningCursor",
    "PairTally",
    "RatingChange",
    "RatingPlan",
    "Result",
    "ResultTally",
    "Run",
    "SelfPlay",
    "Shard",
    "SpeedTest",
    "Stage",
    "Tournament",
    "Tuning",
]
