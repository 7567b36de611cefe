"""Load-tests the public pages of a pool with 200 engines and a million games, as workers report."""

import http.client
import os
import random
import re
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
from django.conf import settings
from django.db import connection
from django.db.models import F

from arena.services import accounts
from arena.services.roles import Role
from matches.models import GameRecord
from tests.benchmarks import history, remote
from tests.benchmarks.tools import ARENA, arena, report
from tests.support import TESTER

HOME = "/public/default/"
VISITORS, WORKERS, GAME_SECONDS, SECONDS = 8, 20, 1, 6
REAL_EVERY = 50
"""One game in this many has a real record. The simulated visitors ask only for those games."""


def prepare(games, played):
    """Fill a public pool with this many `games`, and queue three comparisons and a long run.

    `played` is a real game, whose scoresheet every `REAL_EVERY`th record gets.
    """
    history.grow_to(games)
    real = GameRecord.objects.alias(rest=F("pk") % REAL_EVERY).filter(rest=0)
    real.update(sheet=played.sheet.dumps(), given_pgn="")
    if not history.IS_SQLITE:
        # On a real server, autovacuum would have analyzed these tables as they grew.
        connection.cursor().execute("VACUUM ANALYZE")
    arena("pool", "update", "default", "--public", "--no-book")
    for engine in ("e1", "e2", "e3"):
        arena("compare", engine, "e0", "--sprt", 0, 1, "--detach")
    arena("run", "--games", 10**6, "--detach")


def a_game(rng, games):
    """Return the path of the page of a random game that has a real record."""
    return f"games/{REAL_EVERY * rng.randint(1, games // REAL_EVERY)}.html"


def any_page(rng, games):
    """Return the path of a random public page: a list, a test, an engine, a game or a game list.

    Few games are asked for twice.
    """
    pages = {
        rng.choice(("index.html", "index.html", "crosstable.html", "progress.html")): 35,
        rng.choice(("tests/latest.html", "tests/1.html", "tests/2.html", "tests/3.html")): 20,
        f"engines/e{rng.randrange(history.ENGINES)}.html": 20,
        a_game(rng, games): 20,
        f"games/all/before-{rng.randint(100, games)}.html": 5,
    }
    return f"{rng.choices(list(pages), list(pages.values()))[0]}?{rng.random()}"


def visit(url, choose, games, seconds):
    """Request pages from `url` without a pause for `seconds`, and return the time that each took.

    `choose(rng, games)` returns the path of the next page.
    """
    site, rng = http.client.HTTPConnection(url.removeprefix("http://")), random.Random()
    times, end = [], time.monotonic() + seconds
    while (started := time.monotonic()) < end:
        site.request("GET", HOME + (path := choose(rng, games)))
        with site.getresponse() as response:
            response.read()
            assert response.status == 200, path
        # Each request gets a connection of its own, as it would behind nginx.
        site.close()
        times.append(time.monotonic() - started)
    return times


def cpu_of(pid):
    """Return the CPU seconds used by the process `pid` and its descendants."""
    ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK") + sum(map(cpu_of, children))


def load(games, played, seconds):
    """Start the site, and report how fast it serves visitors while simulated workers report games.

    Each kind of traffic lasts for `seconds`. The workers report copies of the game `played`.
    """
    settings.ARENA_TOKEN = accounts.make_token("far", Role.CONTROLLER, actor=TESTER)
    serve = [*ARENA, "serve", "--port", "0", "--jobs", "0"]
    with subprocess.Popen(serve, stdout=subprocess.PIPE, text=True) as site:

        def visitors():
            cpu = cpu_of(site.pid)
            time.sleep(seconds)
            report("The site without visitors", (cpu_of(site.pid) - cpu) / seconds, "cores")
            for what, choose, target in (("All kinds", any_page, 200), ("Games", a_game, None)):
                cpu, started = cpu_of(site.pid), time.monotonic()
                with ThreadPoolExecutor(VISITORS) as threads:
                    visits = [
                        threads.submit(visit, url, choose, games, seconds) for _ in range(VISITORS)
                    ]
                times = sorted(took for future in visits for took in future.result())
                rate = len(times) / (time.monotonic() - started)
                report(what, rate, "pages/s", at_least=target)
                report("  the slowest of 95%", 1000 * times[int(0.95 * len(times))], "ms")
                cpu = cpu_of(site.pid) - cpu
                report("  the site's CPU, with the reports", 1000 * cpu / len(times), "ms a page")

        try:
            url = next(m[0] for line in site.stdout if (m := re.search(r"http://[\d.:]+", line)))
            while not httpx.get(f"{url}{HOME}ratings.csv", timeout=60).is_success:
                time.sleep(0.2)
            rate, errors = remote.simulate(url, played, visitors, WORKERS, GAME_SECONDS, 3)
        finally:
            site.terminate()
    report(f"Meanwhile {WORKERS} HTTP workers, games of {GAME_SECONDS} s", rate, "games/s")
    report("  errors", errors.total(), at_most=0)


def publish():
    """Report the cost of writing the public pages to files, the first time and the second."""
    for what in ("publish", "publish again"):
        cost = arena("publish", "site")
        report(what, cost.seconds, f"s, {cost.cpu:.1f} s of CPU, {cost.megabytes:.0f} MB")


def measure(options):
    games, played = int(10**6 * options.scale) // 8 * 8, remote.a_real_game()
    prepare(games, played)
    load(games, played, SECONDS)
    publish()
