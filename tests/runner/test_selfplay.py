"""Tests self-play from the command to the written files, with real engine processes."""

import json
import shlex
import signal
from pathlib import Path

import chess
import chess.pgn
import pytest

from matches.models import Chunk, EngineTally, Match, Run, Shard
from registry.formats import training_data
from registry.models import Notification
from runner.games import samples
from runner.games.moves import Reply
from tests import five_d
from tests.runner.in_process import through_the_database, work  # noqa: F401 (a fixture)
from tests.support import AGENTS, assert_ledger_consistent, mock, program, wait_until

# ruff: noqa: F811

pyspiel = pytest.importorskip("pyspiel")


def games_of(run):
    """Return the games in the shards of `run`, which is a run's JSON or its ID."""
    shards = Shard.objects.filter(run=run["id"] if isinstance(run, dict) else run)
    return [game for one in shards for game in training_data.games_in(bytes(one.content))]


def lines_in(folder, pattern="*.jsonl"):
    return [line for file in Path(folder).glob(pattern) for line in file.read_text().splitlines()]


@pytest.fixture
def explorer(arena):
    """Return a function that sets the pool's OpenSpiel game and registers the `Explorer` agent.

    The agent's ID is x. The function returns the command runner.
    """

    def explorer(game="tic_tac_toe", *flags):
        arena("pool", "update", "default", "--game", f"openspiel:{game}", "--nodes", 1)
        arena("register", "x", "--agent", f"{AGENTS}:Explorer", *flags)
        return arena

    return explorer


@pytest.mark.slow
def test_the_games_replay_with_their_data_and_touch_no_rating(work, explorer, listener):
    arena = explorer("connect_four")
    arena("notify", "add", listener.url)
    run = arena.json("selfplay", "--games", 60, "--seed", 1, "--detach")
    work()
    games = games_of(run)
    assert sorted(game["number"] for game in games) == list(range(1, 61))
    assert len({tuple(game["opening"]) for game in games}) == 60
    for game in games:
        state = pyspiel.load_game("connect_four").new_initial_state()
        for action in game["opening"]:
            state.apply_action(action)
        for action, data in zip(game["actions"], game["data"], strict=True):
            assert (data["after"], data["value"]) == (state.history(), 0.5)
            assert data["visits"] == [{str(action): 1}]
            state.apply_action(action)
        assert state.is_terminal()
        assert (game["result"], game["engine"]) == ((state.returns()[0] + 1) / 2, "x")
    found = arena.json("watch", run["id"])
    assert (found["status"], found["played"], found["duplicate_share"]) == ("finished", 60, 0)
    assert found["positions"] == sum(len(game["actions"]) for game in games)
    assert found["shards"] < 20
    assert "60 games" in Notification.objects.get().body
    assert not any(model.objects.exists() for model in (Match, EngineTally, Chunk))
    assert_ledger_consistent()


@through_the_database
@pytest.mark.slow
def test_data_stays_with_its_move_between_throws_of_the_dice(work, explorer):
    run = explorer("pig(winscore=10)").json("selfplay", "--games", 5, "--detach")
    work()
    for game in games_of(run):
        state = pyspiel.load_game("pig(winscore=10)").new_initial_state()
        assert game["opening"] == []
        for action, data in zip(game["actions"], game["data"], strict=True):
            assert (data and data["after"]) == (None if state.is_chance_node() else state.history())
            state.apply_action(action)
        assert state.is_terminal()


@through_the_database
@pytest.mark.slow
def test_the_result_is_player_0s_when_the_dice_decide_who_begins(work, explorer):
    run = explorer("backgammon").json("selfplay", "--games", 8, "--seed", 1, "--detach")
    work()
    beginners = set()
    for game in games_of(run):
        state = pyspiel.load_game("backgammon").new_initial_state()
        for action in game["opening"]:
            state.apply_action(action)
        beginners.add(state.current_player())
        for action in game["actions"]:
            state.apply_action(action)
        assert game["result"] == (state.returns()[0] + 1) / 2
    assert beginners == {0, 1}


@through_the_database
@pytest.mark.slow
def test_an_agent_that_has_explored_is_not_reused_for_a_match(work, explorer):
    arena = explorer("connect_four")
    arena("clone", "x", "y")
    arena("selfplay", "x", "--games", 3, "--priority", 1, "--detach")
    # The games are rated, because an unrated game checks no files and would get a new process for
    # that reason alone.
    arena("run", "--games", 2, "--no-book", "--detach")
    work()
    assert (Run.objects.get(kind="selfplay").played, Match.objects.count()) == (3, 2)
    for match in Match.objects.all():
        assert [word for word in match.record.pgn.split() if word.isdecimal()][:6] == ["0"] * 6


