"""Tests that an engine does not lose on time because an overloaded machine denied it the CPU."""

import os
import shlex
import subprocess
import sys

import pytest

from runner.games.process import cpu_wait
from runner.games.protocols.gtp import Gtp
from runner.job import Limit
from tests.engines import python_engine
from tests.runner.games.conftest import player
from tests.support import mock

pytestmark = pytest.mark.skipif(not cpu_wait.IS_AVAILABLE, reason="the system has no schedstat")


@pytest.fixture
def overloaded():
    """Pin this process and its engines to one core, which three busy processes also use."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(before)})
    hogs = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(3)]
    yield
    os.sched_setaffinity(0, before)
    for hog in hogs:
        hog.kill()
        hog.wait()


@pytest.mark.parametrize("wrapped", [False, True])
def test_an_engine_that_had_time_enough_but_no_cpu_does_not_lose(
    play, engines, overloaded, wrapped
):
    command = mock("--work", 0.15)
    played = play(
        shlex.join(["sh", "-c", f"{command}; :"]) if wrapped else command, limit=Limit(tc="0.3")
    )
    outcome = played.outcome
    assert (outcome.result, outcome.termination, outcome.fault) == ("void", "worker_failure", "")
    assert "without a CPU" in outcome.reason
    assert not engines._idle


@pytest.mark.slow
@pytest.mark.parametrize("slow", [("--work", 0.5), ("--think", 0.8), ("--fault", "hang")])
def test_an_engine_that_is_really_slow_loses_there_too(play, overloaded, slow):
    outcome = play(mock(*slow), limit=Limit(tc="0.3")).outcome
    assert (outcome.result, outcome.termination) == ("black", "time_forfeit")


def slow_to_take_a_move(play, protocol, habit):
    """Play a game in which Black has 0.8 s to acknowledge White's move, and return the outcome."""
    black = player(python_engine(f"{protocol}.py", habit), protocol=protocol)
    details = {"limit": Limit(tc="0.3"), "max_actions": 2, "no_book": True}
    if protocol == "xboard":
        return play(mock(), black, **details).outcome
    return play(
        python_engine("gtp.py"), black, game="openspiel:go(board_size=5)", **details
    ).outcome


@pytest.mark.slow
@pytest.mark.parametrize("protocol", ["xboard", "gtp"])
def test_a_late_ping_or_play_is_judged_as_a_late_move_is(play, overloaded, protocol, monkeypatch):
    """GTP's `play` has the long start deadline, so the test shortens it for that command alone."""
    catch_up = Gtp._catch_up
    monkeypatch.setattr(
        Gtp, "_catch_up", lambda gtp, position, _: catch_up(gtp, position, gtp.poller.now() + 0.8)
    )
    starved = slow_to_take_a_move(play, protocol, "work=0.4")
    assert (starved.result, starved.termination, starved.fault) == ("void", "worker_failure", "")
    slow = slow_to_take_a_move(play, protocol, "nap=9")
    assert (slow.result, slow.termination, slow.fault) == ("white", "timeout", "black")
