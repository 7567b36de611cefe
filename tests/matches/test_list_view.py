"""A list's columns, its families, and the change since a date."""

import csv
import io
import math
from datetime import UTC, date, datetime, timedelta
from importlib import import_module

import pytest
from django.apps import apps

from matches.models import DayTally, Match
from matches.selectors import standings
from registry.inputs import families
from tests.matches.pgn_games import board, game, match, write
from tests.support import assert_sound, mock


@pytest.fixture
def kept(arena):
    games = [
        match("Alder 2.1 4CPU", "Alder 1.0", 6, 2, 2),
        match("Alder 1.0", "Birch 3", 5, 4, 1),
        match("Birch 3", "Cedar", 1, 0, 1),
    ]
    arena("import", write("games.pgn", *games))
    return arena


def test_a_family_is_the_name_up_to_its_version():
    names = {
        "Alder": ["Alder 2.1 4CPU", "Alder1.0", "Alder17", "Alder_v2", "Alder dev", "Alder r12"],
        "Deep Alder": ["Deep Alder 13 64-bit", "Deep Alder (old)"],
        "Birch": ["Birch II", "Birch III 0.27", "Birch IV"],
        "Cedar Ivy": ["Cedar Ivy 2", "Cedar Ivy"],
        "Lc0": ["Lc0", "Lc0 v0.31"],
        "4ku": ["4ku 5.1"],
        "Fairy-Max": ["Fairy-Max", "Fairy-Max-5.0b"],
        "mine": ["mine@ab12cd", "mine-200", "mine+screen7", "mine+screen12"],
        "Black Devil": ["Black Devil"],
    }
    assert {family: {*map(families.guess, own)} for family, own in names.items()} == {
        family: {family} for family in names
    }


def test_score_draws_and_average_opponent(kept):
    rows = board(kept)
    row = rows["Alder-1.0"]
    assert (row["fitted_score"], row["fitted_draw_rate"]) == (20 / 40, 12 / 40)
    opponents = rows["Alder-2.1-4CPU"]["fitted"] + rows["Birch-3"]["fitted"]
    assert row["average_opponent"] == pytest.approx(opponents / 2)


def test_imported_games_count_in_the_csv_and_json_keeps_its_meaning(kept):
    first = next(csv.DictReader(io.StringIO(kept("leaderboard", "--format", "csv").out)))
    columns = ("games", "wins", "draws", "losses", "white_games", "black_games")
    assert [first[name] for name in columns] == ["20", "12", "4", "4", "10", "10"]
    row = board(kept)[first["id"]]
    assert (row["games"], row["imported_games"]) == (0, 20)


def test_a_view_chooses_rows_and_moves_no_rating(kept):
    everyone = board(kept)
    best = board(kept, "--best-version", "--min-games", 5)
    assert {id: row["rank"] for id, row in best.items()} == {"Alder-2.1-4CPU": 1, "Birch-3": 2}
    assert all(row["fitted"] == everyone[id]["fitted"] for id, row in best.items())
    assert list(board(kept, "--best-version", "--min-games", 21)) == ["Alder-1.0", "Birch-3"]
    assert list(board(kept, "--family", "alder")) == ["Alder-2.1-4CPU", "Alder-1.0"]
    assert "families: Alder, " in kept.refused("leaderboard", "--family", "Elm")


def test_a_family_is_corrected_and_guessed_again(kept):
    kept("update", "Cedar", "--family", "Birch")
    assert set(board(kept, "--family", "Birch")) == {"Birch-3", "Cedar"}
    kept("update", "Cedar", "--family", "")
    assert set(board(kept, "--family", "Birch")) == {"Birch-3"}


@pytest.mark.parametrize("many", [400, 1])
def test_superiority_is_over_the_next_row_that_is_shown(kept, monkeypatch, many):
    monkeypatch.setattr(standings, "MANY_ENGINES", many)
    # With Birch as the anchor, Alder's error is that of their difference.
    kept("pool", "update", "default", "--anchor", "Birch 3=2000")
    for _ in ("fitted", "stored"):
        top, last = board(kept, "--best-version", "--min-games", 5).values()
        sigmas = (top["fitted"] - 2000) / (top["error95"] / 1.95996)
        assert 1 - top["los"] == pytest.approx(math.erfc(sigmas / math.sqrt(2)) / 2, rel=1e-3)
        assert last["los"] is None


