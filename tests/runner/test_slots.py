"""Tests how games share a machine's slots and cores, and how clocks are scaled to its speed."""

import errno
import os
import signal
import socket
from multiprocessing import get_context

import pytest

from matches.models import Match
from registry.programs import bench
from runner import cluster
from runner.worker.machine import Machine
from runner.worker.slots import Need, Slots
from tests.support import mock, wait_until


def another_process_can_take(slots, need):
    """Return whether another process could take `need` from `slots` now.

    The forked process exits at once, which releases whatever it took.
    """
    process = get_context("fork").Process(target=lambda: os._exit(released(slots).take(need)))
    process.start()
    process.join()
    return bool(process.exitcode)


def released(slots):
    """Give back whatever this process holds of `slots`, and return `slots`."""
    slots.give_back()
    return slots


@pytest.mark.parametrize(
    ("held", "wanted", "fits"),
    [
        (Need(4), Need(4), True),
        (Need(4), Need(5), False),
        (Need(99), Need(1), False),
        (Need(1, timed=True), Need(1, timed=True), True),
        (Need(2, timed=True), Need(1, timed=True), False),
        (Need(1, timed=True), Need(1), True),
        (Need(1, timed=True), Need(2), False),
        (Need(1), Need(1, timed=True), True),
        (Need(3), Need(1, timed=True), False),
    ],
)
def test_eight_slots_on_two_cores(held, wanted, fits):
    slots = Slots(8, 2)
    assert slots.take(held)
    assert another_process_can_take(slots, wanted) == fits
    slots.give_back()
    assert another_process_can_take(slots, wanted)


def test_a_narrower_game_frees_the_rest():
    slots = Slots(4, 2)
    assert slots.take(Need(2, timed=True))
    assert slots.take(Need(1))
    assert another_process_can_take(slots, Need(3))


def test_a_suspended_command_does_not_keep_the_hosts_cores(tmp_path):
    with (tmp_path / "slots").open("w+b") as file:
        machine = Machine(tmp_path, Slots(2, 2), Slots(1, 1, file=file), 1)
        holding = get_context("fork").Event()

        def hold():
            machine.host_slots.take(Need(1, timed=True))
            holding.set()
            signal.pause()

        (holder := get_context("fork").Process(target=hold)).start()
        try:
            holding.wait()
            assert not machine.take(None)
            os.kill(holder.pid, signal.SIGSTOP)
            wait_until(lambda: machine.take(None), "the suspended command to be passed over")
            assert not another_process_can_take(machine, None), "the others still share the core"
            os.kill(holder.pid, signal.SIGCONT)
            wait_until(lambda: not machine.take(None), "the command to count again")
        finally:
            holder.kill()
            holder.join()


def most_at_once(journal):
    """Return the most games that were in play at once, according to a mock engine's `journal`.

    A game counts from `ucinewgame` until one of the last positions of the scripted game.
    """
    lines = [line.split() for line in journal.read_text().splitlines()]
    thinking, most = set(), 0
    for pid, *words in lines:
        if words == ["ucinewgame"]:
            thinking.add(pid)
        elif words[:1] == ["position"] and len(words) >= 8:
            thinking.discard(pid)
        most = max(most, len(thinking))
    return most


