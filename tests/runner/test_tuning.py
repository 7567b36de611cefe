"""Tests how a tuning moves its values, and how it is stopped, aborted and resumed."""

import os
import signal
from collections import Counter

import pytest

from matches.models import Batch, Match, ResultTally, Run
from registry.models import Engine
from tests.matches.play import finish, take, tunings
from tests.repositories import RECIPE
from tests.support import assert_ledger_consistent, mock, wait_until

BY_SPSA = ("--method", "spsa", "--detach")


@pytest.fixture
def parameter_file(tmp_path):
    """Return the path of a parameter file that tunes Skill Level from 6."""
    (tmp_path / "spsa.txt").write_text("Skill Level, int, 6, 0, 20, 2, 0.2\n")
    return tmp_path / "spsa.txt"


def play_for_the_higher_value(games):
    """Finish `games` games, each as a win for the side with the higher tuned value."""
    for _ in range(games):
        match = take()
        white, black = (int(match.side(side)["tuned"][0][1]) for side in ("white", "black"))
        finish(match, "white" if white > black else "black" if black > white else "draw")


@pytest.mark.slow
def test_values_follow_the_winner_and_end_in_one_engine(arena, register, parameter_file):
    arena("pool", "update", "default", "--game", "chess")
    arena("register", "a", "--command", mock(), "--option", "Style=Solid")
    arena("tune", "a", "--parameters", parameter_file, "--games", 40, "--register", "b", *BY_SPSA)
    finish(take(), "void")
    play_for_the_higher_value(40)
    found = arena.json("watch", Run.objects.get().pk)
    assert [(one["name"], one["value"]) for one in found["parameters"]] == [("Skill Level", 20)]
    assert found["text"] == "Skill Level, int, 20, 0, 20, 2, 0.2\n"
    path = [point["values"][0] for point in found["path"]]
    assert path == sorted(path)
    assert (path[0], len(path)) == (6, 21)
    assert dict(Engine.objects.values_list("pk", "options"))["b"] == [
        ["Style", "Solid"],
        ["Skill Level", "20"],
    ]
    assert (Batch.objects.count(), Match.objects.filter(status="completed").count()) == (0, 40)
    assert (Engine.objects.count(), ResultTally.objects.count()) == (2, 0)
    assert_ledger_consistent()


@pytest.mark.parametrize("method", ["model", "spsa"])
def test_a_stopped_tuning_keeps_its_values_even_if_the_id_was_taken(
    arena, register, parameter_file, method
):
    arena("pool", "update", "default", "--game", "chess")
    register(a=())
    flags = ("--games", 40, "--register", "b", "--method", method, "--detach")
    arena("tune", "a", "--parameters", parameter_file, *flags)
    play_for_the_higher_value(16)
    register(b=())
    done = arena("stop", Run.objects.get().pk, "--json")
    assert done.json["parameters"][0]["value"] > 6
    assert "b was not registered" in done.err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("Skil, int, 6, 0, 20, 2, 0.2", "has no option 'Skil'"),
        ("Skill Level, int, 6, 0, 25, 2, 0.2", "but a whole number from 0 to 20"),
        ("Skill Level, float, 6, 0, 20, 2, 0.2", "but a whole number"),
        ("Skill Level, 6", "spsa.txt: line 1: it has 2 columns"),
    ],
)
def test_parameters_are_checked_against_the_engine_first(
    arena, register, parameter_file, line, message
):
    register(a=())
    parameter_file.write_text(line)
    assert message in arena.refused(
        "tune", "a", "--parameters", parameter_file, "--games", 2, "--detach"
    )
    assert not Run.objects.exists()


@pytest.mark.slow
def test_a_worker_checks_an_engine_that_could_not_be_asked_first(
    shell, arena, tiny, parameter_file
):
    arena("source", "add", "mine", "--repo", tiny, *RECIPE)
    parameter_file.write_text("Depth, int, 1, 1, 9, 1, 0.1")
    arena(
        "tune", "mine@main", "--parameters", parameter_file, "--games", 20, "--depth", 1, "--detach"
    )
    assert "a whole number from 1 to 4" in shell("resume", code=1).err
    assert not Match.objects.valid().exists()


@pytest.mark.slow
def test_engines_keep_running_and_a_kill_loses_no_pair(
    shell, arena, register, parameter_file, tmp_path
):
    journal = tmp_path / "journal"
    register(a=("--journal", journal, "--think", 0.01))
    job = shell.start("tune", "a", "--parameters", parameter_file, "--games", 40)
    wait_until(lambda: tunings().filter(stage__counted__gte=10).exists(), "some pairs")
    os.killpg(job.pid, signal.SIGKILL)
    job.finish(None)
    found = shell("resume", "--recover-running", "--json").json
    assert (found["games"], found["status"]) == (40, "finished")
    assert sorted(Match.objects.valid().values_list("slot", flat=True)) == list(range(40))
    lines = [line.split(" ", 1) for line in journal.read_text().splitlines()]
    games = Counter(pid for pid, line in lines if line.startswith("setoption name Skill Level"))
    assert games.total() >= 80
    assert len(games) <= 5, "one to check the parameters, and two for each of the two commands"
    assert_ledger_consistent()


@pytest.mark.parametrize("method", ["model", "spsa"])
def test_a_stop_counts_the_pairs_behind_an_unfinished_game(arena, register, parameter_file, method):
    register(a=())
    arena("pool", "update", "default", "--game", "chess")
    tune_a = (
        "tune",
        "a",
        "--parameters",
        parameter_file,
        "--games",
        100,
        "--register",
        "new",
        "--detach",
    )
    run = arena.json(*tune_a, "--method", method)["run_id"]
    take()
    play_for_the_higher_value(21)
    arena("stop", run)
    assert tunings().get().stage.counted == 20
    assert int(Engine.objects.get(pk="new").options[0][1]) > 6


@pytest.fixture
def tuning(arena, register, tmp_path):
    """Start an SPSA tuning of one option that begins far too low, and return the run's ID."""
    (tmp_path / "wide.txt").write_text("Skill Level, int, 2, 0, 20, 1, 0.02\n")
    register(a=())
    arena("pool", "update", "default", "--game", "chess")
    return arena.json("tune", "a", "--parameters", "wide.txt", "--games", 1000, *BY_SPSA)["id"]


def value_of(tuning):
    """Return the current value of the only parameter of the run with the ID `tuning`."""
    return Run.objects.get(pk=tuning).stage.experiment.point()[0]


@pytest.mark.slow
def test_aborting_an_early_game_does_not_send_a_tuning_back_to_its_start(arena, tuning):
    play_for_the_higher_value(40)
    reached = value_of(tuning)
    arena("abort", "match", Match.objects.earliest("pk").pk)
    assert value_of(tuning) == reached > 3
    play_for_the_higher_value(11)
    assert value_of(tuning) > reached
    assert_ledger_consistent()


def test_an_aborted_tuning_keeps_the_games_that_moved_its_values(arena, tuning):
    play_for_the_higher_value(5)
    assert "1 result cleared" in arena("abort", "run", tuning).out
    assert Match.objects.valid().count() == 4
    assert not Match.objects.unfinished().exists()
    assert_ledger_consistent()


def test_a_mended_tuning_is_not_halted_for_the_forfeits_before(arena, tuning):
    for _ in range(20):
        finish(take(), "black", fault="white", termination="crash")
    assert Run.objects.get().status == "failed"
    arena("resume", "--run", tuning, "--detach")
    play_for_the_higher_value(2)
    assert Run.objects.get().is_active
