"""Tests that repeating a `gate` command returns the running or decided gate, not a new one."""

import pytest

from matches.models import Match, Run, Stage
from matches.services.runs import resuming
from matches.services.runs.lifecycle import RunOwner
from registry.models import Engine
from tests.matches.play import play_out, strength_tests
from tests.support import assert_ledger_consistent


def gate(arena, *flags, code=0):
    """Run a detached `gate` command, which must exit with `code`, and return its JSON."""
    arguments = ("gate", *flags, "--no-rating-games", "--detach", "--json")
    return arena(*arguments, code=code).json


@pytest.mark.parametrize(("winner", "code"), [("a", 0), ("b", 3)])
def test_the_same_gate_is_played_once(pool, winner, code):
    first = gate(pool, "a", "--against", "b", "--games", 4)
    assert gate(pool, "a", "--against", "b", "--games", 4)["id"] == first["id"]
    play_out(winner)
    ratings = pool.ratings()
    assert gate(pool, "a", "--against", "b", "--games", 4, code=code)["id"] == first["id"]
    assert (pool.ratings(), strength_tests().count()) == (ratings, 1)
    assert gate(pool, "a", "--against", "b", "--games", 4, "--again")["id"] != first["id"]
    assert_ledger_consistent()


@pytest.mark.parametrize(
    "other",
    [
        "a --against c --games 4",
        "b --against a --games 4",
        "a --against b --games 6",
        "a --against b --games 4 --threshold 0.6",
        "a --against b --games 4 --depth 3",
        "a --against b --games 4 --then=--games=6",
        "a --against b --games 4 --allow-forfeits",
    ],
)
def test_other_sides_rules_or_conditions_make_another_gate(pool, other):
    first = gate(pool, "a", "--against", "b", "--games", 4)
    assert gate(pool, *other.split())["id"] != first["id"]


@pytest.mark.parametrize("ending", ["stop", "abort run"])
def test_a_gate_that_ended_without_a_decision_is_started_anew(pool, ending):
    first = gate(pool, "a", "--against", "b", "--games", 4)
    pool(*ending.split(), first["run_id"])
    assert gate(pool, "a", "--against", "b", "--games", 4)["id"] != first["id"]


def test_an_interrupted_gate_goes_on(pool):
    first = gate(pool, "a", "--against", "b", "--games", 4)
    Run.objects.update(status="interrupted")
    again = gate(pool, "a", "--against", "b", "--games", 4)
    assert (again["id"], again["status"]) == (first["id"], "active")


def test_a_restarted_training_loop_plays_nothing_twice(pool):
    pool("register", "d", "--command", "d")
    pool("pool", "update", "default", "--champion", "a")
    first = []
    for candidate, winner in (("b", "b"), ("c", "b"), ("d", "d")):
        first.append(gate(pool, candidate, "--games", 4)["id"])
        play_out(winner)
    codes = {"b": 5, "c": 3, "d": 0}
    assert [gate(pool, id, "--games", 4, code=code)["id"] for id, code in codes.items()] == first
    assert gate(pool, "c", "--against", "d", "--games", 4)["id"] not in first
    assert "itself" in pool.refused("gate", "d", "--games", 6)


def test_an_appointed_champion_is_a_new_opponent(pool):
    pool("pool", "update", "default", "--champion", "a")
    first = gate(pool, "b", "--games", 4)
    play_out("a")
    pool("pool", "update", "default", "--champion", "c")
    assert gate(pool, "b", "--games", 4)["id"] != first["id"]


def test_an_old_verdict_is_not_given_for_a_changed_or_learning_engine(pool, tmp_path):
    (tmp_path / "net").write_text("one")
    pool("register", "d", "--command", "d", "--artifact", "net")
    pool("register", "e", "--command", "e", "--stateful")
    first = [gate(pool, id, "--against", "b", "--games", 2)["id"] for id in "de"]
    play_out("b")
    assert gate(pool, "e", "--against", "b", "--games", 2)["id"] not in first
    (tmp_path / "net").write_text("another")
    assert "changed" in pool.refused("gate", "d", "--against", "b", "--games", 2)


