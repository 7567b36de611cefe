# ruff: noqa: F811 (a fixture is imported, and used)
"""Tests the `tune` command: naming parameters, values that crash, the final test and extensions."""

import json
import shlex
import sys
from pathlib import Path

import pytest
from django.db import connection

from matches.experiments.tuner import ModelTuner
from matches.models import Match, Run
from registry.models import Engine
from tests.matches.play import finish, play_out, take
from tests.repositories import RECIPE
from tests.runner.in_process import through_the_database, work  # noqa: F401 (a fixture)
from tests.support import assert_ledger_consistent, mock

LEVEL = ("--parameter", "Skill Level, int, 6, 0, 20")


@pytest.fixture
def tune(arena):
    """Return a function that starts a tuning of a mock engine, and returns the run's JSON."""
    arena("pool", "update", "default", "--game", "chess")
    spins = ("--spins", "LmrBase", "LmrDiv", "Bonus[1]", "Bonus1", "Hash")
    arena("register", "a", "--command", mock(*spins), "--option", "lmrdiv=70")
    return lambda *flags: arena.json("tune", "a", *flags, "--detach")


def level(match, side):
    """Return the Skill Level with which `side` plays `match`."""
    return int(dict(match.options(side))["Skill Level"])


def play(games=10_000, crashes=lambda _level: False, result="forfeit"):
    """Finish up to `games` games, in which the higher Skill Level wins.

    A side crashes instead if `crashes` is true of its level. The game is then a forfeit, or void if
    `result` is "void".
    """
    for _ in range(games):
        if not (match := take()):
            return
        white, black = level(match, "white"), level(match, "black")
        if fault := "white" if crashes(white) else "black" if crashes(black) else "":
            winner = "void" if result == "void" else {"white": "black", "black": "white"}[fault]
            finish(match, winner, fault=fault, termination="crash", reason="It segfaulted.")
        else:
            finish(match, "white" if white > black else "black" if black > white else "draw")


def lines(found):
    """Return the lines of the parameter file in a tuning's JSON."""
    return found["text"].splitlines()


def test_names_and_patterns_take_the_engines_values_and_ranges(tune):
    Path("params.txt").write_text("skill level\nLmrBase, int, 40, 0, 90\n")
    named = ("--parameter", "lmr*", "--parameter", "Bonus[1]")
    assert lines(tune("--parameters", "params.txt", *named, "--games", 2)) == [
        "Skill Level, int, 20, 0, 20",
        "LmrBase, int, 40, 0, 90",
        "LmrDiv, int, 70, -100000, 100000",
        "Bonus[1], int, 50, -100000, 100000",
    ]
    assert 30 < int(dict(take().options("white"))["LmrDiv"]) < 110


def test_a_pattern_leaves_out_the_machines_settings_and_says_so(tune):
    found = tune("--parameter", "*", "--games", 2)
    assert len(found["parameters"]) == 5
    assert "Style, Net, Clear Hash, Hash." in found["notes"][0]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("Lmr", "has no option 'Lmr'. It has Skill Level, "),
        ("Nmp*", "has no option that matches 'Nmp*'"),
        ("Net", "gives Net no range of whole numbers"),
        ("Sty*", "No option is left to tune"),
        ("X, 1", "--parameter 'X, 1': line 1: it has 2 columns"),
    ],
)
def test_a_name_that_cannot_be_tuned_is_refused(tune, arena, name, message):
    assert message in arena.refused("tune", "a", "--parameter", name, "--games", 2, "--detach")
    assert not Run.objects.exists()


@pytest.mark.slow
def test_a_commit_is_built_to_ask_it_for_its_options(arena, tiny):
    arena("source", "add", "mine", "--repo", tiny, *RECIPE)
    flags = ("--parameter", "D*", "--games", 2, "--depth", 1, "--detach")
    assert lines(arena.json("tune", "mine@main", *flags))[0].endswith(", 1, 4")


def test_only_the_model_calls_a_files_step_sizes_a_hint(tune):
    flags = ("--parameter", "Skill Level,6,0,20,2,0.002", "--games", 2)
    assert "only a hint" in tune(*flags)["notes"][0]
    assert not tune(*flags, "--method", "spsa")["notes"]


