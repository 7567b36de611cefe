"""Tests what a worker does with a job, and with its engines between jobs."""

import json
import os
import time
from dataclasses import replace

import pytest

from matches.models import Batch, Match
from registry.conditions import Conditions
from registry.models import Pool
from runner import tasks
from runner.games import engine_pool
from runner.games.protocols import PROTOCOLS
from runner.job import File, Job, Limit, Seat, UnknownJobError
from runner.messages import Lease
from runner.services import declines, workers
from runner.worker import loop
from runner.worker.chunk import Chunk
from runner.worker.watcher import Watcher
from tests.support import ROOT, wait_until

SEAT = Seat("a", "./a", "uci", Limit(nodes=5), options=(("Hash", "1"),), files=(File("n", "0"),))
JOB = Job("chess", SEAT, replace(SEAT, limit=Limit(tc="1+1")), Conditions(nodes=5))


def test_a_job_survives_json():
    assert Job.from_json(json.loads(json.dumps(JOB.to_json())), PROTOCOLS) == JOB


@pytest.mark.parametrize(
    ("path", "value", "named"),
    [
        ("version", 99, "job version 99"),
        ("game", "go", "game 'go'"),
        ("game", "", "game ''"),
        ("variant", "Duck", "variant 'Duck'"),
        ("gaviota", True, "key 'gaviota'"),
        ("conditions.ponder", True, "condition 'ponder'"),
        ("conditions.on_failure", "replay", "on_failure 'replay'"),
        ("black.protocol", "usi", "protocol 'usi'"),
        ("black.protocol", "5duci", "protocol '5duci'"),
        ("white.build", "make", "key 'build'"),
        ("white.limit.mate", 3, "key 'mate'"),
    ],
)
def test_a_job_with_anything_unknown_is_not_understood(path, value, named):
    part = data = JOB.to_json()
    *parents, key = path.split(".")
    for parent in parents:
        part = part[parent]
    part[key] = value
    with pytest.raises(UnknownJobError, match=named):
        Job.from_json(data, PROTOCOLS)


@pytest.fixture
def task(shell, arena, register, tmp_path, monkeypatch):
    """Return a function that runs the worker's django-q2 task in this process.

    Engine a logs the commands that it receives to the file `journal`.
    """
    register(a=["--journal", tmp_path / "journal"], b=[])
    arena("pool", "update", "default", "--game", "chess", "--reuse-engines")
    monkeypatch.setattr(loop, "LINGER_SECONDS", 0)
    config = workers.WorkerConfig("here", 1)
    workers.sign_on(config)
    yield lambda: tasks.play_matches(config)
    tasks.process_loop(config).engines.close_idle()
    tasks.process_loop.cache_clear()


def processes_in(journal):
    """Return the IDs of the engine processes that have written to `journal`."""
    return {line.split()[0] for line in journal.read_text().splitlines()}


@pytest.mark.parametrize("unknown", ["condition", "game"])
def test_a_newer_releases_match_is_declined_and_not_played(task, arena, tmp_path, unknown):
    arena("run", "--games", 1, "--detach")
    workers.sign_on(workers.WorkerConfig("newer", 1))
    if unknown == "game":
        Pool.objects.update(game="go")
    else:
        Batch.objects.update(conditions=Batch.objects.get().conditions | {"ponder": True})
    task()
    assert Match.objects.values_list("status", "failures").get() == ("scheduled", 0)
    assert f"does not know the {unknown}" in declines.current().first().reason
    assert not (tmp_path / "journal").exists()


def test_engines_outlast_a_task_until_they_have_been_idle_too_long(
    task, arena, tmp_path, monkeypatch
):
    for _ in range(2):
        arena("run", "--games", 1, "--detach")
        task()
    assert (Match.objects.valid().count(), len(processes_in(tmp_path / "journal"))) == (2, 1)
    monkeypatch.setattr(engine_pool, "IDLE_SECONDS", 0)
    tasks.process_loop(workers.WorkerConfig("here", 1)).close_idle_engines()
    assert (tmp_path / "journal").read_text().endswith("quit\n")


@pytest.mark.parametrize("until", ["idle", "shutdown"])
@pytest.mark.slow
def test_a_standing_worker_closes_idle_engines_between_tasks(
    shell, arena, register, tmp_path, until
):
    journal = tmp_path / "journal"
    register(a=["--journal", journal], b=[])
    arena("run", "--games", 1, "--reuse-engines", "--detach")
    seconds = loop.LINGER_SECONDS + 1 if until == "idle" else 3600
    (tmp_path / "sitecustomize.py").write_text(
        f"from runner.games import engine_pool\nengine_pool.IDLE_SECONDS = {seconds}"
    )
    worker = shell.start("qcluster", PYTHONPATH=os.pathsep.join([str(tmp_path), str(ROOT)]))
    wait_until(Match.objects.valid().exists, "the game")
    assert len(shell.engines()) == 2
    if until == "idle":
        wait_until(lambda: not shell.engines(), "the idle engines to be closed")
    worker.stop().expect(0)
    assert journal.read_text().splitlines()[-2].endswith("go depth 1")
    assert journal.read_text().endswith("quit\n")


def test_only_a_capped_engines_game_ends_when_its_lease_cannot_be_renewed():
    watcher = Watcher(None, str)
    with watcher.watching(Chunk(Lease("token", 1, 0.001, [], []), None)):
        time.sleep(0.01)
        assert not watcher.lost()
        watcher.end_with_lease()
        assert watcher.lost()


@pytest.mark.parametrize(
    ("flags", "engine", "starts"),
    [([], [], 1), (["--no-reuse-engines"], [], 3), ([], ["--random", "{seed}"], 3)],
)
@pytest.mark.slow
def test_an_engine_is_kept_between_games_unless_it_takes_a_seed(
    shell, register, tmp_path, flags, engine, starts
):
    register(a=["--journal", tmp_path / "journal", *engine], b=["--random", 1])
    shell("run", "--games", 3, "--max-actions", 2, *flags)
    games = (tmp_path / "journal").read_text().splitlines()
    assert len({line.split()[0] for line in games if line.endswith("ucinewgame")}) == starts
