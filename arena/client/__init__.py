"""A Python client for the REST API. docs/python.md is its manual."""

from registry.errors import (
    ArenaError,
    ConflictError,
    ForbiddenError,
    InvalidError,
    NotFoundError,
    TooLargeError,
    UnavailableError,
)

from .errors import NotAuthenticatedError, RunFailedError
from .pools import Pool
from .runs import Comparison, Gate, Run, Screen, SpeedTest, Tuning
from .selfplay import SelfPlay
from .site import Arena
from .sources import Source
from .values import Conditions, Engine, Game, Imported, Leaderboard, Patch, Probe, Shard, Standing

__all__ = [
    "Arena",
    "ArenaError",
    "Comparison",
    "Conditions",
    "ConflictError",
    "Engine",
    "ForbiddenError",
    "Game",
    "Gate",
    "Imported",
    "InvalidError",
    "Leaderboard",
    "NotAuthenticatedError",
    "NotFoundError",
    "Patch",
    "Pool",
    "Probe",
    "Run",
    "RunFailedError",
    "Screen",
    "SelfPlay",
    "Shard",
    "Source",
    "SpeedTest",
    "Standing",
    "TooLargeError",
    "Tuning",
    "UnavailableError",
]
