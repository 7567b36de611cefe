"""Tests that games reported after an import from the old tool count in their 5D board's list."""

from itertools import permutations
from pathlib import Path

import pytest

from matches.models import Match, Run
from matches.services.ledger import lists, repeats
from registry.models import Pool
from tests.matches.test_import_lists import OLD_BOARD, fitted_games, migrate
from tests.recorded import DATA
from tests.support import assert_ledger_consistent

# This database has 22 rated games on the small board. Its open batch has a draw without a record, a
# void game, and the matches 29 and 30 still to play.
OLD_DATABASE = DATA / "elo-matchmaker.sqlite3"
STANDARD = "Standard - Turn Zero"


def record_flags(board):
    """Write a 5D record of a game on `board`, and return the flags that attach it to a report."""
    Path("game.5dpgn").write_text(f'[Board "{board}"]\n\n1. a3 / d2\n')
    return "--pgn", "game.5dpgn"


def games_by_board(arena):
    """Return the numbers of games in the lists of the small board and of the standard board."""
    return [fitted_games(arena, "--board", board) for board in (OLD_BOARD, STANDARD)]


def test_games_without_a_record_count_on_the_board_of_most_others(arena):
    arena("import", OLD_DATABASE)
    arena("report", 29, "white")
    arena("report", 30, "white")
    assert games_by_board(arena) == [25, 0]
    assert fitted_games(arena) == 25
    assert_ledger_consistent()


@pytest.mark.parametrize("finalized", [False, True])
def test_a_record_names_the_board_also_when_it_comes_after_the_result(arena, finalized):
    arena("import", OLD_DATABASE)
    arena("report", 29, "white")
    if finalized:
        arena("report", 30, "white", *record_flags(STANDARD))
    arena("report", 29, "white", *record_flags(STANDARD))
    arena("report", 30, "white", *record_flags(STANDARD))
    assert games_by_board(arena) == [23, 2]
    assert_ledger_consistent()


def test_a_corrected_record_takes_its_game_to_its_board(arena):
    arena("import", OLD_DATABASE)
    arena("report", 29, "white", *record_flags(OLD_BOARD))
    arena("correct", 29, "black", *record_flags(STANDARD), "--reason", "wrong file")
    arena("report", 30, "white")
    assert games_by_board(arena) == [24, 1]
    assert_ledger_consistent()


def test_after_one_list_reported_games_stay_in_that_list(arena):
    arena("import", OLD_DATABASE, "--one-list")
    arena("report", 29, "white", *record_flags(OLD_BOARD))
    arena("report", 30, "white")
    assert fitted_games(arena) == 25


def test_the_migration_files_the_games_that_were_reported_after_the_import(arena):
    arena("import", OLD_DATABASE, "--one-list")
    arena("report", 29, "white")
    arena("report", 30, "white")
    for engine in ("linear-v1", "linear-v2"):  # Their weight files do not exist here.
        arena("disable", engine)
    arena("enable", "monkey")
    first, second, third = arena.schedule(3)
    arena.win(first, "draw", *record_flags(OLD_BOARD))
    arena.win(second, "draw", *record_flags(STANDARD))
    arena.win(third, "draw")
    migrate()
    assert games_by_board(arena) == [27, 1]
    assert_ledger_consistent()


def test_a_game_that_is_played_here_can_repeat_one_of_the_old_tools(arena):
    arena("import", OLD_DATABASE)
    old = Match.objects.get(pk=1)
    here = lists.counted_in(old.rating_list, lists.own_key(old.pool))
    assert here != old.rating_list
    twins = [
        Match(kind="rated", fingerprint=old.fingerprint, rating_list=key) for key in (here, "")
    ]
    repeats.mark(old.pool, twins)
    assert [twin.evidence for twin in twins] == [False, True]


def test_rate_counts_games_that_state_only_their_board(trio):
    Pool.objects.update(game="5dchess")
    tags = '[White "{}"]\n[Black "{}"]\n[Round "{}"]\n[Board "Standard - Turn Zero"]\n\n1-0\n\n'
    pairs = list(permutations("abc", 2)) * 50
    Path("old.pgn").write_text("".join(tags.format(*pair, n) for n, pair in enumerate(pairs)))
    trio("import", "old.pgn")
    assert not lists.is_stated(Match.objects.earliest("pk").rating_list)
    run = trio.json("rate", "--error", 100, "--detach")["id"]
    assert (Run.objects.get(pk=run).status, Match.objects.count()) == ("finished", len(pairs))
