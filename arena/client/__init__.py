"""A Python client for Engine Arena's REST API. It does not import Django.

Start with `Arena`, which connects to a site or starts a local one:

    with Arena.local(jobs=2) as arena:
        pool = arena.pool("c4", game="openspiel:connect_four")
        engine = pool.register("step-0", agent="play.py:load", files=["net.npz"], step=0)
        print(pool.gate(engine).wait().promoted)

A request that fails raises an `ArenaError`, whose `code` is the API's error code.
"""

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
