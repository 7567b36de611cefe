"""Tests merging two players, undoing a merge, and giving an imported player a command."""

import csv

import pytest

from matches.models import Match, Run
from registry.models import Engine, Pool
from tests.matches.pgn_games import MOVES, game, leaderboard, match, write
from tests.support import assert_ledger_consistent

FITTED = ("fitted", "error95", "los", "fitted_games", "fitted_score", "average_opponent")
GAMES = (
    match("Alder 1.0", "Birch", 3, 1, 1),
    match("Alder v1", "Birch", 1, 2, 1),
    match("Alder v1", "Cedar", 2, 1, 1),
    game("Alder 1.0", "Alder v1"),
    game("Alder v1", "Alder 1.0", moves=MOVES),
    game("Alder 1.0", "Cedar", moves=MOVES),
    game("Alder v1", "Cedar", moves=MOVES),
)
LATER = (
    match("Alder v1", "Birch", 2, 0, 0),
    game("Alder v1", "Alder 1.0", "0-1"),
    game("Birch", "Alder 1.0", moves=MOVES),
    game("Birch", "Alder v1", moves=MOVES),
)


@pytest.fixture
def imported(arena):
    """Return the command runner for a pool into which `GAMES` have been imported."""
    arena("import", write("games.pgn", *GAMES))
    return arena


def fitted_results(arena):
    """Return the leaderboard's fitted figures and the crosstable, for `same_results`."""
    rows = leaderboard(arena)
    figures = {(id, key): row[key] for id, row in rows.items() for key in FITTED}
    crossed = [
        (r["engine"], r["opponent"], r["wins"], r["draws"]) for r in arena.json("crosstable")
    ]
    return pytest.approx(figures, abs=0.01), crossed


def start_over(arena, *arguments):
    """Undo every import, and then run `import` with `arguments`."""
    for run in Run.objects.filter(status="finished").order_by("-pk"):
        arena("abort", "run", run.pk, "--reason", "again")
    arena("import", *arguments)


def same_results(one, other):
    """Return whether two values of `fitted_results` agree, to within 0.01 in each figure."""
    return one[0].expected == other[0] and one[1] == other[1]


def test_a_merge_gives_the_list_of_an_import_with_an_alias(imported):
    assert "leaves out 3 games" in imported("merge", "Alder v1", "Alder 1.0").out
    imported("import", write("later.pgn", *LATER))
    merged = fitted_results(imported)
    assert "Imported 0 games" in imported("import", "games.pgn", "later.pgn").out
    assert_ledger_consistent()
    imported("merge", "Alder v1", "--undo")
    start_over(imported, "games.pgn", "later.pgn", "--alias", "Alder v1=Alder 1.0")
    assert same_results(merged, fitted_results(imported))


def test_undoing_gives_the_list_that_no_merge_would_have_given(imported):
    before = list(Match.objects.order_by("pk").values())
    imported("merge", "Alder v1", "Alder 1.0")
    imported("import", write("later.pgn", *LATER))
    imported("merge", "Alder v1", "--undo")
    assert list(Match.objects.order_by("pk").values()[: len(before)]) == before
    unmerged = fitted_results(imported)
    assert_ledger_consistent()
    start_over(imported, "games.pgn", "later.pgn")
    assert same_results(unmerged, fitted_results(imported))


@pytest.mark.parametrize("order", [("Alder-v1", "Alder-1.0"), ("Alder-1.0", "Alder-v1")])
def test_a_chain_is_undone_in_any_order_with_its_anchor_and_title(imported, order):
    imported("pool", "update", "default", "--anchor", "Alder v1=2000", "--champion", "Alder v1")
    before, matches = leaderboard(imported), list(Match.objects.order_by("pk").values())
    imported("merge", "Alder v1", "Alder 1.0")
    imported("merge", "Alder 1.0", "Cedar")
    cedar = leaderboard(imported)["Cedar"]
    assert cedar["fitted"] == pytest.approx(2000)
    assert (cedar["champion"], cedar["fitted_games"]) == (True, 18)
    for engine in order:
        imported("merge", engine, "--undo")
    assert list(Match.objects.order_by("pk").values()) == matches
    assert {id: row["fitted"] for id, row in leaderboard(imported).items()} == pytest.approx(
        {id: row["fitted"] for id, row in before.items()}
    )
    assert Pool.objects.get().champion_id == "Alder-v1"


def test_the_export_for_a_rating_tool_has_one_player_and_is_known_again(imported):
    imported("merge", "Alder v1", "Alder 1.0")
    text = imported("export", "--fitted").out
    assert ("Alder-v1" in text, text.count("[White ")) == (False, 27)
    assert "Imported 0 games" in imported("import", write("back.pgn", text)).out
    assert imported("export").out.count("between merged players") == 2
    assert len(imported.json("history", "--engine", "Alder 1.0", "--limit", 99)) == 30


def test_engines_that_have_played_keep_their_elo_and_their_ledger(trio):
    for planned in trio.schedule(6):
        trio.win(planned, "white")
    before, rated = leaderboard(trio), trio.ratings()
    trio("merge", "a", "b")
    assert (set(leaderboard(trio)), trio.ratings()) == ({"b", "c"}, rated)
    assert leaderboard(trio)["b"]["fitted_games"] == before["c"]["fitted_games"]
    assert "was merged into b" in trio.refused("enable", "a")
    assert "merged" in trio.refused("remove", "a")
    assert_ledger_consistent()
    trio("merge", "a", "--undo")
    assert leaderboard(trio) == before


