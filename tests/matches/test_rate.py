"""Tests the `rate` command, with results drawn from known ratings in place of real games."""

import random
from collections import Counter

import pytest

from arena.admin import run_rows
from matches.models import Batch, Match, Run
from matches.selectors import dependents
from matches.services.ledger import forecast
from registry.models import Engine
from tests.benchmarks.statistics import chances
from tests.matches.play import finish, take, take_all
from tests.support import assert_ledger_consistent

# These are the true ratings from which the results are drawn.
TRUTH = {"a": 0, "b": 100, "c": 200, "d": 900, "e": 1000, "f": 500}


def rate(pool, *flags):
    """Start a detached `rate` run, and return its ID."""
    return pool.json("rate", *flags, "--detach")["id"]


def play_out(seed=1, truth=TRUTH, most=5000, **details):
    """Finish every match with a result drawn from the ratings `truth`. Fail at `most` games."""
    rng = random.Random(seed)
    for _ in range(most):
        if not (match := take()):
            return
        odds = chances(truth[match.white_id] - truth[match.black_id], 0.3)
        finish(match, rng.choices(["white", "draw", "black"], odds)[0], **details)
    pytest.fail("It does not stop.")


def meetings(run):
    """Count the valid games of `run` by pairing, with keys such as "ab"."""
    games = Match.objects.filter(run=run).valid().values_list("white", "black")
    return Counter("".join(sorted(pair)) for pair in games)


def leaderboard(pool):
    return {row["id"]: row for row in pool.json("leaderboard")}


def final_json(pool, run, code=0):
    """Return the final JSON of `run` from `watch`, which must exit with `code`."""
    return pool("watch", run, "--json", "--quiet", code=code).json


@pytest.fixture
def six(pool):
    """Return the command runner for a pool with the six engines a to f."""
    for id in "def":
        pool("clone", "a", id)
    return pool


@pytest.mark.slow
def test_it_plays_its_games_in_pairs_and_mostly_between_neighbours(six):
    six("pool", "update", "default", "--reset-conditions", "--depth", 1)
    run = rate(six, "--games", 200, "--jobs", 2)
    play_out()
    found, met = final_json(six, run), meetings(run)
    assert (found["status"], found["played"], found["games_left"]) == ("finished", 200, 0)
    assert found["worst_error"] == pytest.approx(
        max(r["error95"] for r in leaderboard(six).values())
    )
    assert sum(met[one + other] for one in "abc" for other in "de") < 200 * 6 / 15 / 2
    games = list(Match.objects.order_by("slot").values_list("white", "black", "opening"))
    assert [(black, white, opening) for white, black, opening in games[::2]] == games[1::2]
    assert len(set(games)) == 200
    assert sum(row["games"] for row in leaderboard(six).values()) == 400, "they are rated games"
    assert_ledger_consistent()


@pytest.mark.slow
def test_it_stops_soon_after_every_error_is_within_the_target(pool):
    run = rate(pool, "--error", 60)
    play_out()
    assert 52 < max(row["error95"] for row in leaderboard(pool).values()) <= 60
    again = rate(pool, "--error", 60)
    assert (final_json(pool, again)["played"], final_json(pool, run)["unreachable"]) == (0, False)
    assert "The worst error is ±" in pool("watch", run).out


@pytest.mark.slow
def test_named_engines_get_the_games_and_others_are_only_opponents(pool):
    rate(pool, "--games", 200)
    play_out()
    pool("clone", "c", "f")
    pool("clone", "a", "d")
    run = rate(pool, "f", "--games", 30)
    play_out()
    met = meetings(run)
    assert sum(games for pair, games in met.items() if "f" in pair) >= 26
    assert met.most_common(1)[0][0] == "cf"


@pytest.mark.slow
def test_groups_that_never_met_are_joined_first(six):
    for group in ("abc", "def"):
        six("tournament", *group, "--rounds", 5, "--detach")
        play_out()
    assert {row["group"] for row in leaderboard(six).values()} == {1, 2}
    rate(six, "a", "--games", 2)
    play_out()
    assert {row["group"] for row in leaderboard(six).values()} == {1}


def test_it_gives_up_when_the_anchor_cannot_play(pool):
    pool("tournament", "a", "b", "--rounds", 3, "--detach")
    play_out()
    pool("pool", "update", "default", "--anchor", "a=2800")
    pool("disable", "a")
    found = pool("rate", "--error", 30, "--detach", "--json", code=4).json
    assert (found["unreachable"], found["played"]) == (True, 0)
    assert "without games of a, which cannot play" in found["message"]


