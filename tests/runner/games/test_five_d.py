"""Tests 5D chess games, with engines that replay recorded games."""

import re
import shlex

import pytest

from arena.wording import remedies
from runner.games.errors import MissingError, RefereeError
from runner.games.rules.five_d_host import hide_in_comments
from runner.job import Limit
from tests.five_d import GAMES, real_build, replayed_module, replaying
from tests.recorded import recorded
from tests.runner.games.conftest import player

SMALL = "02-multi-move.json"


@pytest.fixture(params=["replayed", "real"])
def module(request, tmp_path):
    """Return a function that gives the folder of the rules module for a recorded game.

    A test runs once with a stand-in that replays the recording, and once with the real build.
    """
    if request.param == "real":
        return lambda game, build=real_build(): build  # noqa: B008
    return lambda game: replayed_module(tmp_path / "build", game)


@pytest.fixture
def replay(play):
    """Return a function that replays a recorded game with the rules module in `folder`.

    `quirk` makes White's engine misbehave, and `white` replaces that engine.
    """

    def replay(folder, game=SMALL, quirk="", white=None, **conditions):
        recording = recorded(f"5d-games/{game}")
        conditions = {
            "limit": Limit(movetime=5000),
            "opening": recording["start_pgn"],
            "max_actions": recording["max_actions"],
            "module_dir": str(folder),
        } | conditions
        white = white or replaying(game, "white", quirk)
        return play(white, replaying(game, "black"), game="5dchess", **conditions)

    return replay


@pytest.mark.parametrize("game", GAMES)
def test_recorded_games_replay_to_the_same_end(replay, module, game):
    recording, played = recorded(f"5d-games/{game}"), replay(module(game), game)
    assert played.outcome.termination == recording["termination"], played.outcome.reason
    assert len(played.metrics) == len(recording["actions"])
    tags, _, moves = played.text.partition("\n\n")
    assert moves == recording["final_5dpgn"].partition("\n\n")[2]
    assert f'[Result "{recording["result"]}"]' in tags
    assert played.record.boards


def test_metrics_hold_what_the_engine_reports(replay, module):
    first = replay(module(GAMES[0]), GAMES[0]).metrics[0]
    reported = {"iterations": "229", "inconclusive_rollouts": "229", "engine_score": "0"}
    assert first.items() >= (reported | {"timeline_count": "1"}).items()


def test_dropped_and_refused_commands_are_sent_again(replay, module):
    played = replay(module(SMALL), quirk="busy")
    assert played.outcome.termination == "checkmate"
    assert played.log.count("white < 5ducinewgame") >= 1
    assert played.log.count("white < go") == 8


@pytest.mark.parametrize(
    ("reply", "termination", "message"),
    [
        ("bestmove (0T1)a4c3", "illegal_move", "no playable piece"),
        ("bestmove (0T1)c1c4", "illegal_move", "not possible"),
        ("bestmove (0T1)c1b2R", "illegal_move", "queen"),
        ("bestmove (0T1)c1h8", "illegal_move", "off the board"),
        ("bestmove (4096T1)c1b2", "illegal_move", "not a move"),
        ("nobestmove", "no_move", "no action"),
        ("info position error: bad", "protocol_error", "refused the position"),
    ],
)
def test_an_illegal_action_loses_and_goes_in_a_comment(replay, module, reply, termination, message):
    played = replay(module(SMALL), quirk=reply)
    assert (played.outcome.result, played.outcome.termination) == ("black", termination)
    assert message in played.text.rpartition("{")[2]


@pytest.mark.parametrize(
    ("call", "message"), [("currently_check", "in check"), ("submit", "unplayed")]
)
def test_an_action_must_leave_no_check_and_be_complete(replay, tmp_path, call, message):
    folder = replayed_module(tmp_path / "build", SMALL, **{call: call == "currently_check"})
    assert message in replay(folder).outcome.reason


def test_the_real_rules_refuse_leaving_the_king_en_prise(replay):
    exposed = '[Size "4x4"]\n[Timeline "odd"]\n[r2k/4/N3/K3:0:1:w]'
    script = "while read c _; do case $c in 5duci) echo 5duciok;; isready) echo readyok;; "
    script += "go) echo 'bestmove (0T1)a2c1';; esac; done"
    played = replay(real_build(), white=f'sh -c "{script}"', opening=exposed)
    assert "in check" in played.outcome.reason


def test_names_cannot_break_the_5dpgn(replay, module):
    white = player(replaying(SMALL, "white"), name='x"] [Result "1-0')
    assert "[White \"x') (Result '1-0\"]" in replay(module(SMALL), white=white).text


