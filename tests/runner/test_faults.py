"""Two clusters on one PostgreSQL, under fire. `make faults` is the long version."""

import os
import random
import signal
import time
from collections import Counter
from contextlib import suppress
from itertools import cycle

import psycopg

from tests.support import marked_processes, mock, parent_of, wait_until

LONG = bool(os.environ.get("ARENA_TEST_LONG"))
GAMES, FAULTS = (2200, 52) if LONG else (160, 5)


def test_every_game_is_counted_once_through_kills_freezes_and_restarts(shell, postgres, tmp_path):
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
        job.says("is ready")
        return job

    def played():
        return sql("SELECT played FROM matches_run")[0][0]

    def lapse(host):
        """The short version does not wait half a minute for a lease."""
        if not LONG:
            leased = "worker LIKE %s AND lease_until IS NOT NULL"
            sql(
                f"UPDATE matches_match SET lease_until = now() WHERE {leased}",
                f"%:{clusters[host].pid}",
            )

    def kill_worker(_host):
        def kill():
            with suppress(OSError, IndexError):
                os.kill(parent_of(lot.choice(shell.engines())), signal.SIGKILL)
                return True

        wait_until(kill, "a busy worker")

    def kill_cluster(host):
        os.killpg(clusters[host].pid, signal.SIGKILL)
        clusters[host].finish(-9)
        lapse(host)
        clusters[host] = start(host)

    def freeze_cluster(host):
        os.killpg(clusters[host].pid, signal.SIGSTOP)
        lapse(host)
        time.sleep(35 if LONG else 2)
        os.killpg(clusters[host].pid, signal.SIGCONT)

    def restart_database(_host):
        postgres.control("restart", lot.choice(["fast", "immediate"]))

    lot = random.Random(8)
    for id in "abcd":
        arena("register", id, "--command", mock("--think", 0.02))
    clusters = {host: start(host) for host in ("one", "two")}
    arena(
        "run",
        "--games",
        GAMES,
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
        due = number * GAMES // (FAULTS + 3)
        wait_until(lambda due=due: played() >= due, "progress", 120)
        fault = freeze_cluster if number % 20 == 3 else kill_cluster if number == 4 else next(kinds)
        fault(lot.choice(["one", "two"]))
        faults[fault.__name__] += 1
    arena("watch", 1, "--quiet")
    for cluster in clusters.values():
        cluster.stop().expect(0)

    endings = dict(sql("SELECT termination, count(*) FROM matches_match GROUP BY 1"))
    [(again,)] = sql("SELECT count(*) FROM matches_match WHERE failures > 0")
    print(f"\n{dict(faults)}: {endings}, {again} matches played again")
    assert endings.pop("checkmate") == GAMES
    assert set(endings) <= {"worker_failure"}
    assert sql("SELECT count(*) FROM matches_gamerecord WHERE pgn <> ''") == [(GAMES,)]
    assert sum(row["games"] for row in arena("leaderboard", "--json").json) == 2 * GAMES
    assert again
    arena("verify")
    wait_until(lambda: not marked_processes(shell.mark), "every engine to end", 5)
