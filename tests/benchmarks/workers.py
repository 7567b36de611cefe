"""How busy workers are kept, and whether their memory grows."""

import os
import subprocess
import time
from pathlib import Path

from chess import Board, Move

from matches.models import Match, Run
from registry.services import books
from tests.benchmarks.tools import ARENA, arena, report
from tests.support import marked_processes, mock

JOBS = 8
SLEEPER = Path(__file__).with_name("sleeper.sh")


def busy_share():
    """Time in games over slot time, from the first game's start to the last one's."""
    games = Match.objects.filter(batch__run=Run.objects.first()).exclude(result="")
    spans = list(games.values_list("started_at", "reported_at"))
    first, last = min(start for start, _ in spans), max(start for start, _ in spans)
    playing = sum((min(end, last) - start).total_seconds() for start, end in spans)
    whole = sum((end - start).total_seconds() for start, end in spans)
    ending = max(end for _, end in spans)
    return (
        100 * s / JOBS / (t - first).total_seconds() for s, t in ((whole, ending), (playing, last))
    )


def resident_megabytes(mark):
    """Of the largest process of the cluster."""
    sizes = [0.0]
    for pid, line in marked_processes(mark).items():
        if "manage.py" in line:
            sizes.append(
                int(Path(f"/proc/{pid}/statm").read_text().split()[1])
                * os.sysconf("SC_PAGESIZE")
                / 2**20
            )
    return max(sizes)


def measure(options):
    book = Path(os.environ["ARENA_HOME"], "book.epd")
    positions = books.BUILT_IN.read_text().splitlines()
    book.write_text("\n".join(f for f in positions if Board(f).is_legal(Move.from_uci("e2e4"))))
    for id in "abcd":
        arena("register", id, "--command", f"{SLEEPER} {{seed}} 0.3")
    # Every game is new, or a gate would stop at the repeats.
    flags = ["--jobs", JOBS, "--depth", 1, "--max-actions", 1, "--openings", book]
    games = 2 * int(200 * options.scale)
    for what, command, target in (
        ("waves", ["run", "--games", games // 5], None),
        ("--overlap", ["run", "--games", games, "--overlap"], 95),
        ("a gate", ["gate", "a", "--against", "b", "--games", games, "--threshold", 0.1], 95),
    ):
        subprocess.run([*ARENA, *map(str, command + flags)], capture_output=True)
        whole, steady = busy_share()
        report(f"Workers busy, {JOBS} jobs, {what}", whole, "%", at_least=target)
        report("  while games were left to start", steady, "%")

    arena("pool", "create", "memory")
    for id in "xy":
        arena("register", id, "--pool", "memory", "--command", mock())
    games, mark, sizes = int(5000 * options.scale), f"memory-{os.getpid()}", {}
    argv = [*ARENA, *f"run --pool memory --games {games} --no-book --reuse-engines --quiet".split()]
    with subprocess.Popen(
        argv, env=os.environ | {"MARK": mark}, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as run:
        while run.poll() is None:
            time.sleep(0.5)
            if 0 < (played := Match.objects.filter(pool__name="memory").count()) < games * 0.98:
                sizes[played] = resident_megabytes(mark)
    assert run.returncode == 0
    early = min(played for played in sizes if played >= games / 10)
    report(f"A worker's memory after {early} games", sizes[early], "MB")
    report(f"  after {max(sizes)} games", sizes[max(sizes)], "MB", at_most=150)
