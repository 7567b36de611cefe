"""Measures how many games per second one site can accept from simulated HTTP workers."""

import os
import re
import subprocess
import threading
import time
from collections import Counter
from dataclasses import replace

import httpx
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
from runner.worker.chunk import Chunk, next_size
from tests.benchmarks.tools import ARENA, arena, report
from tests.postgres import binaries, private_server
from tests.support import program

HEARTBEAT_SECONDS = 5
# Each entry has the number of workers, the seconds that a game takes, and the target in games per
# second.
LOADS = [(20, 0.01, 400), (200, 1, None)]


def a_real_game():
    """Play and return one Stockfish game, so that simulated reports have a realistic size."""
    seat = Seat("stockfish", program("stockfish"))
    with ProcessPoller() as poller:
        return referee.play(
            jobs.new("chess", [seat] * 2, Conditions(nodes=1000)), EnginePool(poller)
        )


def play(lease, source, played, game_seconds):
    """Sleep through the games of `lease`, report each as a worker does, and return their number.

    Each report is a copy of the game `played`.
    """
    games, number = Chunk(lease, source), 0
    while game := games.next_game():
        time.sleep(game_seconds)
        # Each game gets different moves, or they would all be repeats.
        moves = replace(played.sheet.chess, names=f"{played.sheet.chess.names} x{game.match}")
        games.end(Report.of(replace(played, sheet=replace(played.sheet, chess=moves))))
        number += 1
        games.give_back_if_late()
        if games.seconds_to_report() < game_seconds:
            games.send()
    games.send()
    return number


def simulate(url, played, meanwhile, workers, game_seconds, warm_up=10):
    """Run this many simulated `workers` against the site at `url`, while `meanwhile` is called.

    The call follows `warm_up` seconds of play. Return the games per second during it, and a count
    of the workers' errors by message.
    """
    call, errors, stop = site.call, Counter(), threading.Event()

    def counted(*arguments):
        try:
            return call(*arguments)
        except Exception as error:
            errors[str(error)] += 1
            raise

    def work(number):
        source = HttpSource(WorkerConfig(f"host{number}:{workers}", 1, url=url), stop.is_set)
        source.sign_on()
        last_heartbeat, size = time.monotonic(), 1
        while not stop.is_set():
            if lease := source.claim(size):
                games = play(lease, source, played, game_seconds)
                size = next_size(games, games * game_seconds)
            else:
                time.sleep(source.poll_seconds[1])
            if time.monotonic() - last_heartbeat > HEARTBEAT_SECONDS:
                source.heartbeat()
                last_heartbeat = time.monotonic()
        source.sign_off()

    site.call = counted
    threads = [threading.Thread(target=work, args=(number,)) for number in range(workers)]
    for thread in threads:
        thread.start()
    time.sleep(warm_up)
    before, started = counted_games(url), time.monotonic()
    try:
        meanwhile()
        rate = (counted_games(url) - before) / (time.monotonic() - started)
    finally:
        stop.set()
    for thread in threads:
        thread.join()
    site.call = call
    return rate, errors


def counted_games(url):
    """Return the number of games that the site at `url` has counted in its runs."""
    headers = {"Authorization": f"Token {settings.ARENA_TOKEN}"}
    runs = httpx.get(f"{url}/api/v1/runs/", headers=headers, timeout=60).json()["results"]
    return sum(run["played"] for run in runs)


def on(name, database, played, seconds):
    """Serve a site on the URL `database`, and report its throughput under each of the `LOADS`.

    `name` labels the database in the output. Each load is measured for `seconds`.
    """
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
            for workers, game_seconds, target in LOADS:
                rate, errors = simulate(
                    url, played, lambda: time.sleep(seconds), workers, game_seconds
                )
                what = f"{workers} HTTP workers, games of {game_seconds} s, {name}"
                report(what, rate, "games/s", at_least=target)
                report("  errors", errors.total(), at_most=0)
                print(*errors, sep="\n", end="")
        finally:
            process.terminate()
    arena("verify", **env)


def measure(options):
    played, seconds = a_real_game(), 60 * options.scale
    on("SQLite", "", played, seconds)
    if binaries():
        with private_server() as server:
            on("PostgreSQL", server.url, played, seconds)
