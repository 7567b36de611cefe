"""Tests that a strength test has sides that differ, and names the limits that they really use."""

import pytest

from matches.models import Run
from tests.matches.play import finish, play_out, take
from tests.support import assert_ledger_consistent


@pytest.mark.parametrize(
    "flags",
    [
        "",
        "--option Hash=8",
        "--new-option hash=16",
        "--new-option Hash=8 --base-option HASH=8",
        "--nodes 1 --odds 1.1",
        "--new-option Hash=8 --then=--new-option=Hash=16",
    ],
)
def test_one_engine_with_the_same_settings_gets_no_verdict(pool, flags):
    pool("register", "d", "--command", "d", "--option", "Hash=16")
    assert "same settings" in pool.refused(
        "compare", "d", "d", "--sprt", -5, 0, "--detach", *flags.split()
    )
    assert not Run.objects.exists()


@pytest.mark.parametrize(
    "flags", ["--games 2", "--sprt 0 5 --new-option Hash=8", "--sprt 0 5 --odds 2"]
)
def test_one_engine_may_be_measured_or_tested_with_other_settings(pool, flags):
    pool("compare", "a", "a", "--detach", *flags.split())


@pytest.fixture
def limited(arena):
    """Return the command runner for a pool whose engines a and b have depth limits of their own."""
    arena("pool", "update", "default", "--game", "chess", "--no-book")
    for id, depth in (("a", 1), ("b", 2)):
        arena("register", id, "--command", f"./{id}", "--depth", depth)
    return arena


@pytest.mark.parametrize(
    "command",
    [
        "compare a b --games 2 --detach --tc 8+0.08",
        "compare a b --sprt 0 5 --detach --then=--tc=8+0.08",
        "gate a --against b --detach --tc 8+0.08",
        "run --games 2 --detach --tc 8+0.08",
        "rate --detach --tc 8+0.08",
        "tournament --rounds 1 --detach --tc 8+0.08",
        "schedule 2 --tc 8+0.08",
    ],
)
def test_a_limit_that_no_side_would_play_is_refused(limited, command):
    assert "--tc 8+0.08 would change nothing" in limited.refused(*command.split())
    assert "tc" not in limited.json("pool", "list")[0]["conditions"]


def test_a_limit_that_one_side_plays_is_taken(limited):
    limited("register", "c", "--command", "./c")
    limited("compare", "c", "a", "--games", 2, "--detach", "--tc", "8+0.08", "--odds", 2)


def test_the_pools_limit_labels_no_test_in_which_nobody_plays_it(limited):
    started = limited("compare", "a", "b", "--games", 2, "--detach")
    play_out("a")
    output = started.err + limited("watch", Run.objects.get().pk).out
    assert "a at depth 1, b at depth 2" in output
    assert "movetime" not in output


@pytest.mark.parametrize("command", ["run --games 2", "tune a --games 2 --parameters listed"])
def test_the_pools_limit_labels_no_run_of_such_engines(limited, tmp_path, command):
    (tmp_path / "listed").write_text("Margin, int, 10, 0, 100, 5, 0.002")
    assert "plays at the engines' own limits" in limited(*command.split(), "--detach").err


def play_with_repeats(arena, outcomes, *flags):
    """Play a gate of a against b with `outcomes` of (winner, moves), and return its JSON."""
    arena("gate", "a", "--against", "b", "--games", len(outcomes), "--detach", *flags)
    for winner, moves in outcomes:
        match = take()
        result = "1-0" if match.white_id == winner else "0-1"
        finish(match, winner, record=f'[Result "{result}"]\n\n{moves} {result}')
    assert_ledger_consistent()
    return arena.json("gates")[0]


def test_repeated_wins_do_not_carry_a_fixed_gate(pool):
    losses = [("b", f"1. {file}3") for file in "abcd"]
    found = play_with_repeats(pool, [*losses, *[("a", "1. e4")] * 6])
    assert (found["verdict"], found["wins"], found["repeats"]) == ("rejected", 6, 4)
    assert found["win_rate"] == pytest.approx(2 / 6)
    assert pool.ratings()["a"] == pytest.approx(1500 + 32 * (2 / 6 - 0.5))


def test_repeated_losses_do_not_sink_one(pool):
    wins = [("a", f"1. {file}3") for file in "abcd"]
    assert play_with_repeats(pool, [*wins, *[("b", "1. e4")] * 6])["verdict"] == "promoted"
