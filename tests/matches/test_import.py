"""Tests importing PGN files and the database of the old tool, 5dchess_engine's `elo.py`."""

import gzip
import shutil
import sqlite3
from contextlib import closing

import pytest

from matches.models import Batch, Match
from matches.transfer import pgn_file
from registry.models import Engine
from tests.recorded import DATA, recorded
from tests.support import assert_ledger_consistent


@pytest.fixture
def old_database(tmp_path):
    """Return the path of a copy of the old tool's database, which the test may change."""
    return shutil.copy(DATA / "elo-matchmaker.sqlite3", tmp_path / "old.sqlite3")


def sql(path, statement):
    with closing(sqlite3.connect(path)) as database, database:
        return database.execute(statement).fetchall()


def test_the_leaderboard_agrees_with_the_old_tools(arena, old_database):
    before = old_database.read_bytes()
    arena("import", old_database)
    expected = recorded("elo-matchmaker.leaderboard.json")
    found = arena.json("leaderboard", "--include-training", "--sort", "elo")
    assert [{key: row[key] for key in expected[0]} for row in found] == expected
    assert old_database.read_bytes() == before
    assert_ledger_consistent()


def test_ids_records_lineage_and_paths_come_along(arena, old_database, tmp_path):
    (tmp_path / "checkout").mkdir()
    arena("import", old_database, "--workdir", "checkout")
    keys = ("id", "batch_id", "status", "result", "pgn", "white_delta", "reported_at")
    history = [tuple(m[key] for key in keys) for m in arena.json("history", "--limit", 99)]
    assert history == sql(old_database, f"SELECT {', '.join(keys)} FROM matches ORDER BY id DESC")
    v1, v2 = Engine.objects.filter(pk__startswith="linear")
    assert (v2.parent, v2.workdir) == (v1, str(tmp_path / "checkout"))
    assert v1.artifacts.get().path == str(tmp_path / "checkout/weights/v1.bin")


def test_the_open_batch_is_finished_here_and_numbers_go_on(arena, old_database):
    arena("import", old_database)
    arena("report", 29, "white")
    arena("report", 30, "black")
    # linear-v2 scores 2.5 of 3, and its expected score is 0.76932 a game.
    assert arena.ratings()["linear-v2"] == pytest.approx(
        1586.9501 + 32 * (2.5 - 3 * 0.76932), abs=0.01
    )
    assert arena.schedule(1, "--unrated")[0].items() >= {"match_id": 31, "batch_id": 16}.items()
    assert "Nothing was added" in arena("import", old_database).out
    assert_ledger_consistent()


def test_an_arena_with_history_renumbers(trio, old_database):
    trio.win(trio.schedule(1)[0], "draw")
    assert "new numbers" in trio("import", old_database).out
    assert Match.objects.count() == 31
    assert_ledger_consistent()


def test_a_clash_of_ids_is_refused_before_anything_is_written(arena, old_database):
    arena("register", "monkey", "--command", "x")
    assert "monkey" in arena.refused("import", old_database)
    assert (Engine.objects.count(), Batch.objects.count()) == (1, 0)


def test_a_hand_edited_rating_is_kept_exactly(arena, old_database):
    sql(old_database, "UPDATE engines SET rating = 2000 WHERE id = 'mcts'")
    arena("import", old_database)
    assert arena.ratings()["mcts"] == 2000
    assert_ledger_consistent()


def test_a_damaged_database_imports_nothing(arena, old_database):
    old_database.write_bytes(old_database.read_bytes()[:30_000])
    assert "damaged" in arena.refused("import", old_database)
    assert not Engine.objects.exists()


def game(white="Deep Blue", black="b", result="1-0", moves="", round=1):
    tags = {"Round": round, "White": white, "Black": black, "Result": result}
    return (
        "".join(f'[{name} "{value}"]\n' for name, value in tags.items()) + f"\n{moves} {result}\n\n"
    )


@pytest.fixture
def import_games(arena, tmp_path):
    """Return a function that imports text or bytes as a file, and returns the command's output."""

    def import_games(content, code=0):
        (tmp_path / "games").write_bytes(
            content if isinstance(content, bytes) else content.encode()
        )
        done = arena("import", "games", code=code)
        return done.out + done.err

    return import_games


def test_pgn_games_feed_the_fit_and_the_tallies_but_not_elo(arena, import_games):
    output = import_games(
        game() * 3 + game(result="*") + game(white="?") + game(white="b") + game("x", "y")
    )
    assert "Imported 4 games and 4 new players" in output
    assert "Skipped 1 game: unfinished" in output
    top = arena.json("leaderboard", "--sort", "fitted")
    found = next(row for row in top if row["id"] == "Deep-Blue")
    assert (
        found.items()
        >= {"name": "Deep Blue", "rating": 1500, "enabled": False, "fitted_games": 3}.items()
    )
    assert "not comparable" in arena("leaderboard").out
    assert arena.json("crosstable", "--engine", "b")[0]["losses"] == 3
    assert "no command" in arena.refused("enable", "b")
    assert_ledger_consistent()


def test_a_file_adds_each_game_once_however_it_is_packed_or_has_grown(import_games, monkeypatch):
    monkeypatch.setattr(pgn_file, "GAMES_PER_WRITE", 2)
    first = game() * 3
    import_games(first)
    assert "Imported 0 games" in import_games(gzip.compress(first.replace("\n", "\r\n").encode()))
    assert "Imported 2 games" in import_games(first + game() * 2)


def test_result_only_games_of_another_file_are_not_mistaken_for_known_ones(import_games):
    import_games(game(round="?") + game(result="0-1"))
    assert "Imported 2 games" in import_games(game(round="?") + game(result="1/2-1/2"))


def test_results_with_a_round_are_recognized_in_any_file(import_games):
    import_games(game(round=2) * 2)
    assert "Imported 2 games" in import_games(game(round=1) + game(round=2) * 3)


def test_our_own_export_adds_nothing(trio, import_games, tmp_path):
    trio("update", "a", "--name", "Another name")
    (tmp_path / "g.pgn").write_text("1. e4 e5 * {adjourned}")
    first, second = trio.schedule(2, "--engine", "a")
    trio.win(first, "a", "--pgn", "g.pgn")
    trio.win(second, "draw")
    exported = trio("export").out
    assert "1. e4 e5  {adjourned}" in exported
    assert "Skipped 2 games: exported from this pool" in import_games(exported)
    assert Engine.objects.count() == 3


def test_games_with_moves_are_recognized_in_any_file(import_games):
    one, two = game(moves="1. e4"), game(moves="1. d4", round=2)
    import_games(two)
    assert "Imported 1 game " in import_games(one + two)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (game() + game(moves="1. e4 {cut off") + game(), "line 13: a comment"),
        (game() + game().replace(" 1-0\n", " 0-1\n"), "line 8: the Result tag"),
        (game() + game("M\ufffdller"), "line 8: the name"),
        (game() + '[White "a\n' + game(), "line 8: [White"),
        ('[{"white": "a"}]', "no PGN games"),
        ("id,result\n1,white\n", "no PGN games"),
    ],
)
def test_a_broken_pgn_imports_nothing(import_games, content, message):
    assert message in import_games(content, code=1)
    assert not Engine.objects.exists()