@pytest.mark.parametrize("goal", [("--error", 20), ("--games", 2000)])
def test_it_gives_up_when_the_games_repeat(pool, goal):
    run = rate(pool, *goal)
    while match := take():
        finish(match, "draw", record="1. e4 e5 *")
    found = final_json(pool, run, code=4)
    assert "repeats are not evidence" in found["message"]
    assert found["played"] < 40


@pytest.mark.slow
def test_it_gives_up_on_a_gap_that_no_game_measures(pool):
    pool("disable", "c")
    run = rate(pool, "--error", 50, "--jobs", 8)
    play_out(truth={"a": 0, "b": 5000}, most=1000)
    assert "too far apart" in final_json(pool, run, code=4)["message"]


@pytest.mark.slow
def test_waves_between_fits_need_no_fit(pool, monkeypatch):
    pool("tournament", "--rounds", 50, "--jobs", 50, "--detach")
    play_out()
    fits, look_ahead = [], forecast.look_ahead
    monkeypatch.setattr(forecast, "look_ahead", lambda *a: fits.append(1) or look_ahead(*a))
    run = rate(pool, "--games", 40)
    play_out()
    assert Run.objects.get(pk=run).waves == 20
    assert len(fits) <= 5


@pytest.mark.slow
def test_voids_caps_a_pause_and_an_engine_that_leaves_cost_it_no_games(six):
    six("update", "a", "--max-parallel", 2)
    run = rate(six, "--games", 60, "--jobs", 4)
    first, *others = take_all()
    finish(first, "void")
    six("pause", run)
    for match in others:
        finish(match)
    assert take() is None
    six("disable", "f", "--abort-open")
    six("resume", "--run", run, "--detach")
    play_out()
    assert final_json(six, run)["played"] == 60
    assert max(b.matches.involving("a").valid().count() for b in Batch.objects.all()) <= 3
    assert_ledger_consistent()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--games", 3), "even number"),
        (("--error", 0), "above 0"),
        (("--error", "nan"), "above 0"),
        (("nobody",), "no engine nobody"),
    ],
)
def test_a_bad_request_makes_no_run(pool, flags, message):
    assert message in pool.refused("rate", *flags, "--detach")
    assert not Run.objects.exists()


def test_it_ends_when_its_last_opponent_is_disabled_during_its_last_game(pool):
    pool("disable", "c")
    run, rng = rate(pool, "--error", 100), random.Random(1)
    while match := take():
        now = Run.objects.get(pk=run)
        if now.games == now.scheduled == now.played + 1:
            pool("disable", "b")
        finish(match, rng.choice(["white", "black", "draw"]))
    assert Run.objects.get(pk=run).status != "active"


def test_it_is_no_success_if_a_wanted_engine_was_left_out(pool):
    run, rng = rate(pool, "a", "c", "--error", 150), random.Random(1)
    while match := take():
        if side := {match.white_id: "white", match.black_id: "black"}.get("c"):
            finish(match, "void", fault=side)
        else:
            finish(match, rng.choice(["white", "black"]))
    assert "c was left out" in final_json(pool, run, code=4)["message"]


def test_it_plays_no_further_once_no_wanted_engine_can(pool):
    run = rate(pool, "a", "--games", 100)
    finish(take())
    pool("disable", "a")
    play_out()
    found = Run.objects.get(pk=run)
    assert (found.status, found.played < 10) == ("failed", True)
    assert "None of the engines to be rated can play" in found.message


@pytest.mark.parametrize("named", ["", "a c"])
def test_an_engine_that_is_disabled_meanwhile_is_still_the_worst(pool, named):
    run = rate(pool, *named.split(), "--error", 80, "--jobs", 1)
    for _ in range(6):
        finish(take())
    assert dependents.runs_waiting_for(Engine.objects.get(pk="c")) == [Run.objects.get(pk=run)]
    pool("disable", "c")
    play_out()
    found, rows = final_json(pool, run, code=4), leaderboard(pool)
    assert (found["unreachable"], " c" in f" {found['message']}") == (True, True)
    worst = max(rows[id]["error95"] for id in named.split() or rows)
    assert found["worst_error"] == pytest.approx(worst)
    assert run_rows.Row(Run.objects.get(pk=run)).state == "gave up"