def test_the_values_are_registered_and_then_tested_on_fresh_games(tune, arena, monkeypatch):
    depths, refit = [], ModelTuner.refit
    outside = len(connection.atomic_blocks)
    monkeypatch.setattr(
        ModelTuner,
        "refit",
        lambda self: depths.append(len(connection.atomic_blocks)) or refit(self),
    )
    then = "--sprt 0 300 --model logistic --nodes 7"
    run = tune(*LEVEL, "--games", 42, "--register", "b", "--then", then)["id"]
    play()
    done = arena("watch", run, "--json")
    [found], test = done.json["parameters"], done.json["test"]
    assert found["start"] == 6 < found["ci95"][0] + 1 <= found["value"] + 1
    assert Engine.objects.get(pk="b").options[-1] == ["Skill Level", str(found["value"])]
    assert (done.json["games"], done.json["verdict"]) == (42, "passed")
    assert (test["wins"], test["stages"][0]["conditions"]["nodes"]) == (test["games"], 7)
    tested = Match.objects.valid().filter(stage__number=2)
    assert {(level(m, "white"), level(m, "black")) for m in tested} == {
        (found["value"], 6),
        (6, found["value"]),
    }
    assert not tested.filter(opening__in=Match.objects.filter(stage__number=1).values("opening"))
    assert "not a measured gain" in done.err
    assert "Test  | a (tuned) against a (start)" in done.err
    assert set(depths) == {outside}
    assert Run.objects.get().tuner.is_fitted
    assert_ledger_consistent()


def test_values_that_have_not_moved_are_not_tested(tune, arena):
    run = tune(*LEVEL, "--games", 4, "--then", "--games 100")["id"]
    for _ in range(4):
        finish(take())
    assert take() is None
    assert "No value has moved" in arena("watch", run, code=4).out


def test_a_tuning_that_is_stopped_before_its_test_is_inconclusive(tune, arena):
    run = tune(*LEVEL, "--games", 100, "--then", "--games 4")["id"]
    play(20)
    assert arena("stop", run, "--json").json["verdict"] == "inconclusive"
    arena("extend", run, "--games", 4, "--detach")
    play()
    found = arena.json("watch", run)
    assert (found["games"], found["test"]["games"], found["verdict"]) == (24, 4, None)


@pytest.mark.parametrize("method", ["model", "spsa"])
def test_an_extension_goes_on_from_what_was_learned_and_ends_in_a_new_engine(tune, arena, method):
    line = ("--parameter", "Skill Level, int, 2, 0, 20, 1, 0.05", "--method", method)
    run = tune(*line, "--games", 20, "--register", "b", "--then", "--games 2")["id"]
    play()
    before = arena.json("watch", run)
    arena("extend", run, "--games", 40, "--detach")
    assert arena.json("runs")[0]["games"] == 62
    play()
    after = arena.json("watch", run)
    assert (after["games"], after["registered"], after["test"]["games"]) == (60, "b-x2", 2)
    first, second = (one["parameters"][0]["value"] for one in (before, after))
    assert 2 < first < second
    assert after["path"][:5] == before["path"][:5]
    options = dict(Engine.objects.values_list("pk", "options"))
    assert (options["b"][-1][1], options["b-x2"][-1][1]) == (str(first), str(second))
    assert level(Match.objects.valid().latest("pk"), "black") == second
    assert Match.objects.valid().count() == 64
    assert_ledger_consistent()


def test_an_extension_goes_to_a_test_that_has_no_verdict_yet(tune, arena):
    run = tune(*LEVEL, "--games", 20, "--then", "--sprt 0 5 --games 2")["id"]
    play()
    arena("extend", run, "--games", 4, "--detach")
    play()
    found = arena("watch", run, "--json", code=4).json
    assert (found["games"], found["test"]["games"]) == (20, 6)


@pytest.mark.parametrize("result", ["forfeit", "void"])
@pytest.mark.slow
def test_a_value_that_crashes_narrows_its_range(tune, arena, result):
    run = tune("--parameter", "Skill Level, int, 3, 0, 4", "--games", 70, "--register", "b")["id"]
    play(crashes=lambda level: level == 4, result=result)
    found = arena.json("watch", run)
    assert lines(found) == ["Skill Level, int, 3, 0, 3"]
    assert (found["parameters"][0]["narrowed"], found["registered"]) == (True, "b")
    assert "Skill Level is narrowed to 0 to 3." in found["notes"][0]
    assert "It segfaulted." in found["notes"][0]
    assert Match.objects.valid().count() == 70
    assert_ledger_consistent()


