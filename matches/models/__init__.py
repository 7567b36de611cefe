"""What was played."""

from .batch import Batch, Import, Ledger
from .gate import Gate
from .ledger import (
    ControllerOutput,
    EngineTally,
    OpeningCursor,
    PairTally,
    RatingChange,
    ResultTally,
)
from .match import GameRecord, Match, Result
from .run import Run

__all__ = [
    "Batch",
    "ControllerOutput",
    "EngineTally",
    "GameRecord",
    "Gate",
    "Import",
    "Ledger",
    "Match",
    "OpeningCursor",
    "PairTally",
    "RatingChange",
    "Result",
    "ResultTally",
    "Run",
]
