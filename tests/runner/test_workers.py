"""Tests standing workers whose hosts, pools or states differ."""

import os
import shlex

import pytest

from matches.models import Match, Run
from runner.models import Decline, Worker
from runner.services import workers
from tests.matches.play import start
from tests.runner.conftest import await_running
from tests.support import TESTER, mock, wait_until


def start_worker(shell, *flags, **env):
    """Start a standing worker, wait until it is ready, and return its command."""
    job = shell.start("qcluster", *flags, **env)
    job.wait_for_output("is ready")
    return job


@pytest.mark.slow
def test_a_worker_without_the_program_hands_matches_back_once(shell, arena, register, tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/rare").write_text(f"#!/bin/sh\nexec {mock()}")
    (tmp_path / "bin/rare").chmod(0o755)
    register(b=[])
    arena("register", "a", "--command", "rare")
    arena("pool", "update", "default", "--game", "chess")
    lacking = start_worker(shell)
    workers.sign_on(workers.WorkerConfig("busy elsewhere", 1))
    arena("run", "--games", 2, "--batch-size", 2, "--detach")
    assert (
        "the program rare was not found" in wait_until(Decline.objects.first, "a hand-back").reason
    )
    equipped = start_worker(shell, PATH=f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    arena("watch", Run.objects.get().pk)
    assert list(Match.objects.values_list("status", "failures")) == [("completed", 0)] * 2
    assert lacking.output().count("handed back") == 1

    equipped.stop()
    Worker.objects.filter(name="busy elsewhere").update(stopped=True)
    assert "rare was not found" in arena.refused(
        "watch", arena.json("run", "--games", 1, "--detach")["id"]
    )
    voids = {
        a.worker.name.rpartition(":")[2]: a.voids for a in workers.activities(Worker.objects.all())
    }
    assert (voids[str(lacking.pid)], voids[str(equipped.pid)]) == (3, 0)
    lacking.stop()


@pytest.mark.slow
def test_a_draining_worker_finishes_its_game_and_takes_no_more(
    shell, arena, register, release_file
):
    register(a=["--wait-for", release_file], b=[])
    job = start_worker(shell)
    arena("run", "--games", 2, "--batch-size", 2, "--detach")
    await_running(1)
    workers.drain(Worker.objects.get(), actor=TESTER)
    release_file.touch()
    shell.start("watch", Run.objects.get().pk).wait_for_output("Waiting for a worker")
    wait_until(Match.objects.valid().exists, "its game to end")
    assert Match.objects.filter(status="scheduled").count() == 1
    workers.drain(Worker.objects.get(), undo=True, actor=TESTER)
    shell.jobs[-1].finish()
    job.stop()


@pytest.mark.slow
def test_a_foreground_run_waits_out_a_paused_one(shell, arena, register):
    register(a=[], b=[])
    arena("pool", "update", "default", "--game", "chess")
    first = start(2)
    job = shell.start("run", "--games", 1)
    job.wait_for_output(f"Waiting for run {first.pk}")
    arena("pause", first.pk)
    job.wait_for_output("goes on by itself")
    arena("abort", "run", first.pk)
    job.finish()
    assert Match.objects.valid().count() == 1


def test_a_worker_takes_only_its_pools_and_pins_each_job_to_a_core(
    shell, arena, register, tmp_path
):
    register(a=[], b=[])
    arena("pool", "create", "mine", "--no-book", "--game", "chess")
    telling = shlex.join(["sh", "-c", f"nproc >> cores; exec {mock()}"])
    for id in "xy":
        arena("register", id, "--command", telling, "--pool", "mine")
    other = arena.json("run", "--games", 1, "--detach", "--pool", "default")
    job = start_worker(shell, "--pool", "mine", "--pin-cpus")
    arena("watch", arena.json("run", "--games", 2, "--detach", "--pool", "mine")["id"])
    assert Run.objects.get(pk=other["id"]).played == 0
    assert set((tmp_path / "cores").read_text().split()) == {"1"}
    assert "a core for each job" in arena.refused("qcluster", "--jobs", 1000, "--pin-cpus")
    job.stop()


@pytest.mark.slow
def test_freeze_waits_for_the_game_and_its_child_plays_with_the_copy(
    shell, arena, register, tmp_path, release_file
):
    register(b=[])
    (tmp_path / "net").write_text("start\n")
    learner = mock("--wait-for", release_file, "--needs=net")
    saving = (
        f"sh -c 'exec {learner} --save {tmp_path}/ne[t]'".replace(" --needs=net", " $0")
        + " --needs=net"
    )
    arena("register", "l", "--command", saving, "--artifact", "net", "--training", "--stateful")
    arena("pool", "update", "default", "--game", "chess")
    training = shell.start("run", "--games", 2, "--unrated")
    await_running(1)
    freezing = shell.start("freeze", "l", "v1")
    freezing.wait_for_output("Waiting for l")
    release_file.touch()
    freezing.finish()
    training.finish()
    v1 = arena.json("list")[-1]
    assert (v1["parent_id"], v1["training"], v1["stateful"]) == ("l", False, False)
    assert v1["command"].endswith("--needs={artifact:net}")
    assert (tmp_path / "home/store" / v1["artifacts"][0]["sha256"]).read_text() == "start\nsaved\n"
    shell("run", "--games", 1, "--engine", "v1")
    assert arena.json("history")[0]["status"] == "completed"
