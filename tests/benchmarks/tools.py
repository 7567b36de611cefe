"""Helpers with which the benchmarks time commands and print their results."""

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
    """The elapsed time, CPU time and peak memory of one command."""

    seconds: float
    cpu: float
    """The CPU seconds of the command and of every descendant that was waited for."""
    megabytes: float


def cost(argv, exits=(0,), **env):
    """Run the command `argv` in the arena's home, and return its `Cost`.

    `env` adds environment variables. The exit code must be one of `exits`.
    """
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
    """Run the arena's command line with these `arguments`, and return its `Cost`."""
    return cost([*ARENA, *arguments], **env)


def seconds(action, repeats=1):
    """Call `action` `repeats` times, and return the median time in seconds."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        action()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def report(what, value, unit="", *, at_most=None, at_least=None):
    """Print a measured `value` under the label `what`, and whether it meets any given target."""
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
