"""Tests how much of its input is kept when an engine fails after many games."""

import base64
import gzip
import random

import pytest

from registry.errors import InvalidError
from registry.formats import engine_input
from runner import wire
from runner.games.process import input_log
from runner.messages import Report
from tests.engines import python_engine
from tests.support import mock


def input_of(played):
    return engine_input.unpack(played.diagnostics["input"])


def test_a_game_without_a_fault_keeps_no_input(play):
    assert play().diagnostics == {}


def test_the_middle_is_left_out_in_whole_games(play, monkeypatch):
    monkeypatch.setattr(input_log, "PIECE_BYTES", 1)
    monkeypatch.setattr(input_log, "MAX_KEPT_BYTES", 1)
    crashing = mock("--fault", "crash", "--in-game", 6)
    *_, played = (play(crashing, reuse_engines=True) for _ in range(6))
    handshake, first, fifth, last = input_of(played).split("ucinewgame\n")
    assert (handshake, first) == ("uci\n", fifth)
    assert last.endswith("position startpos moves e2e4 e7e5\ngo depth 1\n")
    assert played.diagnostics["input_lines_left_out"] == 3 * (1 + first.count("\n"))


@pytest.mark.parametrize("noise", [0, 500], ids=["repetitive", "random"])
def test_one_endless_game_stays_within_the_limits(noise):
    log, rng, lines = input_log.InputLog(), random.Random(1), 4000 if noise else 40_000
    for number in range(lines):
        log.add(f"{number} {rng.randbytes(noise).hex():1000}\n".encode())
    found = log.diagnostics()
    kept = engine_input.unpack(found["input"]).splitlines()
    assert (kept[0].split()[0], kept[-1].split()[0]) == ("0", str(lines - 1))
    assert len(kept) + found["input_lines_left_out"] == lines
    assert len(found["input"]) < 3 * input_log.MAX_PIECE_BYTES


def test_an_engine_that_is_started_again_has_only_the_new_process_input(play):
    played = play(python_engine("xboard.py", "instead=move a1a8"), no_book=True)
    assert played.outcome.termination == "illegal_move"
    assert input_of(played).startswith("xboard\nprotover 2\n")


@pytest.mark.parametrize(
    ("sent", "problem"),
    [
        (b"plain text", "not gzip"),
        (gzip.compress(b"uci\n")[:-5], "not gzip"),
        (gzip.compress(bytes(engine_input.MAX_BYTES + 1), 1), "larger than the limit"),
    ],
    ids=["text", "cut off", "huge"],
)
def test_a_site_refuses_an_input_that_it_could_not_show(sent, problem):
    with pytest.raises(InvalidError, match=problem):
        wire.decode(wire.hints(Report)["diagnostics"], {"input": base64.b64encode(sent).decode()})
