"""Tests a gate's verdict, and its effects on the Elo and the title."""

import random

import pytest

from matches.models import Match
from registry.models import Reign
from tests.matches.play import finish, play_out, strength_tests, take, take_all
from tests.support import assert_ledger_consistent


def start_gate(arena, *flags):
    """Start a detached gate of a against b, without rating games after it, and return its JSON."""
    return arena.json("gate", "a", "--against", "b", "--detach", "--no-rating-games", *flags)


def latest_gate(arena):
    return arena.json("gates")[0]


def test_the_specs_example_is_promoted_at_1508(pool):
    pool.json("gate", "a", "--against", "b", "--manual", "--games", 6)
    assert take() is None
    for match, winner in zip(pool.json("pending"), ["a", "a", "draw", "a", "b", "a"], strict=True):
        pool.win(match, winner)
    assert (
        latest_gate(pool).items()
        >= {
            "candidate": "a",
            "champion": "b",
            "verdict": "promoted",
            "win_rate": 0.75,
            "games": 6,
            "wins": 4,
            "draws": 1,
            "losses": 1,
            "elo_before": 1500,
            "elo_after": 1508,
            "pentanomial": [0, 0, 1, 1, 1],
            "llr": None,
        }.items()
    )
    assert pool.ratings() == {"a": 1508, "b": 1500, "c": 1500}
    top = pool.json("leaderboard")[0]
    assert (top["champion"], top["games"], top["fitted_games"]) == (True, 0, 0)
    assert_ledger_consistent()


@pytest.mark.parametrize(("draws", "verdict", "code"), [(0, "rejected", 3), (1, "promoted", 0)])
@pytest.mark.slow
def test_220_of_400_fails_and_half_a_point_more_passes(pool, draws, verdict, code):
    started = start_gate(pool)
    for winner in ["a"] * 220 + ["draw"] * draws + ["b"] * (180 - draws):
        finish(take(), winner)
    assert pool("watch", started["run_id"], "--json", code=code).json["verdict"] == verdict
    assert pool.ratings()["a"] == pytest.approx(1500 + 32 * (0.05 + draws / 800))


@pytest.mark.parametrize(
    "flags", [["--games", 40, "--stop-early"], ["--sprt", 0, 100, "--jobs", 8]]
)
@pytest.mark.slow
def test_the_verdict_is_the_same_in_any_order_of_arrival(pool, flags):
    outcomes = random.Random(1).choices(["a", "draw", "b"], [6, 2, 2], k=2000)
    seen = set()
    for seed in range(4):
        start_gate(pool, "--again", *flags)
        rng, playing = random.Random(seed), []
        while not strength_tests().first().verdict:
            playing += filter(None, [take() for _ in range(6 - len(playing))])
            match = playing.pop(rng.randrange(len(playing)) if seed else 0)
            finish(match, outcomes[match.slot])
        found = latest_gate(pool)
        seen.add(repr([found[key] for key in ("verdict", "games", "pentanomial", "llr")]))
    assert len(seen) == 1
    assert (found["verdict"], found["games"] < 100) == ("promoted", True)
    assert_ledger_consistent()


def test_a_void_or_aborted_game_is_replaced_with_the_same_opening_and_colours(pool):
    start_gate(pool, "--games", 4, "-m", "1. e4\n1. d4\n1. c4")
    first, second, third, _ = games = take_all()
    assert (first.opening == second.opening != third.opening) and first.white_id != second.white_id  # noqa: PT018
    finish(first, "b")
    finish(second, "b")
    finish(third, "void")
    pool("abort", "match", first.pk)
    assert latest_gate(pool)["games"] == 0
    assert {(m.slot, m.white_id, m.opening) for m in take_all()} == {
        (m.slot, m.white_id, m.opening) for m in games[::2]
    }
    assert first.batch_id is None, "so nobody can finalize it before its games decide"


@pytest.mark.parametrize("command", ["abort batch", "abort engine b", "disable a --abort-open"])
def test_an_aborted_gate_changes_nothing(pool, command):
    start_gate(pool, "--games", 4)
    finish(take(), "a")
    pool(*command.split())
    assert (latest_gate(pool)["verdict"], latest_gate(pool)["status"]) == (None, "aborted")
    assert set(pool.ratings().values()) == {1500}
    assert not Match.objects.exclude(status="aborted")


def test_the_title_moves_only_if_the_opponent_still_holds_it(pool):
    pool("pool", "update", "default", "--champion", "b")
    pool("gate", "a", "--games", 2, "--detach")
    pool("pool", "update", "default", "--champion", "c")
    play_out("a")
    assert "does not move: c holds it" in latest_gate(pool)["reason"]
    pool("gate", "a", "--games", 2, "--detach")
    play_out("a")
    assert list(Reign.objects.values_list("engine", flat=True)) == ["b", "c", "a"]


def test_a_gate_holds_no_rated_lock(pool):
    start_gate(pool, "--games", 2)
    assert len(pool.schedule(1)) == 1


def test_an_sprt_at_its_game_limit_is_inconclusive_and_moves_no_rating(pool):
    started = start_gate(pool, "--sprt", 0, 5, "--games", 12, "--model", "normalized")
    play_out("a")
    assert "normalized Elo" in pool("watch", started["run_id"], code=4).out
    assert pool.ratings()["a"] == 1500


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("a --against a", "against itself"),
        ("t --against a", "training engine"),
        ("a --against t", "training engine"),
        ("a", "no champion"),
        ("a --against b --games 7", "even number"),
        ("a --against b --games 100002", "100,000"),
        ("a --against b --threshold 1", "between 0 and 1"),
        ("a --against b --threshold nan", "between 0 and 1"),
        ("a --against b --sprt 5 5", "must be below"),
        ("a --against b --sprt 0 900 --model normalized", "too large"),
        ("a --against b --alpha 0.1", "belong to an SPRT"),
    ],
)
def test_a_bad_gate_is_refused_before_anything_is_scheduled(pool, flags, message):
    pool("register", "t", "--command", "t", "--training")
    assert message in pool.refused("gate", *flags.split())
    assert not Match.objects.exists()


def test_the_calculator_gives_fishtests_figures(arena):
    found = arena.json("sprt", "--counts", "12,38,70,55,25", "--elo0", 20, "--elo1", 50)
    assert [found["llr"], found["elo"]] == pytest.approx([0.4198002, 37.494204])
    assert found["ci95"] == pytest.approx([11.436919, 63.979371], abs=0.6)
    assert "5 or 3" in arena.refused("sprt", "--counts", "1,-2,3", "--elo0", 0, "--elo1", 5)


def test_a_slot_that_keeps_voiding_fails_the_gate(pool):
    start_gate(pool, "--sprt", 0, 5)
    while match := take():
        finish(match, "void" if match.slot == 0 else "a")
    assert (latest_gate(pool)["status"], Match.objects.filter(status="void").count()) == (
        "failed",
        3,
    )


def test_a_manual_gate_that_failed_goes_back_to_its_controllers(pool):
    pool("gate", "a", "--against", "b", "--manual")
    output = [pool.win(match, "void").out for match in pool.json("pending")[:3]]
    assert "could not go on" in output[-1]
    pool("resume", "--detach")
    assert (latest_gate(pool)["status"], take()) == ("active", None)
    assert "movetime" not in pool.json("pool", "list")[0]["conditions"]
