"""Tests how a build shares its host's cores with timed and untimed games."""

import os
from contextlib import contextmanager
from multiprocessing import get_context

import pytest

from runner.games.process.poller import ProcessPoller
from runner.worker import build_share, machine, slots
from runner.worker.slots import Need
from tests.runner.test_slots import another_process_can_take
from tests.support import wait_until

pytestmark = pytest.mark.slow


@contextmanager
def slots_held(need, *, timed):
    """Hold the host's slots for `need` in another process, as a worker does while it plays."""
    holding, over = get_context("fork").Event(), get_context("fork").Event()

    def hold():
        host = slots.of_host(machine.cpus(), pin=False)
        wait_until(lambda: host.take(need) and host.announce(timed=timed), "the slots")
        holding.set()
        over.wait()

    (holder := get_context("fork").Process(target=hold)).start()
    try:
        assert holding.wait(60)
        yield
    finally:
        over.set()
        holder.join()


@pytest.fixture
def start_build(shell, arena, tiny, tmp_path):
    """Return a function that starts a command whose build keeps running.

    That function returns the command, and a function that waits for the build's child process and
    returns its niceness.
    """
    pid = tmp_path / "pid"
    command = f"sh -c 'sleep 600 & echo $! > {pid}.new; mv {pid}.new {pid}; wait' {{out}}"
    arena("source", "add", "mine", "--repo", tiny, "--build", command)

    def niceness():
        wait_until(pid.exists, "the build")
        return os.getpriority(os.PRIO_PROCESS, int(pid.read_text()))

    return lambda: (shell.start("compare", "mine@patch", "mine@main", "--games", 2), niceness)


def test_a_build_is_the_equal_of_untimed_games_until_a_timed_one_begins(start_build):
    with slots_held(Need(64), timed=False):
        _, niceness = start_build()
        assert niceness() == os.getpriority(os.PRIO_PROCESS, 0)
    # A worker that oversubscribes its cores plays timed games in such a slot.
    with slots_held(Need(), timed=True):
        wait_until(lambda: niceness() == 19, "the build to give way")
    host = slots.of_host(machine.cpus(), pin=False)
    wait_until(
        lambda: not another_process_can_take(host, Need(machine.cores())),
        "the lowered build to keep a core from untimed games",
    )


def test_a_build_waits_for_a_core_that_timed_games_leave_it(start_build, tmp_path):
    every_core = Need(machine.cores(), timed=True)
    with slots_held(every_core, timed=True):
        command, niceness = start_build()
        command.wait_for_output("waits for a free core")
        assert not (tmp_path / "pid").exists()
    niceness()
    assert not another_process_can_take(slots.of_host(machine.cpus(), pin=False), every_core)


def test_a_build_in_a_games_slots_announces_no_timed_game_and_gives_the_slots_back_as_they_were():
    host = slots.of_host(machine.cpus(), pin=False)
    assert host.take(Need(1, timed=True))
    assert host.announce(timed=True)
    with ProcessPoller() as poller, build_share.taken(host, poller, "mine"):
        assert not sees_timed_games()
    assert sees_timed_games()
    host.close()


def sees_timed_games():
    """Return whether another process would find that timed games are in play on this host."""

    def look():
        os._exit(slots.of_host(machine.cpus(), pin=False).others_play_timed())

    (looker := get_context("fork").Process(target=look)).start()
    looker.join()
    return bool(looker.exitcode)


def test_a_workers_lowered_build_keeps_a_core_from_untimed_games():
    host = slots.of_host(machine.cpus(), pin=False)
    assert host.take(Need())
    with ProcessPoller() as poller, build_share.taken(host, poller, "mine") as share:
        process = poller.spawn(["sleep", "600"], "/")
        with slots_held(Need(), timed=True):
            share.lower_priority(process)
        share.lower_priority(process)
        assert not another_process_can_take(host, Need(machine.cores()))
    assert host.held
    assert another_process_can_take(host, Need(machine.cores()))
    host.close()
