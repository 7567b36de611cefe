"""Tests that `replay` feeds a stored input to an engine at the pace of a game."""

import io
import shlex
import sys

import pytest

from registry.formats import engine_input
from runner.job import Limit
from tests.engines import python_engine
from tests.runner.games.test_openspiel import GO
from tests.support import mock, program

START = "uci\nisready\nposition startpos\ngo depth 1\n"


@pytest.fixture
def replay(arena, mark, monkeypatch):
    """Return a function that runs `replay` on an engine's `command`, with `text` as stdin."""

    def replay(text, command, *flags, code=0):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
        return arena("replay", *flags, "--", *shlex.split(command), code=code)

    return replay


def test_a_crash_in_the_third_game_happens_again_at_the_last_line(play, replay):
    crashing = mock("--fault", "crash", "--in-game", 3)
    *_, played = (play(crashing, reuse_engines=True) for _ in range(3))
    done = replay(engine_input.unpack(played.diagnostics["input"]), crashing, code=1)
    assert "killed by signal 9 (Killed) at line 27 of 27, `go depth 1`" in done.err
    assert done.out.count("bestmove") == 4 + 4 + 1


@pytest.mark.slow
def test_stockfish_finishes_the_last_search_which_a_pipe_would_cut_short(replay):
    done = replay(START.replace("depth 1", "depth 14"), program("stockfish"))
    assert "info depth 14 " in done.out
    assert "took all 4 lines" in done.err


@pytest.mark.slow
def test_a_program_that_hangs_is_interrupted(replay):
    done = replay(START, mock("--fault", "hang", "--at", 0), "--patience", 1, code=1)
    assert "gave no answer in 1 s to line 4 of 4" in done.err


@pytest.mark.slow
def test_a_search_that_the_referee_stopped_is_stopped(replay):
    done = replay(f"{START}stop\n", mock("--fault", "until-stop", "--at", 0), "--patience", 1)
    assert "bestmove e2e4" in done.out


@pytest.mark.slow
def test_an_xboard_engine_is_replayed_up_to_its_resignation(replay):
    text = "xboard\nprotover 2\nnew\ngo\nforce\nusermove e7e5\ngo\nresult 0-1 {resignation}\n"
    done = replay(text, python_engine("xboard.py", "instead=resign"))
    assert "move a2a3\nresign\n" in done.out


@pytest.mark.slow
def test_a_gtp_engine_is_replayed_up_to_its_exit(play, replay):
    dying = python_engine("gtp.py", "dies=genmove")
    played = play(dying, dying, game=GO, limit=Limit(movetime=5000), no_book=True)
    done = replay(engine_input.unpack(played.diagnostics["input"]), dying, code=1)
    assert "ended at line 13 of 13, `13 genmove B`" in done.err


def test_bad_requests_are_refused(replay):
    assert "There is no input" in replay("\n", mock(), code=1).err
    assert "./absent cannot be run" in replay(START, "./absent", code=1).err
    assert "--patience must be" in replay(START, mock(), "--patience", "nan", code=2).err
