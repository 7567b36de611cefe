"""Tests `run` and related commands as real processes, with real workers and engines."""

import csv
import io
import os
import pty
import shlex
import signal
import subprocess
import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path

import chess.pgn
import pytest
from django.urls import reverse

from matches.models import Batch, Match, Run
from tests.engines import shell_engine
from tests.five_d import real_build, replayed_module, replaying
from tests.recorded import recorded
from tests.runner.conftest import await_running
from tests.support import ROOT, assert_ledger_consistent, database_url, mock, program, wait_until


def games_in(text):
    file = io.StringIO(text)
    return list(iter(lambda: chess.pgn.read_game(file), None))


@pytest.mark.slow
def test_stockfish_plays_fastchess_games_move_for_move_with_each_colour(shell, arena, tmp_path):
    stockfish, expected = program("stockfish"), recorded("stockfish-games.json")
    if (
        "Stockfish 15.1"
        not in subprocess.run([stockfish], input="", capture_output=True, text=True).stdout
    ):
        pytest.skip("the games were recorded with Stockfish 15.1")
    (tmp_path / "b.epd").write_text("\n".join(game["fen"] for game in expected))
    for id in ("one", "two"):
        arena("register", id, "--command", stockfish)
    shell(
        "run", "--games", 28, "--jobs", 2, "--nodes", 1000, "--openings", "b.epd", "--reuse-engines"
    )
    exported = arena("export").out
    played = Counter(
        (
            g.headers["White"],
            g.headers["FEN"],
            " ".join(map(str, g.mainline_moves())),
            g.headers["Result"],
        )
        for g in games_in(exported)
    )
    assert played == Counter(
        (white, g["fen"], g["moves"], g["result"]) for g in expected for white in ("one", "two")
    )
    endings = {
        m["opening"]: m["termination"].replace("_", " ")
        for m in arena.json("history", "--limit", 28)
    }
    assert endings == {game["fen"]: game["ending"] for game in expected}
    checked = subprocess.run(
        [program("pgn-extract"), "-r", "-s"], input=exported, capture_output=True, text=True
    )
    assert (checked.returncode, checked.stderr) == (0, "")


@pytest.mark.slow
def test_a_run_prints_blocks_changes_and_the_leaderboard_as_plain_text(shell, arena, register):
    register(a=[], b=[])
    done = shell("run", "--games", 4, "--jobs", 2, "--event", "Trial", "--logs-dir", "my logs")
    assert "Pool default plays chess" in done.err
    assert (done.out.count('[Event "Trial"]'), done.out.count("is finalized")) == (4, 2)
    assert done.out.index("Leaderboard") > done.out.rindex("is finalized")
    assert "\x1b" not in done.out
    match = arena.json("history")[0]
    assert f"Log: {match['output_log']}" in done.out
    assert "bestmove h5f7" in Path(match["output_log"]).read_text()
    rows = list(csv.DictReader(Path(match["metrics_csv"]).read_text().splitlines()))
    assert (len(rows), rows[0]["depth"], rows[0]["status"]) == (7, "3", "bestmove")
    assert "/my logs/" in match["metrics_csv"]


@pytest.mark.slow
def test_on_a_terminal_a_bar_shows_score_and_time_left(shell, register):
    register(a=[], b=[])
    terminal, other_end = pty.openpty()
    env = os.environ | {"DATABASE_URL": database_url(), "TERM": "xterm", "COLUMNS": "100"}
    argv = [sys.executable, ROOT / "manage.py", "run", "--games", "2"]
    process = subprocess.Popen(argv, stdout=other_end, stderr=other_end, env=env)
    os.close(other_end)
    seen = b""
    with suppress(OSError), open(terminal, "rb", buffering=0) as screen:  # noqa: PTH123
        while chunk := screen.read(65536):
            seen += chunk
    assert process.wait() == 0
    assert all(text in seen for text in (b"2/2 games", b"a 1/2", b"left", b"[Result"))