def test_a_pass_without_the_title_does_not_answer_a_gate_for_it(pool):
    pool("pool", "update", "default", "--champion", "c")
    first = gate(pool, "a", "--against", "b", "--games", 4)
    play_out("a")
    assert gate(pool, "a", "--against", "b", "--games", 4)["id"] == first["id"]
    pool("pool", "update", "default", "--champion", "b")
    assert gate(pool, "a", "--games", 4)["id"] != first["id"]


def test_a_gate_that_waits_for_results_by_hand_is_no_success(pool):
    pool("gate", "a", "--against", "b", "--games", 4, "--manual")
    pool("gate", "a", "--against", "b", "--games", 4, "--manual")
    for flags in ([], ["--detach"]):
        assert "no verdict yet" in pool.refused("gate", "a", "--against", "b", "--games", 4, *flags)


def test_a_pass_against_a_former_champion_does_not_answer_a_gate_for_the_title(pool):
    pool("pool", "update", "default", "--champion", "a")
    for flags in ("b --games 4", "b --against a --games 6", "c --games 4"):
        last = gate(pool, *flags.split())
        play_out(flags[0])
    asked = gate(pool, "b", "--games", 6)
    assert (asked["id"], asked["champion"]) == (last["id"] + 1, "c")


def test_a_title_that_was_taken_back_exits_5_also_with_a_named_opponent(pool):
    gate(pool, "a", "--against", "b", "--games", 4)
    play_out("a")
    pool("pool", "update", "default", "--champion", "b")
    gate(pool, "a", "--against", "b", "--games", 4, code=5)


def test_a_verdict_from_games_that_were_excluded_is_not_given_again(pool):
    first = gate(pool, "a", "--against", "b", "--games", 4, "--then=--games=2")
    play_out("a")
    pool("exclude", Match.objects.earliest("pk").pk, "--reason", "a bad host")
    assert gate(pool, "a", "--against", "b", "--games", 4, "--then=--games=2")["id"] != first["id"]


def test_a_stopped_sprt_that_was_extended_is_the_same_gate(pool):
    asked = ("a", "--against", "b", "--sprt", 0, 100)
    first = gate(pool, *asked)
    pool("stop", first["run_id"])
    pool("extend", first["run_id"], "--games", 200, "--detach")
    play_out("b")
    assert gate(pool, *asked, code=3)["id"] == first["id"]


@pytest.mark.slow
def test_a_gate_whose_first_stage_was_extended_is_the_same_gate(pool):
    asked = ("a", "--against", "b", "--sprt", 0, 100, "--games", 4, "--then=--games=200")
    first = gate(pool, *asked)
    play_out("a")
    pool("extend", first["run_id"], "--games", 100, "--detach")
    play_out("a")
    assert gate(pool, *asked)["id"] == first["id"]


def test_a_gate_that_an_earlier_release_extended_is_the_same_gate(pool):
    asked = ("a", "--against", "b", "--sprt", 0, 100, "--games", 4)
    first = gate(pool, *asked)
    play_out("a")
    pool("extend", first["run_id"], "--games", 100, "--detach")
    play_out("a")
    Stage.objects.update(asked_games=None)
    assert gate(pool, *asked)["id"] == first["id"]


def test_a_rejected_engine_that_was_disabled_keeps_its_verdict_and_gets_no_other_gate(pool):
    first = gate(pool, "a", "--against", "b", "--games", 4)
    play_out("b")
    pool("disable", "a")
    assert gate(pool, "a", "--against", "b", "--games", 4, code=3)["id"] == first["id"]
    assert "a is disabled" in pool.refused("gate", "a", "--against", "b", "--games", 6, "--detach")
    Engine.objects.filter(pk="c").update(enabled=False, command="")
    pool("enable", "a")
    assert "has no command" in pool.refused("gate", "a", "--against", "c", "--detach")


def test_a_gate_that_another_command_has_just_taken_up_is_given_too(pool, monkeypatch):
    first = gate(pool, "a", "--against", "b", "--games", 4)
    Run.objects.update(status="interrupted")
    resume = resuming.resume

    def too_late(run, given, owner, **details):
        resume(run, given, RunOwner("another command"), **details)
        return resume(run, given, owner, **details)

    monkeypatch.setattr(resuming, "resume", too_late)
    assert gate(pool, "a", "--against", "b", "--games", 4)["id"] == first["id"]
