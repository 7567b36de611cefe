"""Tests how engines that ignore their node limit or their move time are detected."""

import shlex
import sys
from dataclasses import replace

import pytest

from registry.conditions import Conditions
from runner.bots import LEVELS
from runner.games.errors import EngineError, MissingError
from runner.games.process import transcript
from runner.games.timekeeping import MoveTimes
from runner.job import Job, Limit
from runner.worker import probe
from tests.engines import shell_engine
from tests.runner.games.conftest import player
from tests.support import ROOT, mock, program


def bot(level):
    """Return a seat for the built-in sample bot of this `level`."""
    command = shlex.join([sys.executable, "-m", "runner.bots", level])
    return player(command, workdir=str(ROOT))


@pytest.fixture
def probe_nodes(engines):
    """Return a function that probes an engine's node limit, and returns the problem or None."""

    def probe_nodes(engine, **conditions):
        engine = player(engine) if isinstance(engine, str) else engine
        seat = replace(engine, protocol="uci")
        job = Job("chess", seat, seat, Conditions(**conditions))
        return probe.node_limit_problem(seat, job, engines.poller)

    return probe_nodes


@pytest.mark.parametrize(
    ("habit", "message"),
    [
        ("endless", "still searched"),
        ("deaf", "still searched"),
        ("deep", "it searched 900,000"),
        ("shallow", "stopped after 20"),
    ],
)
def test_an_engine_that_ignores_a_node_limit_is_found_out(probe_nodes, habit, message):
    assert message in probe_nodes(shell_engine("nodes.sh", habit), move_deadline=0.3)


@pytest.mark.parametrize(
    "engine",
    [mock(), shell_engine("nodes.sh", "slow"), shell_engine("nodes.sh", "late"), *map(bot, LEVELS)],
    ids=["mock", "slow", "late", *LEVELS],
)
def test_a_simple_or_slow_engine_passes(probe_nodes, engine):
    assert probe_nodes(engine) is None


@pytest.mark.parametrize("threads", ["1", "2"])
def test_stockfish_honours_a_node_limit(probe_nodes, threads):
    assert probe_nodes(player(program("stockfish"), options=(("Threads", threads),))) is None


@pytest.mark.parametrize(("name", "flags"), [("toga2", ""), ("gnuchess", "--uci")])
def test_toga_and_gnu_chess_do_not(probe_nodes, name, flags):
    assert probe_nodes(f"{program(name)} {flags}").startswith("ignores `go nodes`")


def test_the_check_says_why_an_engine_cannot_start(probe_nodes):
    with pytest.raises(EngineError, match="cannot load the network"):
        probe_nodes(mock("--fault", "exit-at-start"))
    with pytest.raises(MissingError):
        probe_nodes("./absent")


def test_the_total_may_reach_twice_the_allowance_plus_the_timeout():
    times = MoveTimes(250)
    for seconds in (0.25, 2.75):
        times.charge(seconds)
    times.require_within_total(2)
    times.charge(0.51)
    with pytest.raises(EngineError, match=r"used 3\.51 s where 0\.75 s"):
        times.require_within_total(2)


def test_only_a_side_far_over_its_move_time_is_named():
    slow, far_over, untimed = MoveTimes(100), MoveTimes(100), MoveTimes(None)
    for _ in range(50):
        slow.charge(0.12)
        far_over.charge(0.19)
        untimed.charge(9)
    assert far_over.overtime() == {"seconds": 9.5, "allowed": 5}
    assert (slow.overtime(), untimed.overtime()) == (None, None)


@pytest.mark.parametrize(("on_failure", "result"), [("forfeit", "white"), ("void", "void")])
def test_a_side_that_overruns_every_move_loses_on_time(play, on_failure, result):
    played = play(
        black=mock("--think", 0.3),
        limit=Limit(movetime=20),
        timeout=700,
        on_failure=on_failure,
    )
    assert (played.outcome.result, played.outcome.termination) == (result, "time_forfeit")
    assert "black" in played.diagnostics["overtime"]


def test_a_game_within_its_time_has_no_diagnostics(play):
    assert play(limit=Limit(movetime=1000)).diagnostics == {}


def test_a_sample_bot_cuts_its_search_short_at_the_move_time(play):
    hurried, full = (
        play(bot("planner"), limit=limit, max_actions=1).metrics[0]
        for limit in (Limit(movetime=1), Limit(depth=2))
    )
    assert int(hurried["nodes"]) < int(full["nodes"])


def test_the_log_is_not_written_out_while_a_clock_runs(play, monkeypatch):
    backlogs, later = [], transcript.Transcript.later

    def spy(log, *arguments):
        backlogs.append(len(log._backlog))
        later(log, *arguments)

    monkeypatch.setattr(transcript.Transcript, "later", spy)
    monkeypatch.setattr(transcript, "MAX_BACKLOG", 25)
    play(limit=Limit(tc="60"), max_actions=30)
    assert len(backlogs) > 50
    assert max(backlogs) < 25
