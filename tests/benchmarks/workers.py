"""Measures how busy the workers stay when games differ widely in length."""

import os
import subprocess
from pathlib import Path

from chess import Board, Move

from matches.models import Match, Run
from registry.book import for_chess
from registry.conditions import Conditions
from tests.benchmarks.tools import ARENA, arena, report

JOBS = 8
SLEEPER = Path(__file__).with_name("sleeper.sh")


def busy_share():
    """Return two percentages of the job slots' time that the latest run spent in games.

    Both start with the first game. The first ends with the last result, and the second with the
    start of the last game.
    """
    games = Match.objects.filter(run=Run.objects.first()).exclude(result="")
    spans = list(games.values_list("started_at", "reported_at"))
    first, last = min(start for start, _ in spans), max(start for start, _ in spans)
    playing = sum((min(end, last) - start).total_seconds() for start, end in spans)
    whole = sum((end - start).total_seconds() for start, end in spans)
    ending = max(end for _, end in spans)
    return (
        100 * s / JOBS / (t - first).total_seconds() for s, t in ((whole, ending), (playing, last))
    )


def measure(options):
    book = Path(os.environ["ARENA_HOME"], "book.epd")
    positions = for_chess(Conditions())[1].decode().splitlines()
    book.write_text("\n".join(f for f in positions if Board(f).is_legal(Move.from_uci("e2e4"))))
    for id in "abcd":
        arena("register", id, "--command", f"{SLEEPER} {{seed}} 0.3")
    # Every game is new, or a gate would stop at the repeats.
    flags = ["--jobs", JOBS, "--depth", 1, "--max-actions", 1, "--openings", book]
    games = 2 * int(200 * options.scale)
    for what, command, target in (
        ("--no-overlap", ["run", "--games", games // 5, "--no-overlap"], None),
        ("no flags", ["run", "--games", games], 98),
        ("a gate", ["gate", "a", "--against", "b", "--games", games, "--threshold", 0.1], 98),
    ):
        subprocess.run([*ARENA, *map(str, command + flags)], capture_output=True)
        whole, steady = busy_share()
        report(f"Workers busy, {JOBS} jobs, {what}", whole, "%")
        report("  while games were left to start", steady, "%", at_least=target)