def test_the_change_is_against_the_list_as_it_was_then(kept):
    kept("pool", "update", "default", "--anchor", "Birch 3=2000")
    before = board(kept)
    july = [match("Alder 1.0", "Birch 3", 8, 2, 0, "2025.07.01"), game("Elm", "Cedar", date="2026")]
    kept("import", write("july.pgn", *july))
    rows = board(kept, "--since", "2025-07-01")
    for id, old in before.items():
        assert rows[id]["change"] == pytest.approx(rows[id]["fitted"] - old["fitted"], abs=1e-6)
    assert rows["Alder-1.0"]["change"] > 50
    assert (rows["Alder-1.0"]["games_since"], rows["Elm"]["change"]) == (20, None)
    assert board(kept, "--since", "2025-07-02")["Alder-1.0"]["games_since"] == 0
    kept("pool", "update", "default", "--since", "2025.07")
    assert board(kept) == rows
    assert " new " in kept("leaderboard").out
    assert_sound()


def test_a_strong_newcomer_is_no_loss_for_the_others(kept):
    before = board(kept)["Cedar"]["fitted"]
    kept("import", write("new.pgn", match("Elm", "Alder 2.1 4CPU", 18, 1, 1, "2025.08.01")))
    rows = board(kept, "--since", "2025-08-01")
    assert rows["Cedar"]["fitted"] < before - 100
    assert [rows[id]["change"] for id in rows if id != "Elm"] == pytest.approx([0] * 4, abs=1)


def test_a_group_that_was_joined_since_has_no_change(kept):
    apart = match("Fir", "Gum", 3, 0, 1)
    kept("import", write("more.pgn", apart, match("Fir", "Cedar", 4, 0, 1, "2025.09.01")))
    rows = board(kept, "--since", "2025-08-01")
    assert {id for id, row in rows.items() if row["change"] is None} == {"Fir", "Gum"}


def test_a_view_of_a_group_apart_says_so(kept):
    kept("import", write("more.pgn", match("Fir", "Gum", 3, 0, 1)))
    assert "group 2" in kept("leaderboard", "--family", "Fir").out


def test_played_and_undated_games_have_the_day_that_they_came(trio):
    # The day is read before and after, in case midnight comes between.
    first_day = datetime.now(UTC).date()
    trio.win(trio.schedule(1)[0], "draw")
    trio("import", write("undated.pgn", game("a", "b", date="????.??.??")))
    next_day = datetime.now(UTC).date() + timedelta(days=1)
    assert sum(row["games_since"] for row in board(trio, "--since", first_day).values()) == 4
    assert sum(row["games_since"] for row in board(trio, "--since", next_day).values()) == 0
    assert "year first" in trio.refused("leaderboard", "--since", "01/02/2026")
    assert_sound()


def test_the_upgrade_dates_the_games_that_are_stored(kept):
    before = board(kept, "--since", "2025-06-02")
    Match.objects.update(played_on=None)
    DayTally.objects.all().delete()
    import_module("matches.migrations.0025_fill_days").forward(apps, None)
    assert set(Match.objects.values_list("played_on", flat=True)) == {date(2025, 6, 1)}
    assert board(kept, "--since", "2025-06-02") == before
    assert_sound()


@pytest.mark.slow
def test_a_run_in_a_long_list_ends_with_its_engines_and_their_neighbours(shell, arena):
    ladder = [match(f"P{n:02}", f"P{n + 1:02}", 2, 0, 1) for n in range(50)]
    arena("pool", "update", "default", "--depth", 1, "--max-actions", 4)
    arena("import", write("games.pgn", *ladder), "--one-list")
    for name in ("P10", "P40"):
        arena("update", name, "--command", mock())
    told = shell("rate", "P10", "--games", 2).out
    ranks = {id: row["rank"] for id, row in board(arena).items()}
    wanted = sorted(ranks[id] + step for id in ("P10", "P40") for step in (-1, 0, 1))
    shown = [line.split() for line in told.splitlines() if "%  " in line and "±" not in line]
    assert [(int(rank), ranks[id]) for rank, id, *_ in shown] == [(n, n) for n in wanted]
    assert "Not shown: 45 engines" in told
