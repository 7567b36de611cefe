"""Tests that a build counts as failed only when no live worker can make it."""

import errno
import json
import os
from datetime import timedelta
from importlib import import_module

import pytest
from django.apps import apps
from django.db.models import F

from matches.models import Match, Run
from registry.models import Build
from registry.services import store
from runner import tasks
from runner.messages import (
    Death,
    Declined,
)
from runner.models import Decline, Worker
from runner.services import workers
from runner.worker import builds, loop
from runner.worker.machine import Machine
from runner.worker.slots import Slots
from tests.repositories import RECIPE
from tests.runner.conftest import SOURCES, settle
from tests.support import assert_ledger_consistent

QUICK = ("--games", 2, "--depth", 1, "--max-actions", 4, "--detach")
# Each broken compiler has a shell script that replaces `cc`, and the text that its failure is
# reported with.
COMPILERS = {
    "missing": ("exec no-such-compiler", "exited with code 2"),
    "killed": ("kill -9 $PPID", "killed by signal 9"),
    "miscounting": (
        "printf '#!/bin/sh\\necho Nodes searched: 7\\n' > arena-engine; chmod +x arena-engine",
        "counts 7 nodes here",
    ),
}


@pytest.fixture
def machine(request, shell, arena, tiny, site_in_process, tmp_path, monkeypatch):
    """Return a function that signs on a named worker with a build cache of its own.

    Its optional `compiler` is a shell script that replaces `cc` on that worker. It returns a
    function that lets the worker play until it gets no more games.
    """
    monkeypatch.setattr(loop, "LINGER_SECONDS", 0)
    monkeypatch.setattr(loop.Watcher, "_run", lambda *_: None)
    arena("source", "add", "mine", "--repo", tiny, *RECIPE)

    def machine(name, compiler=""):
        (home := tmp_path / name).mkdir()
        if compiler:
            (home / "cc").write_text(f"#!/bin/sh\n{compiler}\n")
            (home / "cc").chmod(0o755)
        url = SOURCES[getattr(request, "param", "database")]
        source = tasks.source_for(workers.WorkerConfig(name, 1, url=url, host=name), bool)
        source.sign_on()

        def play():
            with monkeypatch.context() as patch:
                patch.setenv("PATH", str(home), prepend=os.pathsep)
                worker = loop.WorkerLoop(source, Machine(home, Slots(1, 1), Slots(1, 1), 1), bool)
                worker.play_for(60)
                worker.engines.close_idle()

        return play

    return machine


@pytest.fixture
def chess(arena):
    """Set the pool's game, so that a run starts without building an engine to probe it."""
    arena("pool", "update", "default", "--game", "chess")


def upgrade_with_count(nodes):
    """Give every build the bench `nodes` as release 0.2 stored it, and migrate that count."""
    Build.objects.update(bench=nodes, bench_origin="host old")
    import_module("registry.migrations.0016_mark_old_bench_counts").mark(apps, None)


def assert_only_the_good_worker_played():
    assert Run.objects.get().status == "finished"
    assert list(Match.objects.values_list("worker", "status")) == [("good", "completed")] * 2
    assert_ledger_consistent()


@pytest.mark.parametrize(
    ("machine", "compiler"),
    [("database", "missing"), ("http", "missing"), ("database", "killed")],
    indirect=["machine"],
)
@pytest.mark.slow
def test_a_worker_that_cannot_build_is_named_and_another_plays(machine, chess, arena, compiler):
    script, cause = COMPILERS[compiler]
    bad, good = machine("bad", script), machine("good")
    arena("compare", "mine@patch", "mine@main", *QUICK)
    bad()
    good()
    assert_only_the_good_worker_played()
    note = Run.objects.get().notes[-1]
    assert note.startswith("Worker bad cannot play")
    assert cause in note


@pytest.mark.slow
def test_a_commit_that_has_played_waits_for_a_drained_worker(machine, chess, arena):
    bad, good = machine("bad", COMPILERS["missing"][0]), machine("good")
    arena("compare", "mine@patch", "mine@main", *QUICK)
    good()
    number = Worker.objects.get(name="good").pk
    arena("workers", "drain", number)
    arena("compare", "mine@patch", "mine@main", *QUICK)
    bad()
    assert Run.objects.latest("pk").status == "active"
    assert Run.objects.latest("pk").notes[-1].endswith("wait for drained workers: good.")
    arena("workers", "resume", number)
    good()
    assert Run.objects.latest("pk").status == "finished"


@pytest.mark.slow
def test_a_drained_worker_does_not_keep_a_compile_error_waiting(machine, chess, arena, tiny):
    working, _ = machine("working"), machine("drained")
    arena("workers", "drain", Worker.objects.get(name="drained").pk)
    (tiny.path / "depth.h").write_text("#error no\n")
    tiny.commit("Break the build")
    arena("compare", "mine@HEAD", "mine@main", *QUICK)
    working()
    assert Run.objects.get().status == "failed"


@pytest.mark.slow
def test_a_full_disk_on_one_worker_leaves_the_games_to_the_others(
    machine, chess, arena, monkeypatch
):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    bad, good = machine("bad"), machine("good")
    arena("compare", "mine@patch", "mine@main", *QUICK)
    with monkeypatch.context() as patch:
        patch.setattr(builds._Builder, "make", full)
        bad()
    good()
    assert_only_the_good_worker_played()
    assert "No space left" in Run.objects.get().notes[-1]
    assert not Match.objects.filter(failures__gt=0).exists()


