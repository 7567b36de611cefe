"""Tests a rating list's columns, its engine families, and the change in rating since a date."""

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
from tests.matches.pgn_games import game, leaderboard, match, write
from tests.support import assert_ledger_consistent, mock


@pytest.fixture
def imported(arena):
    """Return the command runner for a pool with four imported players in three families."""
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


def test_score_draws_and_average_opponent(imported):
    rows = leaderboard(imported)
    row = rows["Alder-1.0"]
    assert (row["fitted_score"], row["fitted_draw_rate"]) == (20 / 40, 12 / 40)
    opponents = rows["Alder-2.1-4CPU"]["fitted"] + rows["Birch-3"]["fitted"]
    assert row["average_opponent"] == pytest.approx(opponents / 2)


def test_imported_games_count_in_the_csv_and_json_keeps_its_meaning(imported):
    first = next(csv.DictReader(io.StringIO(imported("leaderboard", "--format", "csv").out)))
    columns = ("games", "wins", "draws", "losses", "white_games", "black_games")
    assert [first[name] for name in columns] == ["20", "12", "4", "4", "10", "10"]
    row = leaderboard(imported)[first["id"]]
    assert (row["games"], row["imported_games"]) == (0, 20)


def test_a_view_chooses_rows_and_moves_no_rating(imported):
    everyone = leaderboard(imported)
    best = leaderboard(imported, "--best-version", "--min-games", 5)
    assert {id: row["rank"] for id, row in best.items()} == {"Alder-2.1-4CPU": 1, "Birch-3": 2}
    assert all(row["fitted"] == everyone[id]["fitted"] for id, row in best.items())
    assert list(leaderboard(imported, "--best-version", "--min-games", 21)) == [
        "Alder-1.0",
        "Birch-3",
    ]
    assert list(leaderboard(imported, "--family", "alder")) == ["Alder-2.1-4CPU", "Alder-1.0"]
    assert "families: Alder, " in imported.refused("leaderboard", "--family", "Elm")


def test_a_family_is_corrected_and_guessed_again(imported):
    imported("update", "Cedar", "--family", "Birch")
    assert set(leaderboard(imported, "--family", "Birch")) == {"Birch-3", "Cedar"}
    imported("update", "Cedar", "--family", "")
    assert set(leaderboard(imported, "--family", "Birch")) == {"Birch-3"}


@pytest.mark.parametrize("many", [400, 1])
def test_superiority_is_over_the_next_row_that_is_shown(imported, monkeypatch, many):
    monkeypatch.setattr(standings, "MANY_ENGINES", many)
    # With Birch as the anchor, Alder's error is that of their difference.
    imported("pool", "update", "default", "--anchor", "Birch 3=2000")
    for _ in ("fitted", "stored"):
        top, last = leaderboard(imported, "--best-version", "--min-games", 5).values()
        sigmas = (top["fitted"] - 2000) / (top["error95"] / 1.95996)
        assert 1 - top["los"] == pytest.approx(math.erfc(sigmas / math.sqrt(2)) / 2, rel=1e-3)
        assert last["los"] is None


def test_the_change_is_against_the_list_as_it_was_then(imported):
    imported("pool", "update", "default", "--anchor", "Birch 3=2000")
    before = leaderboard(imported)
    july = [match("Alder 1.0", "Birch 3", 8, 2, 0, "2025.07.01"), game("Elm", "Cedar", date="2026")]
    imported("import", write("july.pgn", *july))
    rows = leaderboard(imported, "--since", "2025-07-01")
    for id, old in before.items():
        assert rows[id]["change"] == pytest.approx(rows[id]["fitted"] - old["fitted"], abs=1e-6)
    assert rows["Alder-1.0"]["change"] > 50
    assert (rows["Alder-1.0"]["games_since"], rows["Elm"]["change"]) == (20, None)
    assert leaderboard(imported, "--since", "2025-07-02")["Alder-1.0"]["games_since"] == 0
    imported("pool", "update", "default", "--since", "2025.07")
    assert leaderboard(imported) == rows
    assert " new " in imported("leaderboard").out
    assert_ledger_consistent()


def test_a_strong_newcomer_is_no_loss_for_the_others(imported):
    before = leaderboard(imported)["Cedar"]["fitted"]
    imported("import", write("new.pgn", match("Elm", "Alder 2.1 4CPU", 18, 1, 1, "2025.08.01")))
    rows = leaderboard(imported, "--since", "2025-08-01")
    assert rows["Cedar"]["fitted"] < before - 100
    assert [rows[id]["change"] for id in rows if id != "Elm"] == pytest.approx([0] * 4, abs=1)


def test_a_group_that_was_joined_since_has_no_change(imported):
    apart = match("Fir", "Gum", 3, 0, 1)
    imported("import", write("more.pgn", apart, match("Fir", "Cedar", 4, 0, 1, "2025.09.01")))
    rows = leaderboard(imported, "--since", "2025-08-01")
    assert {id for id, row in rows.items() if row["change"] is None} == {"Fir", "Gum"}


def test_a_view_of_a_group_apart_says_so(imported):
    imported("import", write("more.pgn", match("Fir", "Gum", 3, 0, 1)))
    assert "group 2" in imported("leaderboard", "--family", "Fir").out


def test_played_and_undated_games_have_the_day_that_they_came(trio):
    # The date is read before and after the games, in case midnight passes during the test.
    first_day = datetime.now(UTC).date()
    trio.win(trio.schedule(1)[0], "draw")
    trio("import", write("undated.pgn", game("a", "b", date="????.??.??")))
    next_day = datetime.now(UTC).date() + timedelta(days=1)
    assert sum(row["games_since"] for row in leaderboard(trio, "--since", first_day).values()) == 4
    assert sum(row["games_since"] for row in leaderboard(trio, "--since", next_day).values()) == 0
    assert "year first" in trio.refused("leaderboard", "--since", "01/02/2026")
    assert_ledger_consistent()


def test_the_upgrade_dates_the_games_that_are_stored(imported):
    before = leaderboard(imported, "--since", "2025-06-02")
    Match.objects.update(played_on=None)
    DayTally.objects.all().delete()
    import_module("matches.migrations.0025_fill_days").forward(apps, None)
    assert set(Match.objects.values_list("played_on", flat=True)) == {date(2025, 6, 1)}
    assert leaderboard(imported, "--since", "2025-06-02") == before
    assert_ledger_consistent()


@pytest.mark.slow
def test_a_run_in_a_long_list_ends_with_its_engines_and_their_neighbours(shell, arena):
    ladder = [match(f"P{n:02}", f"P{n + 1:02}", 2, 0, 1) for n in range(50)]
    arena("pool", "update", "default", "--depth", 1, "--max-actions", 4)
    arena("import", write("games.pgn", *ladder), "--one-list")
    for name in ("P10", "P40"):
        arena("update", name, "--command", mock())
    output = shell("rate", "P10", "--games", 2).out
    ranks = {id: row["rank"] for id, row in leaderboard(arena).items()}
    wanted = sorted(ranks[id] + step for id in ("P10", "P40") for step in (-1, 0, 1))
    shown = [line.split() for line in output.splitlines() if "%  " in line and "±" not in line]
    assert [(int(rank), ranks[id]) for rank, id, *_ in shown] == [(n, n) for n in wanted]
    assert "Not shown: 45 engines" in output