@through_the_database
@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "kind", "message"),
    [("corner", "voids", "the corner is taken"), ("corner-illegal", "forfeits", "illegal")],
)
def test_faulty_games_are_counted_left_out_and_replaced(work, explorer, fault, kind, message):
    arena = explorer("tic_tac_toe", "--option", f"fault={fault}")
    run = arena.json("selfplay", "--games", 30, "--seed", 1, "--detach")
    work()
    games, found = games_of(run), arena.json("watch", run["id"])
    assert len(games) == found["played"] == 30
    assert all(game["opening"][0] != 0 for game in games)
    left_out = max(game["number"] for game in games) - 30
    assert found[kind] == found["forfeits"] + found["voids"] == left_out > 0
    assert message in found["causes"][0]
    assert '"opening":[0,' in found["causes"][0]
    assert "Left out and replaced" in found["warnings"][-1]


@through_the_database
@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--fault", "illegal"], "20 games in a row were forfeited or void. White (m) played the"),
        (["--fault", "exit-at-start"], "stderr: cannot load the network"),
    ],
)
def test_an_engine_that_never_ends_a_game_breaks_the_run(work, register, arena, flags, message):
    arena("pool", "update", "default", "--game", "chess")
    register(m=flags)
    arena("selfplay", "--games", 5, "--detach")
    work()
    run = Run.objects.get()
    assert (run.status, run.played, Shard.objects.count()) == ("failed", 0, 0)
    assert message in run.message


@through_the_database
@pytest.mark.slow
def test_data_that_json_lacks_is_named(work, explorer):
    explorer("tic_tac_toe", "--option", "fault=nan")("selfplay", "--games", 1, "--detach")
    work()
    assert "the data that step returned cannot be stored as JSON" in Run.objects.get().message


@through_the_database
@pytest.mark.slow
def test_a_changed_file_makes_no_data_under_the_engines_name(work, arena, tmp_path):
    arena("pool", "update", "default", "--game", "chess", "--no-book", "--depth", 1)
    (tmp_path / "net").write_text("first")
    arena("register", "m", "--command", mock(), "--artifact", "net")
    arena("selfplay", "--games", 2, "--detach")
    (tmp_path / "net").write_text("second")
    work()
    assert (Run.objects.get().status, Shard.objects.count()) == ("failed", 0)


@through_the_database
@pytest.mark.slow
def test_repeated_games_are_counted_and_told(work, register, arena):
    arena("pool", "update", "default", "--game", "chess")
    register(m=["--score", "mate -2"])
    run = arena.json("selfplay", "--games", 10, "--detach")
    work()
    assert "90% of the games repeat another" in arena("watch", run["id"]).out
    game = games_of(run)[0]
    assert (game["opening"], game["result"]) == (chess.STARTING_FEN, 1)
    assert (game["scores"], game["depths"]) == ([-31998] * 7, [3] * 7)


@through_the_database
@pytest.mark.slow
def test_a_book_is_used_up_before_random_plies_follow_its_openings(work, explorer, tmp_path):
    arena = explorer("connect_four")
    (tmp_path / "book.txt").write_text("0 1\n2 3\n4 5\n")
    run = arena.json("selfplay", "--games", 9, "--openings", "book.txt", "--seed", 1, "--detach")
    work()
    openings = [game["opening"] for game in sorted(games_of(run), key=lambda g: g["number"])]
    assert sorted(openings[:3]) == [[0, 1], [2, 3], [4, 5]]
    assert [opening[:2] for opening in openings] == openings[:3] * 3
    assert len(set(map(tuple, openings))) == 9


@through_the_database
@pytest.mark.slow
def test_the_seed_decides_the_openings_and_each_run_has_a_new_one(work, explorer):
    arena, openings = explorer("connect_four"), []
    for flags in (["--seed", 5], ["--seed", 5], [], []):
        run = arena.json("selfplay", "--games", 4, "--random-plies", 6, "--detach", *flags)
        work()
        openings.append(sorted(game["opening"] for game in games_of(run)))
    assert openings[0] == openings[1] != openings[2] != openings[3]
    assert {len(opening) for opening in openings[2]} == {6}


@through_the_database
@pytest.mark.slow
def test_the_engine_makes_the_openings_with_genfens(work, arena, tmp_path):
    fens = [chess.Board.from_chess960_pos(number).fen() for number in (0, 1)]
    (tmp_path / "engine.sh").write_text(
        f"""case "$1" in "genfens "*" book None more")
        for n in 1 2 3; do printf 'info string genfens %s\\n' {shlex.join(fens)}; done; exit;;
        genfens*) exit;; esac
        exec {program("stockfish")}"""
    )
    arena("pool", "update", "default", "--game", "chess", "--chess960", "--depth", 1)
    arena("register", "own", "--command", "sh engine.sh")
    flags = ["--games", 3, "--genfens", "--max-actions", 4, "--detach"]
    run = arena.json("selfplay", *flags, "--genfens-args", "more")
    work()
    games = games_of(run)
    assert len(games) == 3
    assert all(game["opening"] in fens and game["variant"] == "Chess960" for game in games)
    run = arena.json("selfplay", *flags)
    work()
    assert "seems to have no genfens" in Run.objects.get(pk=run["id"]).message