def test_an_engine_that_never_starts_is_not_blamed_on_its_values(tune, arena):
    run = tune(*LEVEL, "--games", 100)["id"]
    play(crashes=lambda _level: True, result="void")
    assert "It segfaulted." in arena.refused("watch", run)
    assert Match.objects.filter(status="void").count() < 10


@pytest.mark.slow
@through_the_database
def test_a_real_process_that_dies_of_a_value_is_tuned_below_it(arena, work):
    arena("pool", "update", "default", "--game", "chess", "--depth", 1, "--no-book")
    arena("register", "a", "--command", mock("--dies-above", 3), "--option", "Skill Level=3")
    arena("tune", "a", "--parameter", "Skill Level, int, 3, 0, 4", "--games", 60, "--detach")
    work()
    found = arena.json("watch", Run.objects.get().pk)
    assert lines(found) == ["Skill Level, int, 3, 0, 3"]
    assert "the table is too small" in " ".join(found["notes"])


def test_only_the_start_values_must_let_the_engine_start(arena):
    arena("pool", "update", "default", "--game", "chess", "--depth", 1, "--no-book")
    arena("register", "a", "--command", mock("--dies-above", 3), "--option", "Skill Level=3")
    flags = ("tune", "a", "--method", "spsa", "--games", 60, "--detach", "--parameter")
    arena(*flags, "Skill Level, int, 3, 0, 9, 2, 0.002")
    assert "cannot be tuned so" in arena.refused(*flags, "Skill Level, int, 4, 0, 9, 2, 0.002")


# This controller gives the win to the side whose option `speed` is higher.
REFEREE = """
import json, sys
white, black = (float(json.loads(text)["speed"]) for text in sys.argv[1:])
print(json.dumps({"result": "white" if white > black else "black" if black > white else "draw"}))
"""


@pytest.mark.slow
@through_the_database
def test_a_pools_controller_is_given_the_values(arena, work):
    Path("referee.py").write_text(REFEREE)
    command = f"{shlex.quote(sys.executable)} -S {Path('referee.py').absolute()}"
    arena("pool", "create", "race", "--game", "custom", "--controller", command)
    arena("register", "car", "--pool", "race", "--command", "true")
    flags = ("--parameter", "speed, float, 1, 0, 4", "--games", 48, "--detach")
    assert "would never see the options" in arena.refused("tune", "car", *flags)
    passing = f"{command} {{white_options}} {{black_options}}"
    arena("pool", "update", "race", "--controller", passing)
    named = arena.refused("tune", "car", "--parameter", "speed", "--games", 2)
    assert "speed needs a whole line" in named
    run = arena.json("tune", "car", *flags)["id"]
    work()
    assert arena.json("watch", run)["parameters"][0]["value"] > 1.5


def test_a_controllers_games_with_other_values_and_the_same_output_are_no_repeats(arena):
    command = "./referee {white_options} {black_options}"
    arena("pool", "create", "race", "--game", "custom", "--controller", command)
    arena("register", "car", "--pool", "race", "--command", "true")
    lines = [word for name in "abcdefgh" for word in ("--parameter", f"{name}, float, 1, 0, 4")]
    arena("tune", "car", *lines, "--games", 8, "--detach")
    play_out("white")
    assert Run.objects.get().tuner.state.used == 4
    assert not Match.objects.filter(repeat=True).exists()


def test_a_manual_tuning_shows_the_values_of_its_pending_games(tune, arena):
    arena("tune", "a", *LEVEL, "--games", 4, "--manual")
    first, second = json.loads(arena("pending", "--json").out)[:2]
    assert first["white_options"] == second["black_options"] != first["black_options"]
    assert first["white_options"][0] == ["lmrdiv", "70"]


def test_an_extension_keeps_the_verdict_of_the_test_before_it(tune, arena):
    run = tune(*LEVEL, "--games", 20, "--then", "--sprt 0 300 --model logistic")["id"]
    play()
    notes = " ".join(arena.json("extend", run, "--games", 2, "--detach")["notes"])
    assert "stage 2 of 2, passed" in notes
    assert "is above" in notes
