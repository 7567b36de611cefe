"""Timing and reporting."""

import os
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass

from tests.support import ROOT

ARENA = [sys.executable, str(ROOT / "manage.py")]


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu: float
    """Of the command and every descendant that was waited for."""
    megabytes: float


def cost(argv, exits=(0,), **env):
    started = time.perf_counter()
    env = os.environ | {name: str(value) for name, value in env.items()}
    quiet = {
        "stdout": subprocess.DEVNULL,
        "stderr": subprocess.PIPE,
        "cwd": os.environ["ARENA_HOME"],
    }
    with subprocess.Popen(list(map(str, argv)), env=env, **quiet) as process:
        errors = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    assert os.waitstatus_to_exitcode(status) in exits, errors.decode()
    return Cost(
        time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024
    )


def arena(*arguments, **env):
    return cost([*ARENA, *arguments], **env)


def seconds(action, repeats=1):
    """The median time of an action."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        action()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def report(what, value, unit="", *, at_most=None, at_least=None):
    missed = (at_most is not None and value > at_most) or (
        at_least is not None and value < at_least
    )
    bounds = [
        f"{word} {b:g}"
        for word, b in (("at least", at_least), ("at most", at_most))
        if b is not None
    ]
    target = f"  ({', '.join(bounds)}: {'MISSED' if missed else 'met'})" if bounds else ""
    print(f"{what}: {value:.4g} {unit}".rstrip() + target, flush=True)
