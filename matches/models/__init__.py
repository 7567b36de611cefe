"""What was played."""

from .batch import Batch, Import, Ledger
from .gate import Gate
from .ledger import EngineTally, OpeningCursor, PairTally, RatingChange
from .match import GameRecord, Match, Result
from .run import Run

__all__ = [
    "Batch",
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
    "Run",
]