@pytest.mark.slow
def test_engines_get_their_seeds_and_files_but_no_secrets(shell, arena, register, tmp_path):
    (tmp_path / "my net").write_text("weights")
    script = f'echo "$0 [$DATABASE_URL$ARENA_TOKEN] $(cat "$1")" >> seen; exec {mock()}'
    command = shlex.join(["sh", "-c", script, "{seed}", "{artifact:my net}"])
    arena("register", "a", "--command", command, "--artifact", "my net")
    register(b=[])
    arena("pool", "update", "default", "--game", "chess")
    shell("run", "--games", 2, ARENA_TOKEN="secret")
    seeds = {
        m["white_seed" if m["white_id"] == "a" else "black_seed"] for m in arena.json("history")
    }
    assert set((tmp_path / "seen").read_text().splitlines()) == {
        f"{seed} [] weights" for seed in seeds
    }
    assert len(seeds) == 2


def test_programs_that_are_no_engines_are_refused_with_no_rows(shell, arena):
    arena("register", "a", "--command", "cat")
    arena("register", "b", "--command", "./absent")
    [line] = shell("run", "--games", 2, code=1).err.splitlines()
    assert "a only echoes" in line
    assert "./absent was not found" in line
    assert not Run.objects.exists()


@pytest.mark.slow
def test_an_engine_that_cannot_start_is_left_out_with_its_stderr(shell, arena, register):
    register(a=[], b=[], dead=["--fault", "exit-at-start"])
    done = shell("run", "--games", 6, "--jobs", 2, "--quiet")
    assert "dead is left out" in done.err
    assert "stderr: cannot load the network" in done.err
    assert Match.objects.valid().count() == 6
    assert "cannot go on without it" in shell("run", "--games", 2, "--engine", "dead", code=1).err
    assert not Batch.objects.live()
    assert_ledger_consistent()


def test_an_artifact_is_checked_again_before_each_rated_game(shell, arena, register, tmp_path):
    register(b=[])
    (tmp_path / "net").write_text("one")
    arena("register", "a", "--command", mock(), "--artifact", "net")
    arena.schedule(1)
    (tmp_path / "net").write_text("two")
    shell("resume")
    [match] = arena.json("history")
    assert (match["status"], match["termination"]) == ("void", "artifact_changed")
    assert "net of a has changed" in match["reason"]
    assert "`" not in match["reason"]


@pytest.mark.slow
def test_an_abort_closes_the_engines_of_a_running_game(shell, arena, register, release_file):
    register(a=["--wait-for", release_file], b=["--wait-for", release_file])
    job = shell.start("run", "--games", 4, "--jobs", 2)
    wait_until(lambda: len(shell.engines()) == 4, "the engines")
    first = Match.objects.order_by("id").first()
    arena("abort", "match", first.pk)
    wait_until(lambda: len(shell.engines()) == 2, "that game's engines to close")
    arena("abort", "batch", "--reason", "wrong weights")
    assert "was aborted after 0 of 4 games. wrong weights" in job.finish(1).err
    assert not shell.engines()


def test_a_paused_foreground_run_finishes_its_games_first(shell, arena, register, release_file):
    register(a=["--wait-for", release_file], b=[])
    job = shell.start("run", "--games", 4)
    await_running(1)
    arena("pause", Run.objects.get().pk)
    release_file.touch()
    assert "paused after 1 of 4" in job.finish(1).err


@pytest.mark.slow
def test_a_detached_run_is_played_by_standing_workers_and_watched(shell, arena, register):
    register(a=[], b=[])
    run = arena.json("run", "--games", 4, "--detach")
    watching = shell.start("watch", run["id"])
    watching.wait_for_output("Waiting for a worker")
    workers = shell.start("qcluster", "--jobs", 2)
    done = watching.finish()
    assert done.out.count("White mates.\n") == 4
    assert "Pool default plays chess" in done.err
    workers.stop().expect(0)


@pytest.mark.slow
def test_two_peoples_runs_take_turns(shell, register, release_file):
    register(a=["--wait-for", release_file], b=[])
    first = shell.start("run", "--games", 3)
    await_running(1)
    second = shell.start("run", "--games", 2)
    second.wait_for_output("holds the rated lock")
    release_file.touch()
    first.finish()
    second.finish()
    owners = list(Batch.objects.order_by("id").values_list("run", flat=True))
    assert owners == owners[:2] * 2 + owners[:1]
    assert_ledger_consistent()


