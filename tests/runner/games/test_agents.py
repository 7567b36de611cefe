"""Tests agents, which are engines written as Python functions, in single games."""

import pytest

from runner.games import engine_pool
from runner.games.errors import MissingError
from runner.job import File, Limit, Tuned
from tests.runner.games.conftest import player
from tests.runner.games.test_openspiel import FOUR, actions, agent
from tests.support import program


def scripted(**options):
    """Return a seat for the `Scripted` agent of tests/engines/agents.py, with these options."""
    return agent("Scripted", options=tuple((name, str(v)) for name, v in options.items()))


@pytest.mark.parametrize(
    ("fault", "termination", "message", "traced"),
    [
        ("raise", "crash", "raised ValueError: out of ideas", True),
        ("hang", "timeout", "gave no move", True),
        ("exit", "crash", "exited with code 3", False),
        ("illegal", "illegal_move", "illegal action 99", False),
        ("float", "illegal_move", "0.0 (a float)", False),
        ("none", "no_move", "gave no action", False),
    ],
)
@pytest.mark.slow
def test_a_failure_in_play_loses(play, fault, termination, message, traced):
    played = play(
        scripted(fault=fault), agent(), game=FOUR, no_book=True, limit=Limit(movetime=300)
    )
    outcome = played.outcome
    assert (outcome.result, outcome.fault, outcome.termination) == ("black", "white", termination)
    assert message in outcome.reason
    lines = played.diagnostics["stderr"]
    assert any("agents.py" in line and "in step" in line for line in lines) == traced


@pytest.mark.parametrize(
    ("seat", "message"),
    [
        (scripted(fault="load"), "raised OSError: no weights"),
        (agent("absent"), "has no attribute 'absent'"),
        (agent("not_a_player"), "has no step(state)"),
    ],
)
def test_a_failure_to_load_voids_the_game(play, seat, message):
    played = play(agent(), seat, game=FOUR)
    assert (played.outcome.result, played.outcome.fault) == ("void", "black")
    assert message in played.outcome.reason
    assert any("Traceback" in line for line in played.diagnostics["stderr"])


def test_a_host_without_its_file_leaves_it_to_another(play):
    with pytest.raises(MissingError, match="nowhere"):
        play(player("python3 --file=/nowhere.py --function=f", protocol="python"), game=FOUR)


def test_printing_reading_and_changing_the_state_do_no_harm(play):
    noisy = play(scripted(fault="noisy"), agent("First"), game=FOUR)
    assert actions(noisy) == actions(play(agent("First"), agent("First"), game=FOUR))


def test_it_stays_loaded_unless_it_learns_or_its_setup_changes(play, engines, tmp_path):
    (tmp_path / "net").write_text("weights")
    files = (File("net", "", str(tmp_path / "net")),)
    steady, learner = (
        agent("Scripted", options=(("journal", str(tmp_path / name)),), files=files, learns=learns)
        for name, learns in (("steady", False), ("learner", True))
    )
    for nodes in (5, 5, 9):
        play(steady, learner, game=FOUR, limit=Limit(nodes=nodes), reuse_engines=True)
    loads = [f"load {nodes} {{'net': 'weights'}} None" for nodes in (5, 9)]
    assert (tmp_path / "steady").read_text().splitlines() == loads
    assert (tmp_path / "learner").read_text().count("exit") == 3


def test_it_is_loaded_for_each_game_when_engines_are_not_reused(play, tmp_path):
    for _ in range(2):
        play(scripted(journal=tmp_path / "j"), agent(), game=FOUR, reuse_engines=False)
    assert (tmp_path / "j").read_text().count("load") == 2


@pytest.mark.parametrize(("room", "loads"), [(2**30, 6), (0, 12)])
def test_more_than_four_stay_loaded_only_while_they_are_small(
    play, tmp_path, monkeypatch, room, loads
):
    monkeypatch.setattr(engine_pool, "IDLE_BYTES", room)
    for x in (0, 2, 4, 0, 2, 4):
        sides = (scripted(journal=tmp_path / "j", x=n) for n in (x, x + 1))
        play(*sides, game=FOUR, reuse_engines=True)
    assert (tmp_path / "j").read_text().count("load") == loads


def test_tuned_values_reach_it_before_each_game(play, tmp_path):
    for value in ("1", "2"):
        options = (("journal", str(tmp_path / "j")),)
        play(
            agent("Scripted", options=options, tuned=(Tuned("x", value, "0", "9"),)),
            agent(),
            game=FOUR,
            reuse_engines=True,
        )
    assert [line[-1] for line in (tmp_path / "j").read_text().splitlines()] == ["1", "2"]


def test_openspiels_own_bots_work_as_they_are(play):
    for seed in range(2):
        sides = (agent("mcts", seed=1), agent("uniform"))[:: -1 if seed else 1]
        outcome = play(*sides, game=FOUR, limit=Limit(nodes=200), no_book=True).outcome
        assert (outcome.result, outcome.fault) == (("white", "black")[seed], "")


@pytest.mark.parametrize("game", [FOUR, "openspiel:pig(winscore=10)"])
def test_a_bot_is_told_all_actions_but_its_own(play, game):
    for seed in range(2):
        assert not play(agent("Follower"), agent(), game=game, seed=seed).outcome.fault


@pytest.mark.parametrize("variant", ["", "Chess960"])
def test_it_plays_chess_against_a_uci_engine(play, variant):
    opening = "r3k2r/pppppppp/8/8/8/8/PPPPPPPP/R3K2R w KQkq - 0 1 moves a2a3"
    played = play(
        agent(), program("stockfish"), opening=opening, variant=variant, limit=Limit(depth=5)
    )
    assert (played.outcome.result, played.outcome.termination) == ("black", "checkmate")


def test_a_player_that_is_first_read_in_play_is_the_one_to_move(play):
    assert not play(agent("Late"), agent("Late"), game=FOUR).outcome.fault
