"""Tests that a pass is withheld if it rests on forfeits, or if the new engine crashes."""

import pytest

from tests.matches.play import finish, take
from tests.support import assert_ledger_consistent, slow


def forfeit(match, loser, termination="crash"):
    side, other = ("white", "black") if match.white_id == loser else ("black", "white")
    finish(match, other, fault=side, termination=termination)


def play(arena, command, outcome, code):
    """Start the test `command`, play it, and return the output of `watch`, which exits with `code`.

    `outcome` takes a slot. It returns the winner's ID or "draw", or a tuple of the engine that
    forfeits and, optionally, the termination.
    """
    run = arena.json(*command.split(), "--detach")["run_id"]
    while (match := take()) and match.run_id == run:
        found = outcome(match.slot)
        if isinstance(found, str):
            finish(match, found)
        else:
            forfeit(match, *found)
    assert_ledger_consistent()
    return arena("watch", run, "--json", code=code)


@pytest.mark.slow
def test_a_champion_that_crashes_keeps_the_title(pool):
    pool("pool", "update", "default", "--champion", "b")
    found = play(pool, "gate a --games 40", lambda slot: ("b",) if slot < 38 else "a", 4).json
    assert (found["verdict"], found["crowned"], found["wins"]) == ("inconclusive", False, 40)
    assert found["reason"].startswith("b forfeited 38 of 40 games")
    assert pool.ratings()["a"] == 1500
    assert "forfeited" in pool.refused("extend", found["run_id"], "--games", 2)


@pytest.mark.parametrize("rule", ["--games 40", "--sprt 0 100"])
@pytest.mark.parametrize("termination", ["crash", "time_forfeit"])
@pytest.mark.slow
def test_an_even_candidate_does_not_pass_on_its_opponents_forfeits(pool, rule, termination):
    def outcome(slot):
        return ("b", termination) if slot % 8 < 4 else "draw"

    assert "Go on" not in play(pool, f"gate a --against b {rule}", outcome, 4).err
    play(pool, f"gate a --against b {rule} --allow-forfeits", outcome, 0)


@pytest.mark.slow
def test_a_candidate_passes_if_the_other_pairs_do(pool):
    play(pool, "gate a --against b --games 40", lambda slot: ("b",) if slot < 4 else "a", 0)


@pytest.mark.parametrize(("forfeits", "code"), [(5, 0), (6, 4)])
@pytest.mark.slow
def test_five_percent_of_forfeits_are_tolerated(pool, forfeits, code):
    def outcome(slot):
        return ("b",) if slot < forfeits else "a" if slot < 12 else "draw"

    play(pool, "gate a --against b --games 100", outcome, code)


def test_a_candidate_that_fails_in_spite_of_its_opponents_forfeits_has_failed(pool):
    play(pool, "gate a --against b --games 20", lambda slot: ("b",) if slot < 4 else "b", 3)


@pytest.mark.parametrize(
    ("own", "opponents", "termination", "code"),
    [
        (3, 0, "crash", 4),
        slow(3, 1, "illegal_move", 4),
        (2, 0, "crash", 0),
        slow(4, 2, "crash", 0),
        slow(7, 0, "time_forfeit", 0),
    ],
)
@pytest.mark.slow
def test_a_new_side_that_crashes_does_not_pass(pool, own, opponents, termination, code):
    def outcome(slot):
        return ("a", termination) if slot < own else ("b",) if slot < own + opponents else "a"

    found = play(pool, "compare a b --sprt 0 10", outcome, code).json
    assert found["reason"].startswith(f"a forfeited {own} games") == bool(code)
    play(pool, "compare a b --sprt 0 10 --allow-forfeits", outcome, 0)


@pytest.mark.slow
def test_forfeits_of_all_stages_are_counted_and_told(pool):
    command = "compare a b --sprt 0 50 --depth 1 --then=--depth=2"
    done = play(pool, command, lambda slot: ("a",) if slot < 2 else "a", 4)
    assert [stage["verdict"] for stage in done.json["stages"]] == ["passed", "inconclusive"]
    assert done.json["forfeits"] == {"candidate": 4, "champion": 0}
    assert done.err.count("Fault | 2 forfeited by a, 0 by b") == 2


@pytest.mark.slow
def test_a_forfeit_in_the_first_stage_is_in_the_verdict(pool):
    first = iter([("b",)])
    command = "compare a b --sprt 0 30 --depth 1 --then=--depth=2"
    found = play(pool, command, lambda _: next(first, "a"), 0).json
    assert found["forfeits"] == {"candidate": 0, "champion": 1}
    assert "a forfeited 0 games and b 1" in found["reason"]
