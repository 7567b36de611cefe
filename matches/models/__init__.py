"""What was played."""

from registry.models.sql import BulkQuerySet, bulk

from .batch import Batch, Import, Ledger
from .events import EventType
from .group import Group
from .ledger import (
    ControllerOutput,
    EngineTally,
    OpeningCursor,
    PairTally,
    RatingChange,
    ResultTally,
)
from .match import GameRecord, Match, Result
from .plans import RatingPlan, Tournament
from .run import Run
from .stage import Stage
from .stakes import Gate, Tuning

__all__ = [
    "Batch",
    "BulkQuerySet",
    "ControllerOutput",
    "EngineTally",
    "EventType",
    "GameRecord",
    "Gate",
    "Group",
    "Import",
    "Ledger",
    "Match",
    "OpeningCursor",
    "PairTally",
    "RatingChange",
    "RatingPlan",
    "Result",
    "ResultTally",
    "Run",
    "Stage",
    "Tournament",
    "Tuning",
    "bulk",
]
