"""Measures self-play: the engines' share of a worker's time, and what a shard costs the site.

A shard is the compressed set of games that a worker reports at once.
"""

import base64
import json
import os
import resource
import time

from django.core.management import call_command

from matches.models import Run, Shard
from registry.formats import training_data
from runner import tasks
from runner.messages import ShardReport
from runner.services import workers
from runner.worker import loop
from tests.benchmarks.tools import report, seconds
from tests.support import program

NODES = 5000


def cpu(who):
    """Return the CPU seconds used by `who`, which is `RUSAGE_SELF` or `RUSAGE_CHILDREN`."""
    usage = resource.getrusage(who)
    return usage.ru_utime + usage.ru_stime


def start(games, *flags):
    """Queue a self-play run of this many `games`, and return it."""
    with open(os.devnull, "w") as quiet:  # noqa: PTH123
        arguments = ["e", "--games", games, "--nodes", NODES, "--detach", "--again", *flags]
        call_command("selfplay", *map(str, arguments), stdout=quiet, stderr=quiet)
    return Run.objects.latest("pk")


def play(config, run):
    """Play `run` to its end.

    Return the engines' CPU seconds, the worker's, and the elapsed seconds.
    """
    before = cpu(resource.RUSAGE_CHILDREN), cpu(resource.RUSAGE_SELF), time.perf_counter()
    while Run.objects.get(pk=run.pk).is_active:
        tasks.play_matches(config)
    tasks.process_loop(config).engines.close_idle()
    after = cpu(resource.RUSAGE_CHILDREN), cpu(resource.RUSAGE_SELF), time.perf_counter()
    return [end - begin for begin, end in zip(before, after, strict=True)]


def site_seconds(source, games, lines):
    """Return the median seconds that the site takes to lease about `games` games and store them.

    `lines` are real games as JSON, from which the shards are made.
    """
    start(10**9)
    spent = []
    for _ in range(12):
        began = time.perf_counter()
        lease = source.claim()
        claimed = time.perf_counter()
        own = [lines[number % len(lines)] for number in range(lease.games)]
        content = base64.b64encode(training_data.pack(own)).decode()
        fingerprints = [hash(str(lease.first + n)) % 2**48 for n in range(lease.games)]
        # The made-up speed makes the site lease chunks of this size.
        shard = ShardReport(content, len(own), 0, fingerprints, 0, 0, [], len(own) / games)
        packed = time.perf_counter()
        source.report_shard(lease, shard, None)
        spent.append(claimed - began + time.perf_counter() - packed)
    Run.objects.filter(pk=lease.run).update(status=Run.Status.ABORTED)
    assert games / 2 <= lease.games <= 4 * games
    return sorted(spent[2:])[5]


def measure(options):
    call_command("register", "e", command=str(options.engine or program("stockfish")))
    call_command("pool", "update", "default", "--game", "chess")
    loop.LINGER_SECONDS = 0
    # One job on one core stands for a machine whose cores are all busy.
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    config = workers.WorkerConfig("bench", 1)
    source = tasks.source_for(config, lambda: False)
    source.sign_on()
    play(config, start(1))
    run = start(max(int(60 * options.scale), 2))
    engines, worker, wall = play(config, run)
    report(
        "The engines' share of the CPU time", 100 * engines / (engines + worker), "%", at_least=95
    )
    report("The engines' share of the time that passed", 100 * engines / wall, "%", at_least=95)
    run.refresh_from_db()
    report("The worker's time for a move", 1e6 * worker / run.selfplay.positions, "µs")
    report("A game's size", run.selfplay.size / run.played, "bytes")
    shards = [bytes(shard.content) for shard in Shard.objects.filter(run=run)]
    games = [game for shard in shards for game in training_data.games_in(shard)]
    lines = [json.dumps(game) for game in games]
    writers = {
        "text": lambda: [list(training_data.as_text(g, all_positions=False)) for g in games],
        "pgn": lambda: list(map(training_data.as_pgn, games)),
    }
    for name, write in writers.items():
        report(f"Writing {name}", run.selfplay.positions / seconds(write, 3), "positions a second")
    for size in (10, 100, 1000):
        report(
            f"The site's time for a shard of {size} games",
            1000 * site_seconds(source, size, lines),
            "ms",
        )
