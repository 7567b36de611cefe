"""Tests `autoplay` and `probe`, which run engines without storing any match."""

import csv

import pytest

from matches.models import Match
from registry.models import Book
from tests.engines import shell_engine
from tests.support import mock


def test_autoplay_prints_a_series_and_stores_nothing(arena, mark, tmp_path):
    sides = [
        "--white",
        mock("--random", "{seed}"),
        "--black",
        mock("--random", 2),
        "--white-name",
        "=W",
    ]
    done = arena(
        "autoplay",
        *sides,
        "-n",
        2,
        "--max-actions",
        4,
        "--site",
        "Lab",
        "--metrics-csv",
        "out/m.csv",
    )
    assert (done.out.count('[Site "Lab"]'), done.out.count("[FEN ")) == (2, 2)
    rows = list(csv.DictReader((tmp_path / "out/m.csv").read_text().splitlines()))
    assert [row["game"] for row in rows] == ["1"] * 4 + ["2"] * 4
    assert rows[0]["engine_name"] == "'=W"
    assert not Match.objects.exists()
    assert not Book.objects.exists()


def test_autoplay_fails_when_a_game_is_void(arena, mark):
    dead = mock("--fault", "exit-at-start")
    assert "no valid result" in arena.refused(
        "autoplay", "--white", mock(), "--black", dead, "--no-book"
    )


def test_probe_asks_for_one_move(arena, mark):
    arena("register", "a", "--command", mock(), "--option", "Skill Level=3")
    done = arena("probe", "a")
    assert "bestmove e2e4" in done.out
    assert "ready to play chess" in done.out


def test_probe_accepts_a_nul_after_the_move(arena, mark):
    arena("register", "a", "--command", shell_engine("says.sh", "nul"))
    assert "ready to play chess" in arena("probe", "a").out


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([mock("--fault", "illegal", "--at", 0)], "illegal move a1a8"),
        ([mock("--fault", "exit-at-start")], "cannot load the network"),
        ([mock(), "--option", "Threads=2"], "no option 'Threads'"),
        ([shell_engine("a1a1.sh")], "illegal move a1a1"),
        ([mock("--fault", "exit", "--at", 0)], "could not start"),
        (["./absent"], "was not found"),
    ],
)
def test_probe_names_what_is_wrong(arena, mark, flags, message):
    arena("register", "a", "--command", *flags)
    assert message in arena.refused("probe", "a")


@pytest.mark.parametrize(
    ("side", "opponent", "result"), [("--white", "--black", "0-1"), ("--black", "--white", "1-0")]
)
def test_an_engine_that_passes_loses(arena, mark, side, opponent, result):
    done = arena("autoplay", side, shell_engine("a1a1.sh"), opponent, mock(), "--no-book")
    assert f"Game 1/1: {result}." in done.out
    assert "played the illegal move a1a1" in done.out


@pytest.mark.parametrize(
    ("habit", "comment", "ending"),
    [
        ("bound", "+0.10/5", "1/2-1/2. Draw after the limit of 2 actions"),
        ("spaces", "-9.00/5", "0-1. White resigns"),
        ("tabs", "-9.00/5", "0-1. White resigns"),
    ],
)
def test_scores_are_read_as_engines_print_them(arena, mark, habit, comment, ending):
    sides = ["--white", shell_engine("says.sh", habit), "--black", mock()]
    flags = ["--no-book", "--depth", 1, "--max-actions", 2, "--resign-score", 500]
    done = arena("autoplay", *sides, *flags)
    assert f"1. e4 {{{comment} " in done.out
    assert ending in done.out


@pytest.mark.slow
def test_a_side_that_takes_a_second_for_every_short_move_loses_on_time(arena, mark):
    # White's second move is an illegal e2e4 again, so its time must run out before that move.
    sides = ["--white", shell_engine("says.sh", "late"), "--black", mock()]
    done = arena("autoplay", *sides, "--no-book", "--movetime", 20, "--timeout", 1800)
    assert "1. e4 " in done.out
    assert "ran out of time" in done.out
    assert "Game 1/1: 0-1." in done.out