@pytest.mark.slow
def test_a_stateful_engine_never_plays_twice_at_once(shell, arena, register, tmp_path):
    register(b=[])
    alone = f"mkdir lock || exit; {mock('--save', 'weights')}; rmdir lock"
    arena("register", "l", "--command", shlex.join(["sh", "-c", alone]), "--training", "--stateful")
    shell("run", "--games", 3, "--jobs", 3, "--unrated", "--engine", "l")
    assert Match.objects.count() == 3
    assert (tmp_path / "weights").read_text().count("saved") >= 3


@pytest.mark.slow
def test_of_conflicting_reports_at_once_exactly_one_wins(shell, trio):
    [match] = trio.schedule(1)
    results = ["white", "black", "draw"] * 2
    jobs = [shell.start("report", match["match_id"], result) for result in results]
    codes = [job.finish(None).code for job in jobs]
    assert codes == [int(result != Match.objects.get().result) for result in results]
    assert sum("Reported" in job.output() for job in jobs) == 1
    assert_ledger_consistent()


@pytest.mark.slow
def test_schedule_calls_at_once_make_one_rated_batch(shell, trio):
    jobs = [shell.start("schedule", 3) for _ in range(4)]
    assert sorted(job.finish(None).code for job in jobs) == [0, 1, 1, 1]
    assert sum("is still open" in job.output() for job in jobs) == 3
    assert Match.objects.count() == 3


@pytest.mark.slow
def test_two_deterministic_engines_without_a_book_end_inconclusive(shell, register):
    register(a=[], b=[])
    found = shell("gate", "a", "--against", "b", "--jobs", 2, "--json", code=4).json
    assert (found["verdict"], found["games"]) == ("inconclusive", 20)
    assert "repeat" in found["reason"]


@pytest.mark.slow
def test_an_engine_that_passes_loses_every_game_of_a_gate(shell, arena):
    arena("register", "champion", "--command", mock("--random", 1))
    arena("register", "passer", "--command", shell_engine("a1a1.sh"))
    shell("gate", "passer", "--against", "champion", "--games", 4, "--depth", 1, code=4)
    blamed = [(match.culprit_id, match.termination) for match in Match.objects.all()]
    assert blamed == [("passer", "illegal_move")] * 4


@pytest.mark.slow
def test_a_foreground_gate_plays_its_fresh_games_once_even_after_a_kill(shell, arena, release_file):
    for id in "ab":
        arena("register", id, "--command", mock("--random", "{seed}", "--wait-for", release_file))
    flags = ("a", "--against", "b", "--games", 4, "--threshold", 0.1, "--max-actions", 20)
    killed = shell.start("gate", *flags, "--depth", 1)
    wait_until(Match.objects.leased().exists, "a game to begin")
    os.killpg(killed.pid, signal.SIGKILL)
    killed.finish(None)
    release_file.touch()
    for _ in range(2):
        found = shell("gate", *flags, "--depth", 1, "--json").json
        assert (len(arena.json("gates")), found["crowned"]) == (1, True)
        assert [(run["status"], run["played"]) for run in arena.json("runs")] == [
            ("finished", 2),
            ("finished", 4),
        ]
    assert_ledger_consistent()


@pytest.mark.slow
def test_a_matchs_page_names_a_side_far_over_its_time(shell, arena, register, admin_client):
    register(a=["--think", 0.3], b=["--think", 0.3])
    shell("run", "--games", 1, "--movetime", 10, "--max-actions", 1)
    [match] = arena.json("history")
    assert match["diagnostics"]["overtime"]["white"]["allowed"] == 0.01
    page = admin_client.get(reverse("admin:matches_match_change", args=[match["id"]])).text
    assert "White was far over its move time" in page
    assert "Last lines of stderr" not in page


@pytest.mark.slow
def test_full_strength_stockfish_is_promoted_and_a_weakened_one_rejected(shell, arena):
    arena("register", "full", "--command", program("stockfish"))
    arena("clone", "full", "weak", "--option", "Skill Level=0")
    flags = ["--nodes", 2000, "--jobs", 2, "--reuse-engines", "--resign-score", 600]
    shell("gate", "full", "--against", "weak", "--games", 12, "--stop-early", *flags)
    shell("gate", "weak", "--sprt", 0, 150, *flags, code=3)
    assert_ledger_consistent()


