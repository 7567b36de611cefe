import csv

import pytest

from matches.models import Match
from registry.models import Book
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


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ([mock("--fault", "illegal", "--at", 0)], "illegal move a1a8"),
        ([mock("--fault", "exit-at-start")], "cannot load the network"),
        ([mock(), "--option", "Threads=2"], "no option 'Threads'"),
        (["./absent"], "was not found"),
    ],
)
def test_probe_names_what_is_wrong(arena, mark, flags, said):
    arena("register", "a", "--command", *flags)
    assert said in arena.refused("probe", "a")
