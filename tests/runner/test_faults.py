"""Tests that each game counts once while workers, the database and the site fail.

`make faults` runs a longer version.
"""

import os
import random
import signal
import time
from collections import Counter
from contextlib import suppress
from itertools import cycle

import psycopg
import pytest

from matches.models import GameRecord, Match, Run
from tests.browser import address_of
from tests.proxies import unreliable
from tests.support import (
    assert_ledger_consistent,
    expire_leases,
    marked_processes,
    mock,
    parent_of,
    wait_until,
)

pytestmark = pytest.mark.slow

LONG = bool(os.environ.get("ARENA_TEST_LONG"))
FAULTS = 52 if LONG else 5
# `chunk` is the size that the largest chunk must at least reach. Quick games come in chunks of 64,
# but a loaded machine gets smaller ones.
speeds = pytest.mark.parametrize(
    ("think", "games", "chunk"),
    [(0.02, 2200 if LONG else 160, 2), (0, 40_000 if LONG else 3000, 8)],
    ids=["small chunks", "large chunks"],
)
NETWORK_FAULTS = ("request lost", "reply lost", "repeated", "error page", "cut")


def kill_busy_process(shell, rng):
    """Kill a random worker process that has an engine running. Wait for one if necessary."""

    def kill():
        with suppress(OSError, IndexError):
            os.kill(parent_of(rng.choice(shell.engines())), signal.SIGKILL)
            return True

    wait_until(kill, "a busy worker")


@speeds
def test_every_game_is_counted_once_through_kills_freezes_and_restarts(
    shell, postgres, tmp_path, think, games, chunk
):
    def arena(*arguments):
        return shell(*arguments, DATABASE_URL=postgres.url)

    def sql(statement, *values):
        with psycopg.connect(postgres.url, autocommit=True) as database:
            cursor = database.execute(statement, values)
            return cursor.fetchall() if cursor.description else None

    def start(host):
        job = shell.start(
            "qcluster", "--jobs", 2, DATABASE_URL=postgres.url, ARENA_HOME=tmp_path / host
        )
        job.wait_for_output("is ready")
        return job

    def played():
        return sql("SELECT played FROM matches_run")[0][0]

    def expire_leases(host):
        """Expire the leases of `host` now. Only the long version waits for them to lapse."""
        if not LONG:
            leased = "worker LIKE %s AND lease_until IS NOT NULL"
            sql(
                f"UPDATE matches_match SET lease_until = now() WHERE {leased}",
                f"%:{clusters[host].pid}",
            )

    def kill_worker(_host):
        kill_busy_process(shell, rng)

    def kill_cluster(host):
        os.killpg(clusters[host].pid, signal.SIGKILL)
        clusters[host].finish(-9)
        expire_leases(host)
        clusters[host] = start(host)

    def freeze_cluster(host):
        os.killpg(clusters[host].pid, signal.SIGSTOP)
        expire_leases(host)
        time.sleep(35 if LONG else 2)
        os.killpg(clusters[host].pid, signal.SIGCONT)

    def restart_database(_host):
        postgres.control("restart", rng.choice(["fast", "immediate"]))

    rng = random.Random(8)
    for id in "abcd":
        arena("register", id, "--command", mock("--think", think))
    clusters = {host: start(host) for host in ("one", "two")}
    arena(
        "run",
        "--games",
        games,
        "--batch-size",
        4,
        "--overlap",
        "--detach",
        "--no-book",
        "--depth",
        1,
    )
    kinds = cycle([kill_worker, restart_database, kill_cluster, kill_worker, restart_database])
    faults = Counter()
    for number in range(1, FAULTS + 1):
        due = number * games // (FAULTS + 3)
        wait_until(lambda due=due: played() >= due, "progress", 120)
        fault = freeze_cluster if number % 20 == 3 else kill_cluster if number == 4 else next(kinds)
        fault(rng.choice(["one", "two"]))
        faults[fault.__name__] += 1
    arena("watch", 1, "--quiet")
    for cluster in clusters.values():
        cluster.stop().expect(0)

    endings = dict(sql("SELECT termination, count(*) FROM matches_match GROUP BY 1"))
    [(again,)] = sql("SELECT count(*) FROM matches_match WHERE failures > 0")
    print(f"\n{dict(faults)}: {endings}, {again} matches played again")
    assert endings.pop("checkmate") == games
    assert set(endings) <= {"worker_failure"}
    assert sql("SELECT count(*) FROM matches_gamerecord WHERE sheet <> ''") == [(games,)]
    assert sum(row["games"] for row in arena("leaderboard", "--json").json) == 2 * games
    assert again
    assert max(sql("SELECT count(*) FROM matches_match GROUP BY lease"))[0] >= chunk
    arena("verify")
    wait_until(lambda: not marked_processes(shell.mark), "every engine to end", 5)


