"""Tests that imported games count in the rating list of their own time control and board."""

from functools import cache
from importlib import import_module
from pathlib import Path

import pytest
from django.db.migrations.loader import MigrationLoader

from matches.models import Batch, DayTally, Match
from registry.formats import time_tags
from registry.models import Pool
from tests.recorded import DATA
from tests.support import assert_ledger_consistent

MOVES = "1. e4 e5 2. Nf3 Nc6 3. Bb5 a6 4. Ba4 Nf6 5. O-O Be7"
OLD_BOARD = "Very Small - Open"


def game(clock, round=1, white="a", moves=""):
    """Return the PGN of a win by `white` over b, with the TimeControl `clock`. Omit empty tags."""
    tags = {"Round": round, "White": white, "Black": "b", "Result": "1-0", "TimeControl": clock}
    header = "".join(f'[{name} "{value}"]\n' for name, value in tags.items() if value)
    return f"{header}\n{moves} 1-0\n\n"


@pytest.fixture
def import_games(arena):
    """Return a function that imports PGN text with further flags, and returns the output."""

    def import_games(text, *flags):
        Path("games.pgn").write_text(text)
        return arena("import", "games.pgn", *flags).out

    return import_games


@cache
def models_before_scoresheets():
    return MigrationLoader(None).project_state(("matches", "0020_tests_have_no_batches")).apps


def migrate():
    """Run the data migrations that sort imported games into rating lists and count them.

    The first of them expects imported games to be in a batch, so a temporary batch is made.
    """
    imported = Match.objects.filter(kind="imported")
    batch = Batch.objects.create(pool=Pool.objects.first(), kind="import", rated=False, k_factor=0)
    imported.update(batch=batch)
    apps = models_before_scoresheets()
    import_module("matches.migrations.0014_lists_of_imported_games").file_imported_games(apps, None)
    imported.update(batch=None)
    batch.delete()
    later = import_module("matches.migrations.0019_fill_stages")
    later.count_results(later.Tables(apps))
    DayTally.objects.all().delete()
    import_module("matches.migrations.0025_fill_days").count_days(Match, DayTally)


def fitted_games(arena, *flags):
    """Return the number of games in the rating list that `flags` select."""
    return sum(row["fitted_games"] for row in arena.json("leaderboard", *flags)) // 2


@pytest.mark.parametrize(
    ("tag", "limit"),
    [
        ("?", None),
        ("", None),
        ("300", ("tc", "300")),
        ("180+0", ("tc", "180")),
        ("10.000+0.100", ("tc", "10+0.1")),
        ("5s + 0.05s", ("tc", "5+0.05")),
        ("1:30+1", ("tc", "90+1")),
        ("40/900", ("tc", "40/900")),
        ("40/900:40/900:40/900", ("tc", "40/900")),
        ("40/7200:3600", ("tc", "40/7200:3600")),
        ("40/5400+30:1800+30", ("tc", "40/5400+30:1800+30")),
        ("*180", ("tc", "*180")),
        ("0.2/move", ("movetime", 200)),
        ("-", ("tc", "none")),
        ("inf", ("tc", "none")),
    ],
)
def test_the_forms_of_the_tag(tag, limit):
    assert time_tags.stated_limit({"TimeControl": tag}) == limit


def test_each_side_may_have_its_own_tag():
    def limit(white, black):
        return time_tags.stated_limit({"WhiteTimeControl": white, "BlackTimeControl": black})

    assert limit("60+1", "60.0+1") == ("tc", "60+1")
    assert limit("60+1", "30") == limit("30", "60+1") == ("tc", "30_vs_60+1")


