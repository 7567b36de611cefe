"""Measures games per second between two Python agents that move instantly, at Connect Four.

The games are started both from the command line and through the Python client.
"""

import statistics
import time

from arena.client import Arena
from tests.benchmarks.tools import arena, report
from tests.support import AGENTS

TARGET = 400
"""The minimum number of games per second."""


def measure(options):
    games = 2 * int(1000 * options.scale)
    arena("pool", "create", "four", "--game", "openspiel:connect_four")
    for id in ("one", "two"):
        arena("register", id, "--pool", "four", "--agent", f"{AGENTS}:Instant")
    for what, command in (
        ("compare", ("compare", "one", "two")),
        ("run --batch-size 50", ("run", "--quiet", "--batch-size", 50)),
        ("run --quiet", ("run", "--quiet")),
        ("run", ("run",)),
    ):
        runs = [arena(*command, "--games", games, "--jobs", 2) for _ in range(options.repeats)]
        speed = games / statistics.median(run.seconds for run in runs)
        report(f"{what}, the whole command", speed, "games/s", at_least=TARGET)
    started = time.perf_counter()
    with Arena.local(jobs=2) as local:
        pool = local.pool("four")
        report("Arena.local, until its first answer", time.perf_counter() - started, "s")
        for what, start in (
            ("gate", lambda: pool.gate("two", against="one", games=games)),
            ("rate", lambda: pool.rate(games=games)),
        ):
            started = time.perf_counter()
            start().wait()
            speed = games / (time.perf_counter() - started)
            report(f"the client's {what}", speed, "games/s", at_least=TARGET)