@pytest.mark.parametrize("failure", ["crash", "hang"])
@pytest.mark.slow
def test_a_failing_rules_module_blames_no_engine(replay, tmp_path, failure):
    folder = replayed_module(tmp_path / "build", SMALL, apply_move=failure)
    with pytest.raises(RefereeError, match="rules module failed"):
        replay(folder, move_deadline=2, timeout=2000)


def test_a_missing_module_is_named_with_how_to_get_it(replay, tmp_path):
    with pytest.raises(MissingError) as raised:
        replay(tmp_path)
    assert re.search(r"5dchess_engine.*--module-dir", remedies.word(raised.value, "command"))


def test_a_module_for_another_python_says_which(replay, tmp_path):
    (tmp_path / "engine.cpython-37-x86_64-linux-gnu.so").write_bytes(b"")
    with pytest.raises(MissingError) as raised:
        replay(tmp_path)
    assert re.search(
        r"built for Python 3\.7.*--rules-python", remedies.word(raised.value, "command")
    )


@pytest.mark.parametrize("name", ["v2 :)", "v2 (beta", ")("])
def test_a_parenthesis_in_a_name_is_recorded_as_it_is(replay, module, name):
    played = replay(module(SMALL), white=player(replaying(SMALL, "white"), name=name))
    assert played.outcome.termination == "checkmate"
    assert f'[White "{name}"]\n[' in played.text


def test_a_parenthesis_in_an_openings_comment_is_recorded_as_it_is(replay, module):
    played = replay(module(SMALL), opening='[Board "Very Small - Open"] {a) sharp}')
    assert played.outcome.termination == "checkmate"
    assert "{a) sharp}" in played.text


def test_the_real_rules_take_parentheses_in_any_tag_or_comment_of_an_opening(replay):
    opening = '[Board "Very Small - Open"]\n[Note "{ a)"]\n1. (0T1)Bc1b2 {b) {c)} d)}'
    record = replay(real_build(), opening=opening, max_actions=0).text
    assert '[Note "{ a)"]' in record
    assert "{b) {c)} d)}" in record


def test_only_the_parentheses_of_comments_are_hidden():
    hidden = hide_in_comments('[A "{"] (0T1)a2 {) {(} [)} (0T1)b2')
    assert hidden == '[A "{"] (0T1)a2 {\x0f {\x0e} [\x0f} (0T1)b2'


@pytest.mark.parametrize("reply", [")", "0T1)c1b2", "]", "}", "(0T1)c1b2 )))"])
def test_an_illegal_reply_cannot_break_the_record(replay, module, reply):
    played = replay(module(SMALL), quirk=f"bestmove {reply}")
    assert (played.outcome.result, played.outcome.termination) == ("black", "illegal_move")
    assert '[Result "0-1"]' in played.text


def test_the_opponent_is_told_a_move_in_its_usual_spelling(replay, module):
    played = replay(module(SMALL), quirk="respell")
    assert "white > bestmove (+00T01)" in played.log
    assert (played.outcome.termination, played.outcome.fault) == ("checkmate", "")


@pytest.mark.parametrize("quirk", ["slow-start", "slow-ready"])
@pytest.mark.slow
def test_late_readyoks_do_not_end_the_wait_for_a_new_game(replay, tmp_path, quirk):
    played = replay(
        replayed_module(tmp_path / "build", SMALL),
        white=player(replaying(SMALL, "white", quirk), options=(("net", "big"),)),
        limit=Limit(movetime=20),
        timeout=400,
        max_actions=1,
    )
    assert played.outcome.termination == "action_limit", played.outcome.reason


def test_a_flood_of_refusals_ends_at_the_deadline(replay, tmp_path):
    script = "while read c _; do case $c in 5duci) echo 5duciok;; isready) echo readyok;; "
    script += "go) yes info search already running;; esac; done"
    played = replay(
        replayed_module(tmp_path / "build", SMALL),
        white=shlex.join(["sh", "-c", script]),
        limit=Limit(movetime=20),
        timeout=100,
    )
    assert (played.outcome.result, played.outcome.termination) == ("black", "timeout")


def test_an_exit_at_the_first_search_is_a_start_failure(replay, module):
    outcome = replay(module(SMALL), quirk="exit").outcome
    assert (outcome.result, outcome.termination) == ("void", "start_failure")
    assert '"no weights"' in outcome.reason


def test_overrunning_every_move_is_named_but_does_not_lose(replay, tmp_path):
    played = replay(
        replayed_module(tmp_path / "build", SMALL),
        quirk="slow-moves",
        limit=Limit(movetime=10),
        timeout=600,
    )
    assert played.outcome.termination == "checkmate"
    white = played.diagnostics["overtime"]["white"]
    assert white["seconds"] > 2 * white["allowed"] + 0.6