def test_games_go_to_the_list_of_their_tag_and_the_summary_names_the_lists(arena, import_games):
    arena("pool", "update", "default", "--tc", "10+0.1", "--max-actions", 300)
    clocks = ["10.0+0.1", "?", *["7200+10"] * 3, *["40/7200:3600"] * 4, *["-"] * 5, "2/move"]
    output = import_games("".join(game(clock, round) for round, clock in enumerate(clocks, 1)))
    assert "--tc 7200+10 --max-actions 300 (3 games)" in output
    assert "--one-list" in output
    assert fitted_games(arena) == 2
    for tc, games in {"120:00+10": 3, "40/7200:3600": 4, "none": 5}.items():
        assert fitted_games(arena, "--tc", tc) == games
    assert fitted_games(arena, "--movetime", 2000) == 1
    assert_ledger_consistent()


def test_one_list_pools_the_games_also_of_a_file_that_was_imported_without_it(arena, import_games):
    text = game("61.2+0.6", 1) + game("58+0.58", 2, moves=MOVES) + game("59+0.59", 3, moves=MOVES)
    assert "3 rating lists" in import_games(text)
    assert "Moved 3 games" in import_games(text, "--one-list")
    # The two games with moves are now in one list, where the second is a repeat of the first.
    assert fitted_games(arena, "--movetime", 1000) == 2
    assert "Moved" not in import_games(text + game("60+0.6", 4), "--one-list")
    assert fitted_games(arena) == 3
    assert_ledger_consistent()
    assert "Moved 3 games" in import_games(text)
    assert fitted_games(arena, "--tc", "59+0.59") == 1
    assert_ledger_consistent()


def test_the_old_tools_games_are_under_their_board_at_the_pools_limit(arena):
    assert f"--board '{OLD_BOARD}'" in arena("import", DATA / "elo-matchmaker.sqlite3").out
    games = fitted_games(arena, "--board", OLD_BOARD)
    assert games > 0
    arena("pool", "update", "default", "--movetime", 200)
    assert fitted_games(arena, "--movetime", 200, "--board", OLD_BOARD) == games
    assert f"at --movetime 200 --board '{OLD_BOARD}'" in arena("leaderboard").out
    assert_ledger_consistent()


def test_the_migration_files_games_as_an_import_does_now(arena, import_games):
    def stored():
        return list(Match.objects.order_by("pk").values_list("rating_list", "evidence"))

    arena("pool", "update", "default", "--tc", "10+0.1", "--draw-score", 5, "--draw-moves", 8)
    arena("pool", "create", "5d")
    clocks = ["10+0.1", "", "60", "60", "-", "1/move"]
    text = "".join(game(clock, n, moves=MOVES) for n, clock in enumerate(clocks, 1))
    import_games(text, "--pool", "default")
    expected = stored()
    assert [evidence for _, evidence in expected] == [True, False, True, False, True, True]
    import_games(text, "--pool", "default", "--one-list")
    arena("import", DATA / "elo-matchmaker.sqlite3", "--pool", "5d", "--one-list")
    assert {key for key, _ in stored()} == {""}

    migrate()
    assert stored()[: len(clocks)] == expected
    assert fitted_games(arena, "--pool", "5d", "--board", OLD_BOARD) > 0


def test_a_new_alias_reports_no_join_of_games_that_are_stored(arena, import_games):
    text = game("", 1, "Alder 1.0") + game("", 2, "Alder dev")
    import_games(text)
    output = import_games(text, "--alias", "Alder dev=Alder 1.0")
    assert "Joined" not in output
    assert "player Alder-dev has already are not joined with Alder-1.0" in output
    output = import_games(text + game("", 3, "Alder dev"), "--alias", "Alder dev=Alder 1.0")
    assert 'The new games of "Alder dev" count for player Alder-1.0' in output
    assert "Joined" not in output
    assert "are not joined" in output


def test_a_new_alias_between_two_opponents_reports_no_join(import_games):
    import_games(game(""))
    output = import_games(game(""), "--alias", "a=b")
    assert ("Joined" in output, "are not joined" in output) == (False, True)


def test_the_same_alias_again_is_no_news(import_games):
    text = game("", 1, "Alder 1.0") + game("", 2, "Alder dev")
    assert "Joined" in import_games(text, "--alias", "Alder dev=Alder 1.0")
    assert "joined" not in import_games(text, "--alias", "Alder dev=Alder 1.0").lower()
