"""An engine that ignores its limit is refused or named."""

import pytest

from matches.models import Match
from registry.models import Engine
from tests.matches.play import finish, take
from tests.support import mock, program, wait_until


@pytest.fixture
def toga(arena, mark):
    arena("register", "toga", "--command", program("toga2"))
    arena("register", "stockfish", "--command", program("stockfish"))
    return arena


@pytest.mark.parametrize(
    "command", ["run --games 2", "gate stockfish --against toga", "schedule 2", "probe toga"]
)
def test_nodes_are_refused_for_an_engine_that_ignores_them_before_any_game(toga, command):
    assert "toga ignores --nodes" in toga.refused(*command.split(), "--nodes", 1000)
    assert not Match.objects.exists()


def test_autoplay_refuses_too(toga):
    sides = ("--white", mock(), "--black", program("toga2"))
    assert "ignores --nodes" in toga.refused("autoplay", *sides, "--nodes", 1000)


def test_a_worker_tries_an_engine_that_nobody_has(shell, toga):
    toga("pool", "update", "default", "--game", "chess")
    Engine.objects.update(honours_nodes=True)
    toga("run", "--games", 2, "--nodes", 1000, "--detach")
    Engine.objects.update(honours_nodes=None)
    worker = shell.start("qcluster")
    wait_until(lambda: toga.json("runs")[0]["status"] == "failed", "the run to fail")
    worker.stop()
    assert "toga ignores --nodes" in toga.json("runs")[0]["message"]
    assert not Match.objects.valid().exists()


def test_a_runs_summary_names_an_engine_far_over_its_time(trio):
    trio("pool", "update", "default", "--game", "chess")
    run = trio.json("run", "--games", 2, "--engine", "a", "--detach")["id"]
    while match := take():
        side = "white" if match.white_id == "a" else "black"
        finish(match, diagnostics={"overtime": {side: {"seconds": 9, "allowed": 0.6}}})
    [*_, last] = trio("watch", run).out.splitlines()
    assert last.startswith("a went far over its move time")
    assert "9.0 s where 0.6 s" in last
