"""What was played."""

from registry.models.sql import BulkQuerySet, bulk

from .batch import Batch, Import, Ledger
from .events import EventType
from .gate import Comparison, Gate, Stage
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
from .tuning import Tuning

__all__ = [
    "Batch",
    "BulkQuerySet",
    "Comparison",
    "ControllerOutput",
    "EngineTally",
    "EventType",
    "GameRecord",
    "Gate",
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
