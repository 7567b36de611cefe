"""Tests what a gate reports about the title, forfeits, its book and the history of its LLR."""

from itertools import pairwise

import pytest

from matches.experiments.base import GameResult
from matches.experiments.strength_requests import GateRequest
from matches.models import Stage
from matches.services.runs import driver
from tests.matches.play import finish, play_out, take_all
from tests.recorded import DATA


def start_gate(arena, candidate, *flags):
    """Start a detached two-game gate for `candidate`, and return its run's ID."""
    return arena.json("gate", candidate, "--games", 2, "--detach", *flags)["run_id"]


def let_candidates_win():
    for match in take_all():
        finish(match, match.run.focus_id)


def test_of_two_gates_against_one_champion_only_the_first_exits_0(pool):
    pool("pool", "update", "default", "--champion", "c")
    first, second = start_gate(pool, "a"), start_gate(pool, "b")
    let_candidates_win()
    assert pool("watch", first, "--json").json["crowned"] is True
    late = pool("watch", second, "--json", code=5).json
    assert (late["verdict"], late["crowned"]) == ("promoted", False)
    assert pool.json("pool", "list")[0]["champion"] == "a"


def test_a_gate_that_was_never_for_the_title_exits_0(pool):
    pool("pool", "update", "default", "--champion", "c")
    run = start_gate(pool, "a", "--against", "b")
    play_out("a")
    assert pool("watch", run, "--json").json["crowned"] is False


def test_a_verdict_states_each_sides_forfeits(pool):
    run = start_gate(pool, "a", "--against", "b")
    for match in take_all():
        finish(match, "a", fault="white" if match.white_id == "b" else "black")
    done = pool("watch", run, "--json", code=4)
    assert done.json["forfeits"] == {"candidate": 0, "champion": 2}
    assert "a forfeited 0 games and b 2." in done.err


def test_a_sweep_has_no_upper_end(pool):
    run = start_gate(pool, "a", "--against", "b")
    play_out("a")
    done = pool("watch", run, "--json")
    assert (done.json["ci95"][1], done.json["los"] < 0.8) == (None, True)
    assert "+inf]" in done.err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--games 400", "3 openings must serve 200 pairs"),
        ("--sprt 0 5", "3 openings must serve up to 50,000 pairs"),
        ("--games 6", None),
    ],
)
def test_a_book_too_small_for_the_test_is_named(pool, flags, message):
    book = ("--openings", DATA / "three-openings.epd")
    output = pool("gate", "a", "--against", "b", "--detach", *book, *flags.split()).err
    assert message in output if message else "must serve" not in output


def test_the_llrs_path_stays_even_however_long_the_test(monkeypatch):
    test = GateRequest("a", "b", sprt=(0, 5)).experiment(["a", "b"])
    stage = Stage(method=test.METHOD, settings=test.stored(), games=test.games)
    # The LLR itself takes most of the time, and is not what is tested.
    monkeypatch.setattr(type(test.sprt), "llr", lambda _, pairs: sum(pairs) / 500)
    for pair in range(20_001):
        driver.tell(stage, pair, (GameResult(1), GameResult(1)))
    points = [games for games, _ in stage.points]
    assert (points[-1], len(points) <= 502) == (40_002, True)
    assert max(b - a for a, b in pairwise(points)) <= 40_002 / 250


def test_a_gate_that_begins_against_a_former_champion_exits_5_too(pool):
    for champion in "bc":
        pool("pool", "update", "default", "--champion", champion)
    run = start_gate(pool, "a", "--against", "b")
    play_out("a")
    assert pool("watch", run, "--json", code=5).json["crowned"] is False


def test_repeats_do_not_narrow_a_fixed_gates_interval(pool):
    pool("gate", "a", "--against", "b", "--games", 20, "--detach")
    for match in take_all():
        finish(match, "a", record="1. e4")
    found = pool.json("gates")[0]
    assert (found["pentanomial"], found["los"] < 0.8) == ([0, 0, 0, 0, 1], True)
