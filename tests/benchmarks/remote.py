"""How many games a second one site takes from simulated HTTP workers."""

import os
import re
import subprocess
import threading
import time
from collections import Counter
from dataclasses import replace

from django.conf import settings

from registry.conditions import Conditions
from registry.services import site
from runner.games import referee
from runner.games.engine_pool import EnginePool
from runner.games.process.poller import ProcessPoller
from runner.job import Seat
from runner.messages import (
    Report,
)
from runner.services import jobs
from runner.services.workers import WorkerConfig
from runner.sources.http import HttpSource
from tests.benchmarks.tools import ARENA, arena, report
from tests.postgres import binaries, private_server
from tests.support import program

WORKERS, GAME_SECONDS, HEARTBEAT_SECONDS = 200, 1, 5


def a_real_game():
    """So that each report has the size of one."""
    seat = Seat("stockfish", program("stockfish"))
    with ProcessPoller() as poller:
        return referee.play(
            jobs.new("chess", [seat] * 2, Conditions(nodes=1000)), EnginePool(poller)
        )


def simulate(url, played, seconds):
    """Returns the games a second once all have signed on, and the errors by their text."""
    call, errors, reported, stop = site.call, Counter(), [], threading.Event()

    def counted(*arguments):
        try:
            return call(*arguments)
        except Exception as error:
            errors[str(error)] += 1
            raise

    def work(number):
        source = HttpSource(WorkerConfig(f"host{number}:1", 1, url=url), stop.is_set)
        source.sign_on()
        beaten = time.monotonic()
        while not stop.is_set():
            lease = source.claim()
            time.sleep(GAME_SECONDS if lease else source.poll_seconds[1])
            if lease:
                # Each game is another, or they would all be repeats.
                text = played.record.text.replace(" {", f" x{lease.match} {{", 1)
                source.settle(
                    lease, Report.of(replace(played, record=replace(played.record, text=text)))
                )
                reported.append(time.monotonic())
            if time.monotonic() - beaten > HEARTBEAT_SECONDS:
                source.heartbeat()
                beaten = time.monotonic()
        source.sign_off()

    site.call = counted
    threads = [threading.Thread(target=work, args=(number,)) for number in range(WORKERS)]
    for thread in threads:
        thread.start()
    time.sleep(15)
    started = time.monotonic()
    time.sleep(seconds)
    games = sum(at > started for at in reported)
    stop.set()
    for thread in threads:
        thread.join()
    site.call = call
    return games / seconds, errors


def on(name, database, played, seconds):
    env = {"DATABASE_URL": database}
    for id in "abcdefgh":
        arena("register", id, "--command", f"./{id}", **env)
    arena("pool", "update", "default", "--game", "chess", "--nodes", 1000, **env)
    arena("run", "--games", 10**6, "--detach", **env)
    env = os.environ | env
    made = [*ARENA, "token", "far", "--role", "controller"]
    settings.ARENA_TOKEN = subprocess.check_output(made, env=env, text=True).strip()
    serve = [*ARENA, "serve", "--port", "0", "--jobs", "0"]
    with subprocess.Popen(serve, env=env, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = next(m[0] for line in process.stdout if (m := re.search(r"http://[\d.:]+", line)))
            rate, errors = simulate(url, played, seconds)
        finally:
            process.terminate()
    arena("verify", **env)
    report(f"{WORKERS} HTTP workers, games of {GAME_SECONDS} s, {name}", rate, "games/s")
    report("  errors", errors.total(), at_most=0)
    print(*errors, sep="\n", end="")


def measure(options):
    played, seconds = a_real_game(), 60 * options.scale
    on("SQLite", "", played, seconds)
    if binaries():
        with private_server() as server:
            on("PostgreSQL", server.url, played, seconds)
