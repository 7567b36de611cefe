"""Tests what Go engines are sent over GTP, and how a game of Go is decided."""

import subprocess

import pytest

from registry import games
from runner.games.rules import openspiel
from runner.job import Limit
from tests.engines import python_engine
from tests.runner.games.test_openspiel import GO, actions, agent
from tests.support import program

# With these moves, Black holds the two left columns and has a lone stone at e3. White has a wall on
# the middle column.
WALLS = ("b=b1,b2,b3,b4,b5,e3", "w=c1,c2,c3,c4,c5")


def gtp(*habits):
    """Return the command of the scripted GTP engine. tests/engines/gtp.py explains `habits`."""
    return python_engine("gtp.py", *habits)


@pytest.fixture
def go(play):
    """Return a function that plays 5x5 Go. The `first` engine also plays `second` by default."""

    def go(first, second=None, **more):
        details = {"game": GO, "limit": Limit(movetime=5000), "no_book": True}
        return play(first, second or first, **details | more)

    return go


@pytest.mark.parametrize(
    ("habits", "result", "reason"),
    [
        ((*WALLS, "dead=e3"), "black", "The white stones win by 5.5."),
        (
            ("b=b1,b2,b3,b4,b5,e3,e1", WALLS[1], "dead=E3,E1"),
            "black",
            "The white stones win by 5.5.",
        ),
        (WALLS, "white", "The black stones win by 5.5."),
        ((*WALLS, "lacks=final_status_list"), "white", "The black stones win by 5.5."),
        ((*WALLS, "refuses=final_status_list"), "white", "The black stones win by 5.5."),
    ],
)
def test_the_stones_that_both_call_dead_are_taken_off(go, habits, result, reason):
    outcome = go(gtp(*habits)).outcome
    assert (outcome.result, outcome.termination, outcome.reason) == (result, "game_over", reason)


def test_an_even_count_is_a_draw_and_komi_may_be_a_whole_number(go):
    game = games.examined("openspiel:go(board_size=5,komi=5)").name
    assert game == games.examined("openspiel:go(board_size=5,komi=5.0)").name
    assert go(gtp("b=c1,c2,c3,c4,c5", "w=b1,b2,b3,b4,b5"), game=game).outcome.result == "draw"


def test_play_goes_on_after_a_dispute_and_can_settle_it(go):
    capturing = gtp("w=c1,c2,c3,c4,c5,pass,e2,e4,d3", "dead=e3")
    played = go(gtp(*WALLS), capturing)
    assert played.outcome.reason == "The white stones win by 5.5."
    assert "disagree about the dead stones" in played.text
    *_, (state, _) = openspiel.replay(GO, actions(played))
    assert (state.is_terminal(), state.returns()) == (True, [-1, 1])
    assert played.log.count("play B PASS") == played.log.count("genmove B") - 6


def test_a_dispute_that_play_does_not_settle_is_void(go):
    played = go(gtp(*WALLS), gtp(*WALLS, "dead=e3"))
    assert (played.outcome.result, played.outcome.termination) == ("void", "disputed")
    assert played.log.count("final_status_list dead") == 4


def test_a_dispute_that_does_not_change_the_winner_costs_no_game(go):
    game = "openspiel:go(board_size=5,komi=7.5)"
    outcome = go(gtp(*WALLS), gtp(*WALLS, "dead=e3"), game=game).outcome
    assert (outcome.result, outcome.reason) == ("black", "The white stones win by 1.5 or 12.5.")


def test_an_engine_cannot_escape_the_count_by_dying(go):
    outcome = go(gtp(*WALLS, "dies=final_status_list"), gtp(*WALLS, "dead=e3")).outcome
    assert (outcome.result, outcome.termination, outcome.fault) == ("black", "crash", "white")


@pytest.mark.slow
def test_an_engine_that_is_slow_to_name_the_dead_stones_does_not_lose(go):
    slow = gtp(*WALLS, "hangs=final_status_list")
    outcome = go(slow, gtp(*WALLS), start_deadline=3).outcome
    assert (outcome.result, outcome.termination, outcome.fault) == ("void", "disputed", "white")


def test_the_side_that_repeats_a_position_loses(go):
    outcome = go(
        gtp("b=b1,c2,d1,a1,b1", "w=a2,b2,e5,c1"), game="openspiel:go(board_size=5)"
    ).outcome
    assert outcome.result == "black"
    assert outcome.reason == "The black stones repeat a position at move 9, and lose."


@pytest.mark.parametrize("player", [gtp(*WALLS), agent()], ids=["gtp", "agent"])
def test_a_game_that_is_cut_off_says_so(go, player):
    played = go(player, game="openspiel:go(board_size=5,max_game_length=4)")
    assert "reached OpenSpiel's maximum length of 4 moves" in played.outcome.reason


@pytest.mark.parametrize(
    ("knows", "command"),
    [("kgs-rules", "kgs-rules chinese"), ("kata-set-rules", "kata-set-rules chinese-kgs")],
)
def test_an_engine_is_told_the_rules_if_it_can_be(go, knows, command):
    assert f" {command}\n" in go(gtp(f"knows={knows}")).log


@pytest.mark.parametrize(
    ("tc", "knows", "settings", "left"),
    [
        ("0+5", "", "time_settings 0 5 1", "5 1"),
        ("60+5", "", "time_settings 55 5 1", "55 0"),
        ("2+5", "", "time_settings 0 5 1", "2 1"),
        ("10.5+0.5", "", "time_settings 10 0 0", "10 0"),
        ("25/60", "", "time_settings 0 60 25", "60 25"),
        ("10.5+0.5", "kata-time_settings", "kata-time_settings fischer 10.5 0.5", "10 0"),
    ],
)
def test_an_engine_is_told_its_increment_and_no_more_time_than_it_has(
    go, tc, knows, settings, left
):
    log = go(gtp(f"knows={knows}"), limit=Limit(tc=tc)).log
    assert f" {settings}\n" in log
    assert f" time_left B {left}\n" in log


def test_the_count_is_the_one_that_gnugo_makes(go):
    gnugo = f"{program('gnugo')} --mode gtp --level 1 --chinese-rules --seed 1"
    played = go(gnugo, game="openspiel:go(board_size=7,komi=0.5)")
    names = [name for _, name in openspiel.replay("openspiel:go(board_size=7)", actions(played))]
    commands = ["boardsize 7", "komi 0.5", *(f"play {name}" for name in names[1:]), "final_score"]
    scoring = subprocess.run(
        gnugo.split(), input="\n".join([*commands, ""]), capture_output=True, text=True, check=True
    )
    colour, margin = scoring.stdout.split()[-1].split("+")
    stones = {"B": "black", "W": "white"}[colour]
    assert played.outcome.reason == f"The {stones} stones win by {margin}."
