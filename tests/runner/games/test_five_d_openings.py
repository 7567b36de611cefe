"""Tests the random openings of 5D chess."""

import shlex
import shutil
from importlib import import_module

import pytest
from django.apps import apps

from matches.models import Batch, Match, Run, Stage
from registry.conditions import Conditions
from runner.games.rules.five_d import STANDARD_START
from runner.games.rules.five_d_module import RulesModule
from runner.job import Limit
from tests.five_d import real_build
from tests.support import MOCK, mock

# This engine writes the position that it is sent to the file $0, and then gives no move.
SCRIPT = """while read c rest; do case $c in 5duci) echo 5duciok;; isready) echo readyok;;
position) echo "$rest" > "$0";; go) echo nobestmove;; quit) exit;; esac; done"""


@pytest.fixture(params=["flat", "real"])
def module_dir(request, tmp_path):
    """Return the folder of a rules module: a stand-in for a single board, or the real build."""
    if request.param == "real":
        return str(real_build())
    shutil.copy(MOCK.with_name("flat_rules.py"), tmp_path / "engine.py")
    return str(tmp_path)


@pytest.fixture
def play_opening(play, module_dir, tmp_path):
    """Return a function that plays a game and returns its opening actions and its record.

    The actions are those that were sent to the first engine to move.
    """
    position = tmp_path / "position"
    engine = shlex.join(["sh", "-c", SCRIPT.replace("\n", " "), str(position)])

    def play_opening(**details):
        limit = Limit(movetime=5000)
        played = play(engine, engine, game="5dchess", limit=limit, module_dir=module_dir, **details)
        return position.read_text().partition(" moves ")[2].split()[::2], played.text

    return play_opening


def test_a_seed_decides_the_opening(play_opening):
    (first, record), (again, _), (other, _) = (play_opening(seed=seed) for seed in (1, 1, 2))
    assert first == again != other
    assert len(first) in (4, 5)
    assert "{book}" in record


@pytest.mark.parametrize("named", [{"opening": STANDARD_START}, {"no_book": True}])
def test_a_named_start_is_played_as_it_is(play_opening, named):
    assert play_opening(seed=1, **named)[0] == []


def test_an_opening_takes_nothing_and_leaves_no_mate_and_no_piece_to_take(engines, module_dir):
    module = RulesModule(Conditions(module_dir=module_dir), (), engines.poller)

    def ask(call, moves):
        line = [f"(0T{ply // 2 + 1}){move}" for ply, move in enumerate(moves.split())]
        return module.call(call, pgn=STANDARD_START, line=line)

    assert len(ask("quiet_moves", "")["moves"]) == 20
    # White has 31 moves on that board, of which exd5 is the only capture.
    assert len(ask("quiet_moves", "e2e4 d7d5")["moves"]) == 30
    assert "(0T3)e5(0T3)d6" not in ask("quiet_moves", "e2e4 a7a6 e4e5 d7d5")["moves"]
    assert "(0T3)e5(0T3)e6" in ask("quiet_moves", "e2e4 a7a6 e4e5 d7d5")["moves"]
    assert ask("is_open", "e2e4 d7d5")["open"]
    assert not ask("is_open", "e2e3 d7d5 d1g4")["open"]


def test_an_opening_never_leaves_a_mate_in_one(engines, tmp_path):
    shutil.copy(MOCK.with_name("flat_rules.py"), tmp_path / "engine.py")
    module = RulesModule(Conditions(module_dir=str(tmp_path)), (), engines.poller)
    line = ["(0T1)f2f3", "(0T1)e7e5", "(0T2)g2g4"]
    assert not module.call("is_open", pgn=STANDARD_START, line=line)["open"]


@pytest.fixture
def five_d(arena):
    """Return the command runner for a 5D chess pool with the engines a and b."""
    arena("pool", "create", "default", "--game", "5dchess")
    for id in "ab":
        arena("register", id, "--command", mock(), "--protocol", "5duci")
    return arena


def test_both_games_of_a_pair_share_their_seed_and_no_small_book_is_reported(five_d):
    done = five_d("compare", "a", "b", "--games", 6, "--detach")
    seeds = [match.controller_seed for match in Match.objects.order_by("slot")]
    assert seeds[::2] == seeds[1::2]
    assert len(set(seeds)) == 3
    assert "larger book" not in done.out + done.err


def test_an_upgrade_keeps_stored_runs_at_the_start_position(five_d):
    five_d("compare", "a", "b", "--games", 2, "--detach")
    five_d("run", "--games", 2, "--detach")
    five_d("pool", "create", "chess", "--game", "chess")
    for id in "cd":
        five_d("register", id, "--command", mock(), "--pool", "chess")
    five_d("run", "--games", 2, "--detach", "--pool", "chess")
    import_module("matches.migrations.0026_stored_5d_runs_keep_their_start").keep_start(apps, None)
    for model in (Run, Stage, Batch):
        kept = {(row.pool.game, row.conditions["no_book"]) for row in model.objects.all()}
        assert kept - {("chess", False)} == {("5dchess", True)}