@pytest.mark.slow
def test_5d_chess_is_learned_from_the_probe_and_refereed_from_the_engines_directory(
    shell, arena, tmp_path, monkeypatch
):
    game = "02-multi-move.json"
    for id, side in (("w", "white"), ("b", "black")):
        arena("register", id, "--command", replaying(game, side))
    start = ["-m", '[Board "Very Small - Open"]', "--movetime", 5000]
    assert "5dchess_engine" in shell("run", "--games", 1, *start, code=1).err
    replayed_module(tmp_path / "build", game)
    assert "does not apply" in arena.refused("run", "--games", 1, "--nodes", 5)
    assert "line 1: the 5D rules refuse" in arena.refused(
        "run", "--games", 1, "-m", '[Board "None"]'
    )
    seed = next(s for s in range(9) if "white=w" in arena("suggest", 1, "--seed", s).out)
    monkeypatch.chdir(tmp_path / "home")
    shell("run", "--games", 1, "--seed", seed, *start)
    [match] = arena.json("history")
    assert (match["result"], match["termination"]) == ("black", "checkmate")
    assert f'[Matchid "{match["id"]}"]' in match["pgn"]
    log, metrics = Path(match["output_log"]), Path(match["metrics_csv"])
    assert {folder.stat().st_mode & 0o777 for folder in log.parents[1:3]} == {0o700}
    assert (log.name, metrics.name) == ("autoplay.log", "go-metrics.csv")
    assert metrics.read_text().splitlines()[0] == (
        "game,action,move_number,timeline_count,board_count,color,engine_name,engine_command,"
        "requested_movetime_ms,wall_time_seconds,iterations,ips,engine_search_seconds,"
        "engine_score,engine_scores,conclusive_rollouts,inconclusive_rollouts,"
        "terminal_tree_evaluations,status"
    )


def test_real_5d_engines_play_a_run(shell, arena):
    build = real_build()
    for id in ("mcts", "monkey"):
        arena("register", id, "--command", f"{build}/5dchess {id} -s {{seed}}")
    small = '[Board "Very Small - Open"]'
    shell("run", "--games", 6, "--jobs", 2, "--movetime", 20, "--module-dir", build, "-m", small)
    assert {(m["status"], m["fault"]) for m in arena.json("history")} == {("completed", None)}


@pytest.mark.slow
def test_the_go_example_plays_gnu_go_levels_against_each_other(shell, arena):
    gnugo, script = program("gnugo"), ROOT / "docs/examples/go_controller.py"
    controller = f"{sys.executable} {script} {{white}} {{black}} --referee '{gnugo} --mode gtp'"
    arena("pool", "create", "go", "--game", "custom", "--controller", controller)
    for level in (0, 1):
        command = f"{gnugo} --mode gtp --level {level} --seed {{seed}}"
        arena("register", f"level-{level}", "--pool", "go", "--command", command)
    shell("run", "--games", 2, "--jobs", 2)
    for match in arena.json("history"):
        assert match["reason"].startswith({"white": "B+", "black": "W+"}[match["result"]])
        assert "Forfeit" not in match["reason"]
        assert match["pgn"].count(";B[") > 5


def test_a_missing_controller_is_named_before_any_game(trio):
    trio("pool", "update", "default", "--controller", "no-referee {white} {black}")
    assert "no-referee" in trio.refused("run", "--games", 1)
    assert not Run.objects.exists()


@pytest.mark.slow
def test_the_demo_plays_rated_games_and_says_what_to_try(shell, arena):
    assert "What to try next" in shell("demo").out
    board = arena.json("leaderboard", "--sort", "fitted")
    assert sum(row["games"] for row in board) >= 24
    assert board[0]["id"] in ("demo-planner", "demo-careful")
    assert len(arena.json("gates")) == 2
    assert any(row["champion"] for row in board)


def test_an_engines_own_limit_wins_over_the_runs(shell, arena, register, tmp_path):
    register(a=("--journal", tmp_path / "a"))
    arena("register", "b", "--command", mock("--journal", tmp_path / "b"), "--movetime", 77)
    shell("run", "--games", 2)
    for id, limit in (("a", "depth 1"), ("b", "movetime 77")):
        lines = (tmp_path / id).read_text().splitlines()
        assert {line.partition(" go ")[2] for line in lines if " go " in line} == {limit}