@pytest.fixture
def one_core():
    """Restrict this process, and the processes that it starts, to one core."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(before)})
    yield
    os.sched_setaffinity(0, before)


@pytest.mark.slow
def test_an_engine_with_two_threads_takes_two_of_four_slots(shell, arena, register, tmp_path):
    register(b=[])
    command = mock("--smp", "--think", 0.05, "--journal", tmp_path / "journal")
    arena("register", "a", "--command", command, "--option", "threads=2")
    shell("run", "--games", 8, "--jobs", 4)
    assert most_at_once(tmp_path / "journal") == 2
    assert list(Match.objects.values_list("status", "failures")) == [("completed", 0)] * 8


@pytest.mark.slow
def test_narrow_games_fill_the_slots_again_after_wide_ones(shell, arena, register, release_file):
    register(b=[], c=["--wait-for", release_file], d=["--wait-for", release_file])
    arena("register", "a", "--command", mock("--smp"), "--option", "Threads=3")
    shell.start("qcluster", "--jobs", 3).wait_for_output("is ready")
    wide = arena.json("compare", "a", "b", "--games", 12, "--detach")
    arena("watch", wide["run_id"])
    arena("compare", "c", "d", "--games", 12, "--detach")
    wait_until(lambda: Match.objects.filter(position__gt="").count() == 3, "three games", 20)


@pytest.mark.slow
def test_timed_games_keep_to_the_cores_unless_told(shell, arena, register, tmp_path, one_core):
    journal = tmp_path / "journal"
    register(a=["--think", 0.1, "--journal", journal], b=[])
    flags = ["run", "--games", 3, "--jobs", 3, "--tc", 600]
    assert "This machine has 1 core" in shell(*flags).err
    assert most_at_once(journal) == 1
    journal.unlink()
    shell(*flags, "--oversubscribe")
    assert most_at_once(journal) > 1
    arena("clone", "b", "wide", "--option", "Threads=2")
    assert "2 threads need as many cores" in shell(*flags, "--engine", "wide", code=1).err


@pytest.mark.slow
def test_two_workers_on_one_host_share_its_cores_and_take_turns(
    shell, arena, register, tmp_path, one_core
):
    journal = tmp_path / "journal"
    register(a=["--think", 0.1, "--journal", journal], b=[])
    arena("pool", "update", "default", "--game", "chess")
    for job in [shell.start("qcluster", ARENA_HOME=tmp_path / name) for name in ("one", "two")]:
        job.wait_for_output("is ready")
    run = arena.json("run", "--games", 8, "--batch-size", 8, "--tc", 600, "--detach")
    arena("watch", run["id"])
    assert most_at_once(journal) == 1
    assert len(set(Match.objects.values_list("worker"))) == 2


@pytest.mark.slow
def test_a_slow_machine_gets_more_time_in_the_same_rating_list(shell, arena, register, tmp_path):
    journal, benches = tmp_path / "journal", tmp_path / "benches"
    register(a=["--journal", journal], b=[])
    arena("register", "r", "--command", f"sh -c 'echo $0 >> {benches}; echo 4 nodes 500 nps >&2'")
    arena("disable", "r")
    assert "go together" in arena.refused("pool", "update", "default", "--reference-nps", 1000)
    fair = ["--bench", "r", "--reference-nps", 1000]
    arena("pool", "update", "default", "--game", "chess", "--tc", "10+0.1", *fair)
    shell("run", "--games", 4, "--jobs", 2)
    assert benches.read_text() == "bench\n" * min(2, len(os.sched_getaffinity(0)))
    assert "go wtime 20000 btime 20000 winc 200 binc 200" in journal.read_text()
    games = arena.json("history")
    assert [game["time_factor"] for game in games] == [2] * 4
    assert '[TimeControl "10+0.1"]\n[TimeFactor "2"]' in games[0]["pgn"]
    shell("run", "--games", 1, "--reference-nps", 0)
    assert arena.json("history")[0]["time_factor"] is None
    assert {(row["conditions"]["tc"], row["games"]) for row in arena.json("leaderboard")[:2]} == {
        ("10+0.1", 5)
    }
    assert len(set(Match.objects.values_list("rating_list"))) == 1


@pytest.mark.parametrize(
    ("command", "message"), [("echo done", "printed no speed"), ("echo 7 nps", "20 times off")]
)
@pytest.mark.slow
def test_no_timed_game_is_played_without_a_credible_speed(shell, register, command, message):
    register(a=[], b=[])
    flags = ["--movetime", 100, "--bench", command, "--reference-nps", 1000]
    assert message in shell("run", "--games", 1, *flags, code=1).err
    assert not Match.objects.valid()


@pytest.mark.parametrize(
    ("output", "speed"),
    [
        ("Nodes searched  : 4712710\nNodes/second    : 1323423", 1323423),
        ("info depth 9 nodes 12 nps 34\n4712710 nodes 1,323,423 nps", 1323423),
        ("Bench: nodes 4712710 nps 1323423", 1323423),
        ("NPS: 1323423", 1323423),
        ("info depth 9 nodes 12 nps 34", None),
    ],
)
def test_a_benchs_speed_is_read_as_engines_print_it(output, speed):
    assert bench.speed(output.splitlines()) == speed


def test_a_full_mailbox_drops_a_task_and_kills_nobody(monkeypatch):
    mailbox = cluster._Mailbox()
    for number in range(2000):
        mailbox.put(number)
    assert mailbox.get() == 0

    def as_on_macos(*_):
        raise OSError(errno.ENOBUFS, "No buffer space available")

    monkeypatch.setattr(socket.socket, "send", as_on_macos)
    mailbox.put("dropped")
    assert mailbox.get() == 1