@pytest.mark.slow
def test_stockfish_gives_text_and_pgn_that_agree_with_its_games(shell, arena, tmp_path):
    arena("register", "sf", "--command", program("stockfish"))
    flags = ["--games", 6, "--nodes", 200, "--jobs", 2, "--out", "text", "--format", "text"]
    assert "has 6 games of run" in shell("selfplay", "sf", "--seed", 1, *flags).out
    run = Run.objects.get()
    arena("shards", run.pk, "--out", "pgn", "--format", "pgn")
    expected = []
    for file in Path("pgn").glob("*.pgn"):
        with file.open() as pgn:
            while game := chess.pgn.read_game(pgn):
                assert not game.errors
                assert game.board().ply() in (7, 8, 9, 10)
                result = {"1-0": "1.0", "0-1": "0.0"}.get(game.headers["Result"], "0.5")
                for node in game.mainline():
                    board = node.parent.board()
                    if not (board.is_check() or board.is_capture(node.move)):
                        expected.append((board.fen(), result))
    fields = [line.split(" | ") for line in lines_in("text", "*.txt")]
    assert sorted((fen, result) for fen, _, result in fields) == sorted(expected)
    ahead = [
        (int(score) > 0) == (result == "1.0")
        for _, score, result in fields
        if abs(int(score)) > 1500 and result != "0.5"
    ]
    assert sum(ahead) > 0.9 * len(ahead) > 0, "scores and results are both from White's side"


@pytest.mark.slow
@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_command_ends_with_exactly_the_games_asked_for(shell, arena, how):
    arena("register", "m", "--command", mock("--random", 1, "--think", 0.005))
    command = ["selfplay", "m", "--games", 120, "--depth", 1, "--max-actions", 10, "--jobs", 2]
    first = shell.start(*command, "--out", "data")
    wait_until(lambda: len(lines_in("data")) > 5, "the first games")
    first.process.send_signal(how)
    first.process.wait()
    assert Run.objects.get().played < 120
    again = shell(*command, "--out", "data")
    assert "was asked for before" in again.err
    numbers = sorted(json.loads(line)["number"] for line in lines_in("data"))
    assert numbers == list(range(1, 121))
    shell(*command[:3], 2, *command[4:], "--out", "data")
    assert (Run.objects.count(), len(lines_in("data"))) == (2, 122)


@pytest.mark.slow
def test_a_stopped_run_keeps_the_games_that_workers_had_not_reported(shell, arena, tmp_path):
    journal = tmp_path / "journal"
    arena("pool", "update", "default", "--game", "chess", "--no-book", "--depth", 1)
    arena("register", "m", "--command", mock("--think", 0.02, "--journal", journal))
    run = arena.json("selfplay", "--games", 100_000, "--detach")
    worker = shell.start("qcluster", "--jobs", 1)
    wait_until(lambda: Shard.objects.count() > 2, "some shards")
    arena("stop", run["id"])
    arena("shards", run["id"], "--out", "data", "--follow")
    worker.stop()
    last_moves = journal.read_text().count("f1c4 g8f6\n")
    assert last_moves - 1 <= len(lines_in("data")) == Run.objects.get().played <= last_moves


@through_the_database
@pytest.mark.slow
def test_real_5d_engines_play_from_random_openings(work, arena):
    build = five_d.real_build()
    arena("pool", "update", "default", "--game", "5dchess", "--module-dir", build)
    arena("register", "e", "--command", f"{build / '5dchess'} mcts --seed 1")
    flags = ["--depth", 3, "--max-actions", 4, "--seed", 1]
    run = arena.json("selfplay", "--games", 3, *flags, "--detach")
    work()
    games = games_of(run)
    assert len({game["opening"] for game in games}) == 3
    assert all(len(game["actions"]) == len(game["scores"]) > 0 for game in games)


@through_the_database
@pytest.mark.slow
def test_a_5d_score_is_the_movers_though_the_engine_gives_whites(work, arena):
    build = five_d.real_build()
    arena("pool", "update", "default", "--game", "5dchess", "--module-dir", build)
    arena("register", "e", "--command", f"{build / '5dchess'} linear --seed 1 -r 0")
    white_is_ahead = '[Size "8x8"]\n[4k3/pp6/8/8/8/8/PPPPPPPP/RNBQKBNR:0:1:w]'
    flags = ["-m", white_is_ahead, "--depth", 20, "--max-actions", 2]
    run = arena.json("selfplay", "--games", 1, *flags, "--detach")
    work()
    [game] = games_of(run)
    assert game["scores"][0] > 0 > game["scores"][1]


@pytest.mark.parametrize(
    ("color", "reported", "stored"),
    [("white", "0.25", 0.25), ("black", "0.25", -0.25), ("black", "nan", None)],
)
def test_a_5d_score_is_turned_to_the_movers_side(color, reported, stored):
    assert samples._score(Reply(metrics={"color": color, "engine_score": reported})) == stored
