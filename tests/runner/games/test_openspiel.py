"""Tests OpenSpiel games between agents and GTP engines."""

import shlex
import sys

import pyspiel
import pytest

from registry.formats import text_records
from registry.games.openspiel import obstacle
from registry.programs import agents
from runner.games.rules import openspiel
from runner.games.rules.random_opening import OPENINGS
from runner.job import Limit, RandomOpening
from tests.runner.games.conftest import player
from tests.support import AGENTS, program, slow

SUPPORTED = [kind.short_name for kind in pyspiel.registered_games() if not obstacle(kind)]
FOUR = "openspiel:connect_four"
GO = "openspiel:go(board_size=5,komi=0.5)"


def agent(function="Instant", **details):
    """Return a seat for the agent `function` of tests/engines/agents.py."""
    command = agents.Agent(function, str(AGENTS), python=sys.executable).command
    return player(command, protocol="python", **details)


def actions(played):
    """Return the actions in the record of `played`, as strings."""
    return text_records.play_in(played.text).split()


def scripted_gtp(answer):
    """Return the command of a GTP engine that runs the shell command `answer` at `genmove`."""
    script = f'while read n c r; do [ "$c" = genmove ] && {answer} || echo "=$n"; echo; done'
    return shlex.join(["sh", "-c", script])


def test_random_plies_are_the_players_and_the_dice_keep_their_odds():
    # In 2048 a new tile is a 2 with a chance of 90%, and else a 4.
    tiles = []
    for seed in range(100):
        state, plies = pyspiel.load_game("2048").new_initial_state(), 0
        for action in openspiel._random_opening(state.clone(), RandomOpening(plies=3), seed):
            if state.is_chance_node():
                tiles.append(state.action_to_string(action).split()[0])
            else:
                plies += 1
            state.apply_action(action)
        assert plies == 3
    assert tiles.count("4") / len(tiles) == pytest.approx(0.1, abs=0.05)


def test_the_games_are_those_of_two_players_with_nothing_hidden():
    assert len(SUPPORTED) == 37
    assert {"go", "hex", "othello", "shogi", "backgammon"} <= set(SUPPORTED)


@pytest.mark.parametrize("name", SUPPORTED)
def test_random_agents_play_each_game_and_its_record_replays_to_its_result(play, name):
    played = play(agent(seed=1), agent(seed=2), game=f"openspiel:{name}", seed=3, max_actions=1500)
    state, first = pyspiel.load_game(name).new_initial_state(), None
    for action in map(int, actions(played)):
        if first is None and not state.is_chance_node():
            first = state.current_player()
        assert action in state.legal_actions()
        state.apply_action(action)
    gain = state.returns()[first] if state.is_terminal() else 0
    assert played.outcome.result == ("white" if gain > 0 else "black" if gain < 0 else "draw")
    assert played.outcome.termination == ("game_over" if state.is_terminal() else "action_limit")


@pytest.mark.parametrize("seeds", [8, slow(60)])
@pytest.mark.slow
def test_deterministic_players_get_distinct_games_from_distinct_seeds(play, seeds):
    games = [actions(play(agent("First"), agent("First"), game=FOUR, seed=n)) for n in range(seeds)]
    assert len(set(map(tuple, games))) == seeds
    assert actions(play(agent("First"), agent("First"), game=FOUR, seed=7)) == games[7]
    assert actions(play(agent("First"), agent("First"), game=FOUR, no_book=True))[:6] == ["0"] * 6


def test_no_opening_leaves_a_win_in_one():
    game = pyspiel.load_game("connect_four")
    for seed in range(300):
        state = game.new_initial_state()
        for action in openspiel._random_opening(state.clone(), RandomOpening(ways=OPENINGS), seed):
            state.apply_action(action)
        assert not any(state.child(action).is_terminal() for action in state.legal_actions())


def test_one_seed_gives_the_same_dice_whatever_is_played(play):
    def dice(seed, *players):
        played = play(*players, game="openspiel:backgammon", seed=seed, max_actions=20)
        steps = openspiel.replay("openspiel:backgammon", actions(played))
        return [name for _, name in steps if name.startswith("chance")], actions(played)

    one, other = dice(5, agent(), agent("First")), dice(5, agent("First"), agent())
    assert len(one[0]) > 10
    assert one[0][:15] == other[0][:15]
    assert one[1] != other[1]
    assert dice(6, agent(), agent("First"))[0][:15] != one[0][:15]


@pytest.mark.slow
def test_gnugo_beats_a_random_agent_with_either_colour(play):
    gnugo = f"{program('gnugo')} --mode gtp --level 1 --chinese-rules --positional-superko"
    details = {"game": "openspiel:go(board_size=7,komi=0.5)", "limit": Limit(movetime=5000)}
    for sides, winner in (((gnugo, agent()), "white"), ((agent(), gnugo), "black")):
        outcome = play(*sides, **details).outcome
        assert (outcome.result, outcome.termination) == (winner, "game_over")


@pytest.mark.parametrize(
    ("answer", "limit", "result", "termination"),
    [
        ('echo "=$n resign"', Limit(movetime=1000), "black", "resignation"),
        ('echo "=$n Z9"', Limit(movetime=1000), "black", "illegal_move"),
        ('echo "?$n tired"', Limit(movetime=1000), "black", "no_move"),
        ("sleep 9", Limit(tc="0.2"), "black", "time_forfeit"),
        ("sleep 9", Limit(movetime=50), "void", "timeout"),
        ("true", Limit(depth=1), "void", "start_failure"),
    ],
)
def test_a_gtp_engine_is_blamed_only_for_what_it_was_told(play, answer, limit, result, termination):
    outcome = play(scripted_gtp(answer), agent(), game=GO, limit=limit, no_book=True).outcome
    assert (outcome.result, outcome.termination) == (result, termination)


def test_a_gtp_engine_in_a_chess_pool_is_found_out_at_once(play):
    assert "plays another game" in play(f"{program('gnugo')} --mode gtp").outcome.reason
