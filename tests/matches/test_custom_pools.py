"""Tests that pools with a controller refuse settings it would never see, and detect repeats."""

import json
import shlex
import sys
from collections import defaultdict

import pytest

from matches.models import Match
from tests.matches.play import finish, take, take_all
from tests.support import assert_ledger_consistent

# This controller makes Black forfeit, and returns its own arguments as the game's record.
ECHO = """
import json, sys
print(json.dumps({"result": "white", "fault": "black", "record": json.dumps(sys.argv[1:])}))
"""


@pytest.fixture
def custom_pool(arena, tmp_path):
    """Return a function that creates a custom pool with the engines a and b.

    The function takes the placeholders for the controller's command, and flags for `pool create`.
    """
    (tmp_path / "echo.py").write_text(ECHO)
    (tmp_path / "book").write_text("".join(f"opening {n}\n" for n in range(50)))

    def custom_pool(placeholders, *flags):
        controller = f"{shlex.quote(sys.executable)} echo.py {placeholders}"
        arena("pool", "create", "go", "--controller", controller, *flags)
        for id in "ab":
            arena("register", id, "--pool", "go", "--command", id)

    return custom_pool


def play_gate(arena, play, *flags):
    """Play a gate of a against b, and return its JSON.

    `play` returns the keyword arguments of `finish` for a match.
    """
    arena("gate", "a", "--against", "b", "--detach", "--again", *flags)
    while match := take():
        finish(match, **play(match))
    return arena.json("gates")[0]


def games_in_fit(arena):
    """Verify the ledger, and return how many games of the top engine are in the fit."""
    assert_ledger_consistent()
    return arena.json("leaderboard")[0]["fitted_games"]


@pytest.mark.parametrize(
    "record",
    [
        lambda match: "",
        lambda match: f'[Round "{match.pk}"]\n[Result "{"0-1" if match.slot % 2 else "1-0"}"]\n',
        lambda match: "(;GM[1];B[aa];W[bb])",
        lambda match: f'[Round "{match.pk}"]\n\n1. 4 {{{match.pk}s}} 3',
    ],
)
def test_deterministic_players_prove_nothing_without_a_book(arena, custom_pool, record):
    custom_pool("{white} {black}")
    found = play_gate(arena, lambda m: {"result": "a", "record": record(m)}, "--games", 40)
    assert (found["verdict"], found["crowned"], games_in_fit(arena)) == ("inconclusive", False, 2)


@pytest.mark.parametrize(
    "output",
    [
        lambda match: {"reason": f"B+{match.pk}"},
        lambda match: {"record": f"(;GM[1];B[{match.pk}])"},
        lambda match: {"record": f'[Round "1"]\n\n1. (1,{match.pk})'},
    ],
)
@pytest.mark.slow
def test_games_that_differ_all_count(arena, custom_pool, output):
    custom_pool("{white} {black}")
    found = play_gate(arena, lambda m: {"result": "a", **output(m)}, "--games", 40)
    assert (found["verdict"], found["repeats"], games_in_fit(arena)) == ("promoted", 0, 20)


@pytest.mark.slow
def test_each_opening_is_a_game_of_its_own(arena, custom_pool):
    custom_pool("{white} {black} {opening}", "--openings", "book")
    found = play_gate(arena, lambda _: {"result": "a"}, "--games", 40)
    assert (found["verdict"], games_in_fit(arena)) == ("promoted", 20)


def test_once_the_output_varies_the_earlier_games_count_too(arena, custom_pool):
    custom_pool("{white} {black}")

    def play(match):
        return {"result": "draw" if match.slot in (8, 9) else "a"}

    found = play_gate(arena, play, "--sprt", 0, 5, "--games", 12)
    assert (found["repeats"], found["pentanomial"], games_in_fit(arena)) == (0, [0, 0, 1, 0, 5], 12)


def test_rated_games_are_repeats_until_their_output_varies(arena, custom_pool):
    custom_pool("{white} {black}")
    arena("run", "--games", 8, "--detach")
    for _ in range(6):
        finish(take(), "a")
    assert games_in_fit(arena) == 2
    for _ in range(2):
        finish(take(), "b")
    assert (games_in_fit(arena), Match.objects.filter(repeat=True).count()) == (8, 0)


@pytest.mark.parametrize(
    ("placeholders", "flags", "message"),
    [
        ("{white} {black}", "--openings book", "add {opening}"),
        ("{white} {black}", "--movetime 1000", "add {movetime}"),
        ("{white} {black} {movetime}", "--nodes 5", "add {nodes}"),
        ("{white} {black}", "--max-actions 9", "never see --max-actions"),
        ("{white} {black} {depth}", "", "needs a search limit"),
    ],
)
@pytest.mark.parametrize("command", ["run --games 2", "schedule 2", "gate a --against b"])
def test_what_the_controller_would_never_see_is_refused(
    arena, custom_pool, placeholders, flags, message, command
):
    custom_pool(placeholders)
    assert message in arena.refused(*command.split(), *flags.split())
    assert not Match.objects.exists()


