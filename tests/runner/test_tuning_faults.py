# ruff: noqa: F811 (a fixture is imported, and used)
"""Tests that a tuning or a comparison gives no result if its games do not measure the options."""

import copy
import json
from pathlib import Path

import pytest

from matches.models import Run
from registry.models import Engine
from runner.agent_host import Options
from tests.matches.play import finish, strength_tests, take, tunings
from tests.runner.in_process import through_the_database, work  # noqa: F401 (a fixture)
from tests.support import assert_ledger_consistent

# `Eager` reads the option `depth` when it is loaded, and `Lazy` reads it only during play.
AGENTS = """
import random

class Eager:
    def __init__(self, setup):
        self.depth = setup.options.get("depth")
    def step(self, state):
        return random.choice(state.legal_actions())

class Lazy(Eager):
    def __init__(self, setup):
        self.setup = setup
    def step(self, state):
        self.setup.options.get("depth")
        return super().step(state)
"""


@pytest.fixture
def tune(arena, register):
    """Return a function that starts a tuning of a mock engine, and returns the run's ID.

    The tuning is to register its result as the engine `tuned`.
    """
    arena("pool", "update", "default", "--game", "chess")
    register(a=())
    Path("spsa.txt").write_text("Skill Level, int, 6, 0, 20, 2, 0.2\n")
    flags = ("--parameters", "spsa.txt", "--register", "tuned", "--detach")
    return lambda games: arena.json("tune", "a", "--games", games, *flags)["run_id"]


def crash(games):
    """Finish `games` games, each as a forfeit by a crash of White."""
    for _ in range(games):
        finish(take(), "black", fault="white", termination="crash", reason="White segfaulted.")


@pytest.mark.parametrize(("games", "played"), [(4, 4), (1000, 20)])
def test_a_tuning_of_crashes_fails_early_and_names_the_cause(arena, tune, games, played):
    run = tune(games)
    crash(played)
    assert take() is None
    output = arena.refused("watch", run)
    assert f"forfeited {played} of its" in output
    assert "White segfaulted." in output
    assert not Engine.objects.filter(pk="tuned").exists()


@pytest.mark.parametrize("before", [None, "pause", "stop"])
def test_stopping_a_tuning_of_crashes_registers_nothing(arena, tune, before):
    run = tune(100)
    crash(6)
    if before:
        arena(before, run, code=int(before == "stop"))
    assert "forfeited 6 of its 6 games" in arena.refused("stop", run)
    assert (Run.objects.get().status, tunings().get().tuning.registered) == ("failed", None)
    arena("abort", "run", run)
    assert_ledger_consistent()


def test_a_few_forfeits_do_not_spoil_a_tuning(arena, tune):
    run = tune(24)
    crash(4)
    for _ in range(20):
        finish(take())
    assert arena.json("watch", run)["registered"] == "tuned"


@pytest.fixture
def start(arena):
    """Return a function that starts a tuning or a comparison of one option of an agent."""
    arena("pool", "update", "default", "--game", "openspiel:connect_four", "--nodes", 1)
    Path("play.py").write_text(AGENTS)

    def start(command, function, option, code=0):
        arena("register", "a", "--agent", f"play.py:{function}", "--option", "comment=unread")
        Path("spsa.txt").write_text(f"{option}, int, 6, 0, 20, 2, 0.2\n")
        flags = {
            "tune": ("--parameters", "spsa.txt", "--register", "tuned"),
            "compare": ("a", "--new-option", f"{option}=2"),
        }
        return arena(command, "a", *flags[command], "--games", 14, "--detach", code=code)

    return start


@pytest.mark.parametrize("command", ["tune", "compare"])
def test_an_option_that_an_agent_cannot_read_is_refused_before_any_game(start, command):
    assert "a never reads the option 'dpeth'" in start(command, "Eager", "dpeth", code=1).err
    assert not Run.objects.exists()
    start(command, "Eager", "depth")


@pytest.mark.parametrize("command", ["tune", "compare"])
def test_an_option_that_stays_unread_in_play_fails_the_run_early(work, arena, start, command):
    start(command, "Lazy", "dpeth")
    work()
    run = Run.objects.get()
    assert "10 games without reading the option 'dpeth'" in arena.refused("watch", run.pk)
    assert (run.status, Engine.objects.count()) == ("failed", 1)
    assert 10 <= run.played <= 24
    assert not strength_tests().exclude(reason="").exists()


@through_the_database
def test_no_early_verdict_or_stop_gets_round_an_unread_option(work, arena, start):
    start("compare", "Lazy", "dpeth")
    arena("abort", "run", Run.objects.get().pk)
    loose = ("--sprt", 0, 800, "--model", "logistic", "--alpha", 0.4, "--beta", 0.4)
    run = arena.json("compare", "a", "a", "--new-option", "dpeth=2", *loose, "--detach")["run_id"]
    work()
    assert Run.objects.get(pk=run).played < 10
    assert "without reading the option 'dpeth'" in arena.refused("watch", run)
    arena("stop", run)
    assert "without reading the option 'dpeth'" in arena("watch", run, code=4).out


@through_the_database
@pytest.mark.parametrize("command", ["tune", "compare"])
def test_an_option_may_be_read_as_late_as_in_play(work, start, command):
    start(command, "Lazy", "depth")
    work()
    assert Run.objects.get().status == "finished"


@pytest.mark.parametrize(
    ("use", "unread"),
    [
        (lambda options: options["a"], {"b"}),
        (lambda options: options.get("a", 0), {"b"}),
        (lambda options: options.pop("a"), {"b"}),
        (lambda options: "a" in options, {"b"}),
        (lambda options: dict(**options), set()),
        (lambda options: {"a": "0"} | options, set()),
        (lambda options: options.copy(), set()),
        (lambda options: list(options.items()), set()),
        (copy.deepcopy, set()),
        (json.dumps, set()),
        (repr, {"a", "b"}),
    ],
)
def test_every_way_of_reading_options_counts(use, unread):
    plain = {"a": "1", "b": "2"}
    options = Options(plain, set(plain))
    result = use(options)
    assert options.unread == unread
    assert result == use(plain)
