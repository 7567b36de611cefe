"""Checks that a worker's memory does not grow with the number of games that it plays."""

import os
import subprocess
import time
from pathlib import Path

from matches.models import Match
from tests.benchmarks.tools import ARENA, arena, report
from tests.support import marked_processes, mock


def resident_megabytes(mark):
    """Return the resident memory of the largest arena process that was started with `mark`."""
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
    arena("pool", "create", "memory")
    for id in "xy":
        arena("register", id, "--pool", "memory", "--command", mock())
    games, mark, sizes = int(5000 * options.scale), f"memory-{os.getpid()}", {}
    argv = [*ARENA, *f"run --pool memory --games {games} --no-book --quiet".split()]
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
