# ruff: noqa: F811 (a fixture is imported, and used)
"""Tests that an engine is refused if it ignores a node limit, and named if it overruns its time."""

import pytest

from matches.models import Match
from registry.models import Engine, Pool
from runner.services import probing
from tests.matches.play import finish, play_out, take
from tests.runner.in_process import work  # noqa: F401 (a fixture)
from tests.support import assert_ledger_consistent, mock, program


@pytest.fixture
def toga(arena, mark):
    """Register Stockfish and Toga II, which ignores node limits. Return the command runner."""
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


@pytest.mark.parametrize(
    "command", ["run --games 2", "rate", "tournament --rounds 1", "gate stockfish --against toga"]
)
def test_a_worker_refuses_a_run_whose_engine_nobody_could_try(work, toga, command):
    toga("pool", "update", "default", "--game", "chess")
    Engine.objects.update(honours_nodes=True)
    toga(*command.split(), "--nodes", 1000, "--detach")
    Engine.objects.filter(pk="toga").update(honours_nodes=None)
    work()
    [run] = toga.json("runs")
    assert (run["status"], "toga ignores --nodes" in run["message"]) == ("failed", True)
    assert not Match.objects.exclude(status__in=("scheduled", "aborted")).exists()
    assert "nodes" not in Pool.objects.get().conditions
    toga("run", "--games", 2, "--depth", 1, "--detach")
    assert take().conditions["depth"] == 1


def test_a_run_under_way_leaves_such_an_engine_out_without_a_void(trio):
    trio("pool", "update", "default", "--game", "chess")
    trio("run", "--games", 6, "--nodes", 1000, "--batch-size", 3, "--detach")
    finish(take())
    playing = take()
    probing.note_node_limit(playing.white_id, honoured=False)
    play_out()
    [run] = trio.json("runs")
    assert (run["status"], Match.objects.valid().count()) == ("finished", 6)
    assert not Match.objects.involving(playing.white_id).filter(pk__gte=playing.pk).valid().exists()
    assert not Match.objects.filter(status="void").exists()
    assert_ledger_consistent()


def test_an_engine_that_is_known_to_ignore_nodes_and_joins_a_run_voids_no_game(work, arena):
    arena("pool", "update", "default", "--game", "chess")
    for id in "abc":
        arena("register", id, "--command", mock())
    Engine.objects.update(honours_nodes=True)
    Engine.objects.filter(pk="c").update(honours_nodes=False, enabled=False)
    arena("run", "--games", 6, "--nodes", 1000, "--batch-size", 1, "--max-actions", 4, "--detach")
    arena("enable", "c")
    work()
    [run] = arena.json("runs")
    assert (run["status"], run["left_out"]) == ("finished", ["c"])
    assert (Match.objects.valid().count(), Match.objects.voided().count()) == (6, 0)
    assert_ledger_consistent()


def test_a_runs_summary_names_an_engine_far_over_its_time(trio):
    trio("pool", "update", "default", "--game", "chess")
    run = trio.json("run", "--games", 2, "--engine", "a", "--detach")["id"]
    while match := take():
        side = "white" if match.white_id == "a" else "black"
        finish(match, diagnostics={"overtime": {side: {"seconds": 9, "allowed": 0.6}}})
    [*_, last] = trio("watch", run).out.splitlines()
    assert last.startswith("a went far over its move time")
    assert "9.0 s where 0.6 s" in last