def test_settings_that_would_be_dropped_are_refused_where_they_are_made(arena, custom_pool):
    custom_pool("{white} {black} ${HOME}")
    assert "{white_options}" in arena.refused("clone", "a", "c", "--option", "Level=3")
    assert "{depth}" in arena.refused("clone", "a", "c", "--command", "c --depth {depth}")
    assert "{opening}" in arena.refused("pool", "update", "go", "--openings", "book")
    assert "{sed}" in arena.refused("pool", "update", "go", "--controller", "referee {sed}")


def test_the_controller_gets_limits_and_options_and_may_name_the_side_at_fault(
    shell, arena, custom_pool
):
    custom_pool("{nodes} {depth} {white_options} {black_options}", "--nodes", 50)
    arena("clone", "a", "c", "--option", 'Style=very "wild"')
    found = shell("gate", "c", "--against", "b", "--games", 2, "--json", code=3).json
    nodes, depth, white, black = json.loads(arena.json("history")[-1]["pgn"])
    assert (nodes, depth, black) == ("50", "", "{}")
    assert json.loads(white) == {"Style": 'very "wild"'}
    assert found["forfeits"] == {"candidate": 1, "champion": 1}


@pytest.mark.parametrize("book", [[], ["--openings", "book"]])
@pytest.mark.parametrize("command", ["run --games 6", "gate a --against b --games 6"])
def test_both_games_of_a_pair_get_one_seed(arena, custom_pool, command, book):
    custom_pool("{white} {black} {seed} {opening}", *book)
    arena(*command.split(), "--detach")
    finish(take(), "void", termination="start_failure")
    whites = defaultdict(list)
    while playing := take_all():
        for match in playing:
            whites[match.controller_seed, match.opening].append(match.white_id)
            finish(match, "draw")
    assert [sorted(pair) for pair in whites.values()] == [["a", "b"]] * 3
    assert len({seed for seed, _ in whites}) == 3


def test_a_controller_that_words_its_output_anew_does_not_turn_repeats_into_evidence(
    arena, custom_pool
):
    custom_pool("{white} {black}")
    play_gate(arena, lambda _: {"result": "a"}, "--games", 10)
    arena("pool", "update", "go", "--controller", "sh wordy.sh {white} {black}")
    play_gate(arena, lambda _: {"result": "a", "reason": "by resignation"}, "--games", 10)
    assert games_in_fit(arena) == 4


@pytest.mark.parametrize(("placeholders", "command"), [("{seed}", "c"), ("", "c --seed {seed}")])
@pytest.mark.slow
def test_games_with_different_seeds_are_no_repeats(arena, custom_pool, placeholders, command):
    custom_pool(f"{{white}} {{black}} {placeholders}")
    arena("register", "c", "--pool", "go", "--command", command)
    arena("gate", "c", "--against", "b", "--games", 20, "--detach")
    while match := take():
        finish(match, "c")
    [found] = arena.json("gates")
    assert (found["verdict"], found["repeats"]) == ("promoted", 0)
    assert found["notes"] == []


def test_no_limit_is_named_for_a_controller_that_takes_none(arena, custom_pool):
    custom_pool("{white} {black} {seed}")
    found = play_gate(arena, lambda _: {"result": "a"}, "--games", 2, "--then=--games=4")
    watched = arena("watch", found["run_id"])
    assert "Stage 2" in watched.out + watched.err
    assert "movetime" not in watched.out + watched.err
    assert "Stage 2 plays at the controller's own settings" in watched.out + watched.err
    assert "At    | the controller's own settings" in watched.out


@pytest.mark.slow
def test_games_that_repeat_those_of_a_passed_gate_stay_out_of_the_fit(arena, custom_pool, tmp_path):
    (tmp_path / "book").write_text("".join(f"opening {n}\n" for n in range(4)))
    custom_pool("{white} {black} {opening}", "--openings", "book")
    found = play_gate(arena, lambda match: {"result": "a", "record": match.opening}, "--games", 8)
    fresh = Match.objects.filter(run=found["rating_run_id"])
    assert (found["verdict"], fresh.exists(), games_in_fit(arena)) == ("promoted", True, 0)
    arena("exclude", fresh.first().pk, "--reason", "this has the evidence chosen anew")
    arena("exclude", fresh.first().pk, "--undo", "--reason", "and so does this")
    assert games_in_fit(arena) == 0
    arena("rate", "--games", 8, "--detach")
    while match := take():
        finish(match, "a", record=match.opening)
    assert games_in_fit(arena) == 0
