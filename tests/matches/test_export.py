"""Tests that an export omits excluded games, and marks other games that the fit does not use."""

import csv
import io
import re
from pathlib import Path

import chess.pgn
import pytest

from matches.models import Match
from tests.matches.test_import_lists import MOVES, game


@pytest.fixture
def games(trio):
    """Return the command runner for a pool with five games.

    In order, they are a game in the fit, a repeat of it, an excluded game, a game at a long time
    control, and an unrated game.
    """
    text = game("", 1, moves=MOVES) + game("", 2, moves=MOVES) + game("", 3) + game("7200", 4)
    Path("games.pgn").write_text(text)
    trio("import", "games.pgn")
    excluded = Match.objects.order_by("pk")[2]
    trio("exclude", excluded.pk, "--reason", 'a "slow"\nhost')
    trio.win(trio.schedule(1, "--unrated")[0], "draw")
    return trio


def marks(text):
    """Return the reason in each game's NotInFit tag, as python-chess reads the PGN `text`."""
    stream = io.StringIO(text)
    read = iter(lambda: chess.pgn.read_headers(stream), None)
    return [headers.get("NotInFit", "").partition(":")[0] for headers in read]


def test_excluded_games_are_left_out_unless_asked_for(games):
    done = games("export")
    assert marks(done.out) == ["", "repeat", "", "unrated"]
    assert "1 excluded game" in done.err
    everything = games("export", "--include-excluded").out
    assert marks(everything) == ["", "repeat", "excluded", "", "unrated"]


def test_csv_has_the_same_games_and_reasons(games):
    def reasons(*flags):
        rows = csv.DictReader(io.StringIO(games("export", "--format", "csv", *flags).out))
        return [row["not_in_fit"].partition(":")[0] for row in rows]

    assert reasons() == ["", "repeat", "", "unrated"]
    assert reasons("--include-excluded")[2] == "excluded"


def test_fitted_gives_the_games_of_one_leaderboard(games):
    for flags, round in ((["--fitted"], "1"), (["--tc", 7200], "4")):
        exported = games("export", *flags).out
        assert marks(exported) == [""]
        assert f'[Round "{round}"]' in exported


def test_a_marked_export_adds_nothing_when_it_is_read_back(games):
    Path("back.pgn").write_text(games("export", "--include-excluded").out)
    output = games("import", "back.pgn").out
    assert "Imported 0 games" in output
    assert "1 game: marked as excluded" in output


def test_fitted_names_each_player_as_the_leaderboard_does(trio):
    # Rating tools identify a player only by the White and Black tags, so other spellings there
    # would split one player or join two.
    text = game("", 1, "Alder 1.0") + game("", 2, "alder 1.0") + game("", 3, "Alder dev", MOVES)
    Path("games.pgn").write_text(text)
    trio("import", "games.pgn", "--alias", "Alder dev=Alder 1.0")
    [match] = trio.schedule(1)
    Path("one.pgn").write_text('[White "Same"][Black "Same"][Result "1-0"]\n\n1. e4 1-0')
    trio.win(match, "white", "--pgn", "one.pgn")

    Path("back.pgn").write_text(trio("export", "--fitted").out)
    tags = re.findall(r'\[White "(.*?)"\]\s*\[Black "(.*?)"\]', Path("back.pgn").read_text())
    assert tags == [*[("Alder-1.0", "b")] * 3, (match["white_id"], match["black_id"])]
    assert "Imported 0 games" in trio("import", "back.pgn").out