@pytest.mark.slow
def test_a_host_with_another_bench_leaves_the_games_to_the_others(machine, chess, arena):
    script, cause = COMPILERS["miscounting"]
    bad, good = machine("bad", script), machine("good")
    arena("probe", "mine@main", "--depth", 1)
    arena("compare", "mine@main", "mine@main", "--new-option", "Depth=2", *QUICK)
    bad()
    good()
    assert_only_the_good_worker_played()
    assert cause in Run.objects.get().notes[-1]


@pytest.mark.parametrize("machine", SOURCES, indirect=True)
@pytest.mark.parametrize("output", ["positions 50 nodes 123456 nps 1000", "123456 nodes: 50 nps"])
@pytest.mark.slow
def test_a_count_that_the_last_release_misread_is_corrected(
    machine, chess, arena, tiny, tmp_path, output
):
    arena("source", "add", "odd", "--repo", tiny, *RECIPE[:2], "--bench", f"echo {output}")
    old, new = machine("old"), machine("new")

    def play(worker):
        arena("compare", "odd@main", "odd@main", *QUICK)
        worker()
        assert (Run.objects.latest("pk").status, Decline.objects.count()) == ("finished", 0)

    play(old)
    [built] = tmp_path.glob("old/builds/*/built.json")
    built.write_text(json.dumps(json.loads(built.read_text()) | {"bench": 50}))
    upgrade_with_count(50)
    made_at = built.stat().st_mtime_ns
    for worker in (old, new, old):
        play(worker)
    assert (Build.objects.get().bench, built.stat().st_mtime_ns) == (123456, made_at)


def test_a_count_that_the_last_release_read_well_still_holds(machine, chess, arena):
    only = machine("only")
    arena("compare", "mine@main", "mine@main", *QUICK)
    upgrade_with_count(50)
    only()
    assert "but host old under release 0.2 has 50" in Run.objects.get().message


def test_a_tree_that_was_stored_with_lfs_pointers_plays_in_no_run(
    machine, chess, arena, tiny, tmp_path
):
    only = machine("only")
    arena("compare", "mine@patch", "mine@main", *QUICK)
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 9\n"
    tiny.commit("Add a network", {"big.net": pointer}, branch="net")
    tiny.git("archive", "--output", tmp_path / "old.tar.gz", "net")
    tree = store.put_file(tmp_path / "old.tar.gz").sha256
    Build.objects.filter(engines=tiny.id("patch")).update(tree=tree, lfs_pointers=None)
    only()
    run = Run.objects.get()
    assert (run.status, run.played) == ("failed", 0)
    assert "pointers in place of big.net" in run.message


@pytest.mark.slow
def test_a_worker_that_cannot_build_does_not_fail_a_pools_first_run(machine, arena):
    bad, good = machine("bad", COMPILERS["missing"][0]), machine("good")
    arena("compare", "mine@patch", "mine@main", *QUICK)
    bad()
    good()
    assert_only_the_good_worker_played()
    assert "Worker bad" in " ".join(Run.objects.get().notes)


@pytest.mark.parametrize("order", [("bad", "good"), ("good", "bad")])
@pytest.mark.parametrize("sides", [("broken", "main"), ("main", "broken")])
@pytest.mark.slow
def test_a_compile_error_fails_the_test_after_one_try_of_each_worker(
    machine, chess, arena, tiny, order, sides
):
    tiny.commit("Break it", {"depth.h": "#error out of ideas\n"}, branch="broken")
    play = {"bad": machine("bad", COMPILERS["missing"][0]), "good": machine("good")}
    arena("compare", *(f"mine@{side}" for side in sides), *QUICK)
    for name in order:
        assert Run.objects.get().is_active
        play[name]()
    run, void = Run.objects.get(), Match.objects.exclude(result="").get()
    assert (run.status, run.played) == ("failed", 0)
    assert (void.termination, void.culprit_id) == ("build_failure", tiny.id("broken"))
    for part in ("Worker bad", "no-such-compiler", "Worker good", "out of ideas"):
        assert part in run.message


@pytest.mark.slow
def test_a_resumed_test_is_offered_to_every_worker_again(machine, chess, arena, tmp_path):
    good, bad = (machine(name, COMPILERS["missing"][0]) for name in ("good", "bad"))
    arena("compare", "mine@patch", "mine@main", *QUICK)
    good()
    bad()
    assert Run.objects.get().status == "failed"
    (tmp_path / "good" / "cc").unlink()
    arena("resume", "--run", Run.objects.get().pk, "--detach")
    bad()
    good()
    assert (Run.objects.get().status, Run.objects.get().played) == ("finished", 2)


def test_builds_that_outlast_a_decline_still_fail_the_test(source, connect):
    slow = connect("slow")
    settle(source, source.claim(), Declined("its build failed", "white", ("error: out of ideas",)))
    lease = slow.claim()
    Decline.objects.update(at=F("at") - timedelta(hours=1))
    Match.objects.update(started_at=F("started_at") - timedelta(hours=1))
    settle(slow, lease, Declined("its build failed", "white", ("error: out of ideas",)))
    assert Run.objects.get().status == "failed"
    assert Run.objects.get().message.count("out of ideas") == 1


def test_a_game_whose_sides_no_one_worker_has_does_not_wait_for_ever(source, connect):
    second = connect("second")
    settle(source, source.claim(), Declined("it lacks White", "white"))
    settle(second, second.claim(), Declined("it lacks Black", "black"))
    assert Match.objects.earliest("id").termination == "unavailable"


def test_a_worker_whose_process_dies_twice_leaves_the_last_try_to_another(source, connect):
    second = connect("second")
    for _ in range(2):
        source.claim()
        source.heartbeat(Death(os.getpid(), "It ran out of memory."))
    assert (source.claim(), bool(second.claim())) == (None, True)
