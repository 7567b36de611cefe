"""Tests that no way of stopping a run loses a result, counts a game twice or leaves a process."""

import os
import signal
from contextlib import suppress
from pathlib import Path

import pytest

from matches.models import Batch, Match, Run
from tests.runner.conftest import await_running
from tests.support import (
    assert_ledger_consistent,
    expire_leases,
    marked_processes,
    parent_of,
    slow,
    wait_until,
)

SIGNALS = [signal.SIGINT, signal.SIGTERM, signal.SIGKILL]
STOP_SIGNALS = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP]


@pytest.fixture(autouse=True)
def hang_up(request):
    """Set what the test's commands do on SIGHUP: by default they take it, even under `nohup`."""
    before = signal.signal(signal.SIGHUP, getattr(request, "param", signal.SIG_DFL))
    yield
    signal.signal(signal.SIGHUP, before)


@pytest.fixture
def midway(shell, register, release_file):
    """Start a run of four games, and return its command once the first wave is half done.

    One worker process is then idle, and the other plays a game that waits for `release_file`. The
    command's `finished` has the ID and the report time of the finished match.
    """
    register(a=[], b=[], c=["--wait-for", release_file], d=[])
    job = shell.start("run", "--games", 4, "--jobs", 2, "--no-overlap", "--no-reuse-engines")
    wait_until(lambda: Match.objects.valid().count() == 1, "the first result")
    await_running(1)
    wait_until(lambda: len(shell.engines()) == 2, "the slow game's engines")
    job.finished = Match.objects.valid().values_list("pk", "reported_at").get()
    return job


def assert_completed_once(job):
    """Assert that the run has exactly four clean games, and did not replay its first game."""
    assert Run.objects.get().status == "finished"
    assert list(Match.objects.values_list("status", "fault")) == [("completed", "")] * 4
    assert job.finished in Match.objects.values_list("pk", "reported_at")
    assert_ledger_consistent()


@pytest.mark.parametrize("number", [SIGNALS[0], *map(slow, SIGNALS[1:])], ids=lambda n: n.name)
@pytest.mark.parametrize("send", [os.kill, slow(os.killpg)], ids=["command", "group"])
@pytest.mark.slow
def test_a_signal_to_the_command_keeps_finished_games_for_resume(
    shell, midway, release_file, send, number
):
    send(midway.pid, number)
    midway.finish(-9 if number == signal.SIGKILL else 130)
    wait_until(lambda: not marked_processes(shell.mark), "every process to end")
    no_cleanup = (send, number) == (os.killpg, signal.SIGKILL)
    assert Match.objects.unfinished().get().status == ("running" if no_cleanup else "scheduled")
    release_file.touch()
    flags = ["--recover-running"] if no_cleanup else []
    shell("resume", "--jobs", 2, *flags)
    assert_completed_once(midway)


@pytest.mark.slow
def test_without_recover_running_a_dead_workers_match_waits_for_its_lease(
    shell, midway, release_file
):
    os.killpg(midway.pid, signal.SIGKILL)
    midway.finish(-9)
    release_file.touch()
    resumed = shell.start("resume")
    resumed.wait_for_output("still leased")
    expire_leases()
    resumed.finish()
    assert_completed_once(midway)


@pytest.mark.slow
@pytest.mark.parametrize("number", SIGNALS, ids=lambda number: number.name)
@pytest.mark.parametrize("victims", ["busy", "idle"])
def test_a_signal_to_a_worker_does_not_stop_the_run(shell, midway, release_file, victims, number):
    engines = shell.engines()
    busy = parent_of(engines[0])
    sentinel = parent_of(busy)
    # The idle worker cannot be told apart from django-q2's pusher and monitor, so all three get the
    # signal.
    others = set(map(int, Path(f"/proc/{sentinel}/task/{sentinel}/children").read_text().split()))
    for pid in [busy] if victims == "busy" else others - {busy}:
        os.kill(pid, number)
    if victims == "busy":
        wait_until(lambda: not set(engines) & set(shell.engines()), "its engines to end")
    release_file.touch()
    midway.finish()
    assert_completed_once(midway)


@pytest.mark.slow
def test_killing_the_sentinel_stops_the_run_cleanly(shell, midway, release_file):
    os.kill(parent_of(parent_of(shell.engines()[0])), signal.SIGKILL)
    assert "resume" in midway.finish(1).err
    release_file.touch()
    shell("resume")
    assert_completed_once(midway)


@pytest.mark.slow
@pytest.mark.parametrize("number", STOP_SIGNALS, ids=lambda number: number.name)
def test_engines_signalled_along_with_their_worker_forfeit_nothing(
    shell, midway, release_file, number
):
    # The command gets no signal, so the worker cannot rely on being told to stop in time. The
    # worker is suspended meanwhile, so that it sees all the signals at once on a slow machine too.
    engines = shell.engines()
    worker = parent_of(engines[0])
    os.kill(worker, signal.SIGSTOP)
    for pid in [*engines, worker]:
        os.kill(pid, number)
    os.kill(worker, signal.SIGCONT)
    wait_until(lambda: not set(engines) & set(shell.engines()), "the engines to end")
    release_file.touch()
    midway.finish()
    assert_completed_once(midway)


@pytest.mark.slow
def test_a_service_manager_that_signals_every_process_loses_nothing(shell, midway, release_file):
    for pid in [midway.pid, *marked_processes(shell.mark)]:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGTERM)
    midway.finish(130)
    release_file.touch()
    shell("resume")
    assert_completed_once(midway)


@pytest.mark.slow
@pytest.mark.parametrize("hang_up", [signal.SIG_IGN], ids=["nohup"], indirect=True)
def test_a_run_under_nohup_outlives_its_terminal(midway, release_file):
    os.killpg(midway.pid, signal.SIGHUP)
    release_file.touch()
    assert "died" not in midway.finish().err
    assert_completed_once(midway)


@pytest.mark.slow
def test_ctrl_c_before_the_first_result_cancels_the_wave(shell, arena, register, release_file):
    register(a=["--wait-for", release_file], b=[])
    job = shell.start("run", "--games", 2, "--jobs", 2)
    await_running(2)
    os.killpg(job.pid, signal.SIGINT)
    job.finish(130)
    assert Batch.objects.get().status == "cancelled"
    release_file.touch()
    shell("run", "--games", 1)
    shell("resume")
    assert Match.objects.valid().count() == 3


@pytest.mark.slow
def test_an_interrupted_gate_resumes_to_its_verdict(shell, register, release_file):
    register(a=["--wait-for", release_file, "--fault", "illegal"], b=[])
    job = shell.start("gate", "a", "--against", "b", "--games", 4, "--allow-forfeits")
    await_running(1)
    job.stop().expect(130)
    release_file.touch()
    assert "Rejected" in shell("resume", code=3).out