def test_merges_that_would_lose_something_are_refused(trio):
    trio("import", write("games.pgn", *GAMES))
    trio("pool", "update", "default", "--anchor", "Birch=1", "--anchor", "Cedar=2")
    trio.schedule(3)
    assert "two ratings" in trio.refused("merge", "Birch", "Cedar")
    assert "`merge Birch a`" in trio.refused("merge", "a", "Birch")
    assert "open matches" in trio.refused("merge", "a", "b")
    assert "itself" in trio.refused("merge", "Birch", "Birch")
    assert "not merged" in trio.refused("merge", "Birch", "--undo")
    trio("merge", "Birch", "a")
    assert "was merged into a" in trio.refused("merge", "a", "Birch")


def test_a_merge_outlasts_the_undoing_of_its_import(imported):
    imported("merge", "Alder v1", "Alder 1.0")
    merged = fitted_results(imported)
    start_over(imported, "games.pgn")
    assert same_results(merged, fitted_results(imported))
    assert_ledger_consistent()


@pytest.mark.slow
def test_a_backup_keeps_merges_aliases_and_dates(shell, tmp_path):
    shell("import", write(tmp_path / "games.pgn", *GAMES), "--alias", "x=Birch")
    shell("pool", "update", "default", "--since", "2025-06-02")
    views = [("leaderboard",), ("aliases",)]
    unmerged = [shell(*view).out for view in views]
    shell("merge", "Alder v1", "Alder 1.0")
    shell("backup", tmp_path / "backup.zip")
    place = {"ARENA_HOME": tmp_path / "restored", "DATABASE_URL": ""}
    shell("restore", tmp_path / "backup.zip", **place)
    assert shell("leaderboard", **place).out == shell("leaderboard").out
    shell("merge", "Alder v1", "--undo", **place)
    assert [shell(*view, **place).out for view in views] == unmerged
    shell("verify", **place)


def test_an_imported_player_plays_on_under_its_id_and_rating(imported):
    before = leaderboard(imported)["Alder-1.0"]
    assert "--play-on" in imported.refused("register", "Alder-1.0", "--command", "./alder")
    for _ in ("first", "retry"):
        imported("register", "Alder-1.0", "--play-on", "--command", "./alder", "--option", "Hash=8")
    assert leaderboard(imported)["Alder-1.0"] == before | {"enabled": True}
    assert "another command" in imported.refused("update", "Alder 1.0", "--command", "./other")
    imported("update", "Birch", "--command", "./birch")
    imported("report", imported.schedule(1)[0]["match_id"], "draw")
    imported("import", write("later.pgn", game("alder1.0", "Birch")))
    assert leaderboard(imported)["Alder-1.0"]["fitted_games"] == before["fitted_games"] + 2
    assert Engine.objects.count() == 4
    assert_ledger_consistent()


def test_an_imported_player_is_given_a_command_on_the_site(imported, admin_client):
    form = {"apply": "regardless", "command": "./birch", "workdir": "/", "form_key": "k"}
    page = admin_client.post("/admin/registry/engine/Birch/actions/play_on/", form, follow=True)
    assert "Birch plays on, fitted at" in page.text
    assert Engine.objects.get(enabled=True).pk == "Birch"


def test_a_mistyped_command_is_taken_back_from_an_imported_player(imported, admin_client, tmp_path):
    imported("merge", "Alder v1", "Alder 1.0")
    imported("pool", "update", "default", "--anchor", "Alder 1.0=2000")
    before = leaderboard(imported)["Alder-1.0"]
    weights = write(tmp_path / "weights", "1")
    imported("register", "Alder-1.0", "--play-on", "--command", "./adler", "--artifact", weights)
    imported("update", "Birch", "--command", "./birch")
    imported.schedule(1)
    assert "`remove Alder-1.0`" in imported.refused("update", "Alder 1.0", "--command", "./alder")
    assert "an imported player again" in imported("remove", "Alder 1.0").out
    assert leaderboard(imported)["Alder-1.0"] == before
    assert_ledger_consistent()

    imported("update", "Alder 1.0", "--command", "./alder")
    assert not Engine.objects.get(pk="Alder-1.0").artifacts.exists()
    page, button = "/admin/registry/engine/Alder-1.0/change/", "Alder-1.0/actions/remove/"
    assert button in admin_client.get(page).text
    imported("report", imported.schedule(1)[0]["match_id"], "draw")
    assert "1 valid game" in imported.refused("remove", "Alder 1.0")
    assert button not in admin_client.get(page).text


def test_the_list_of_engines_says_which_are_merged(imported):
    imported("merge", "Alder v1", "Alder 1.0")
    assert imported("list").out.count("merged into Alder-1.0") == 1


def test_the_rated_games_beside_an_elo_are_those_that_it_comes_from(trio):
    for planned in trio.schedule(6):
        trio.win(planned, "white")
    before = leaderboard(trio)["b"]
    trio("merge", "a", "b")
    assert leaderboard(trio)["b"]["games"] == before["games"] == 4


def test_the_csv_leaves_out_the_games_between_two_merged_players(imported):
    imported("merge", "Alder v1", "Alder 1.0")
    rows = csv.DictReader(imported("leaderboard", "--format", "csv").out.splitlines())
    alder = next(row for row in rows if row["name"] == "Alder 1.0")
    counts = [int(alder[key]) for key in ("games", "wins", "draws", "losses")]
    assert counts == [28, 14, 8, 6]
    assert (alder["white_games"], alder["black_games"]) == ("15", "13")
