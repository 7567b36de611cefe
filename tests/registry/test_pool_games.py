"""Tests of when a pool's game, such as chess or 5D chess, may be changed."""

import shutil
from pathlib import Path

import pytest

from registry.errors import ConflictError
from registry.models import Pool
from registry.services import pools
from tests.recorded import DATA

TAGS = '[White "x"]\n[Black "y"]\n[Result "0-1"]\n\n'
UPDATE = ("pool", "update", "default")


def import_pgn(arena, moves):
    Path("games.pgn").write_text(f"{TAGS}{moves} 0-1\n")
    arena("import", "games.pgn")


def test_conditions_that_do_not_fit_the_new_game_can_be_reset_with_it(arena):
    arena(*UPDATE, "--game", "chess", "--tc", "10+0.1", "--chess960", "-m", "1. e4")
    assert "does not apply" in arena.refused(*UPDATE, "--game", "5dchess")
    arena(*UPDATE, "--game", "5dchess", "--reset-conditions", "--event", "Cup")
    assert Pool.objects.values_list("game", "conditions").get() == ("5dchess", {"event": "Cup"})


@pytest.mark.parametrize("moves", ["1. f3 e5 2. g4 Qh4#", ""])
def test_a_pool_with_imported_games_keeps_its_game(arena, moves):
    arena(*UPDATE, "--game", "chess")
    import_pgn(arena, moves)
    assert "has chess games" in arena.refused(*UPDATE, "--game", "5dchess")
    arena(*UPDATE, "--game", "chess")


def test_a_pool_with_the_old_tools_games_is_given_their_game_and_keeps_it(arena):
    arena("import", shutil.copy(DATA / "elo-matchmaker.sqlite3", "old.sqlite3"))
    assert "has 5D chess games" in arena.refused(*UPDATE, "--game", "chess")
    arena(*UPDATE, "--game", "5dchess")
    assert "has 5dchess games" in arena.refused(*UPDATE, "--game", "custom", "--controller", "r")


def test_a_game_that_imported_ones_contradict_is_neither_given_nor_learned(arena):
    import_pgn(arena, "1. f3 e5 2. g4 Qh4#")
    assert "cannot play 5dchess" in arena.refused(*UPDATE, "--game", "5dchess")
    with pytest.raises(ConflictError, match="cannot play 5dchess"):
        pools.learn_game(Pool.objects.get(), "5dchess")
    arena(*UPDATE, "--game", "chess")


def test_bare_results_fit_any_game(arena):
    import_pgn(arena, "1. e4")
    arena(*UPDATE, "--game", "5dchess")
    assert Pool.objects.get().game == "5dchess"