@speeds
def test_http_workers_count_every_game_once_through_kills_lost_replies_and_an_outage(
    shell, arena, tmp_path, capsys, think, games, chunk
):
    def start(host):
        env = {"ARENA_HOME": tmp_path / host, "ARENA_TOKEN": token, "DATABASE_URL": ""}
        job = shell.start("worker", "--url", proxy.url, "--jobs", 2, **env)
        job.wait_for_output("is ready")
        return job

    def kill_worker(_host):
        kill_busy_process(shell, rng)

    def kill_cluster(host):
        os.killpg(clusters[host].pid, signal.SIGKILL)
        clusters[host].finish(-9)
        if not LONG:
            expire_leases(Match.objects.filter(worker__contains=f":{clusters[host].pid}-"))
        proxy.fault = lambda path: "" if "sign-on" in path else draw_network_fault(path)
        clusters[host] = start(host)

    def kill_site(_host, seconds=0):
        for pid, command in marked_processes(shell.mark).items():
            if "gunicorn" in command or " serve " in command:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
        sites[-1].finish(-9)
        time.sleep(seconds)
        sites.append(shell.start("serve", "--port", url.rpartition(":")[2], "--jobs", 0))
        address_of(sites[-1])

    def outage(host):
        kill_site(host, 60 if LONG else 2)

    def draw_network_fault(_path):
        drawn = rng.choices([*NETWORK_FAULTS, ""], [1, 1, 1, 1, 1, 60])[0]
        net_faults[drawn] += 1
        return drawn

    rng, faults, net_faults = random.Random(18), Counter(), Counter()
    token = arena("token", "far", "--role", "controller").out.strip()
    for id in "abcd":
        arena("register", id, "--command", mock("--think", think))
    sites = [shell.start("serve", "--port", 0, "--jobs", 0)]
    url = address_of(sites[0])
    with unreliable(url) as proxy:
        clusters = {host: start(host) for host in ("one", "two")}
        proxy.fault = draw_network_fault
        arena("run", "--games", games, "--overlap", "--detach", "--no-book", "--depth", 1)
        kinds = cycle([kill_worker, kill_site, kill_cluster, kill_worker])
        for number in range(1, FAULTS + 1):
            due = number * games // (FAULTS + 3)
            wait_until(lambda due=due: Run.objects.get().played >= due, "progress", 120)
            fault = outage if number % 25 == 4 else next(kinds)
            fault(rng.choice(["one", "two"]))
            faults[fault.__name__] += 1
        arena("watch", Run.objects.get().pk, "--quiet")
        for job in (*clusters.values(), sites[-1]):
            job.stop().expect(0)

    endings = Counter(Match.objects.values_list("termination", flat=True))
    again = Match.objects.filter(failures__gt=0).count()
    with capsys.disabled():
        print(
            f"\n{dict(faults)}, {dict(net_faults)}: {dict(endings)}, {again} matches played again"
        )
    assert endings.pop("checkmate") == games
    assert set(endings) <= {"worker_failure"}
    assert max(Counter(Match.objects.values_list("lease", flat=True)).values()) >= chunk
    assert net_faults.keys() >= set(NETWORK_FAULTS)
    assert sum(bool(record.pgn) for record in GameRecord.objects.all()) == games
    assert sum(row["games"] for row in arena.json("leaderboard")) == 2 * games
    assert_ledger_consistent()
    wait_until(lambda: not marked_processes(shell.mark), "every process to end", 5)
