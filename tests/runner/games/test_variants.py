"""Tests chess variants, and adjudication by Syzygy tablebases."""

import io

import chess.pgn
import chess.syzygy
import chess.variant
import pytest

from registry.formats import pgn_records
from registry.games.variants import VARIANTS
from runner.games.errors import MissingError
from runner.games.rules import syzygy
from runner.job import Limit
from tests.runner.games.conftest import player
from tests.runner.games.test_openspiel import agent
from tests.support import mock, program

SCORES = {"white": "1-0", "black": "0-1", "draw": "1/2-1/2"}


def test_the_table_has_every_variant_of_the_library_by_its_names():
    known = {
        (kind.aliases[0], kind.uci_variant, kind.xboard_variant) for kind in chess.variant.VARIANTS
    }
    assert {one[:3] for one in VARIANTS} == known - {("Standard", "chess", "normal")}


@pytest.mark.parametrize("variant", VARIANTS, ids=lambda one: one.uci)
def test_a_game_ends_as_the_library_says(play, variant):
    # Debian's Fairy-Stockfish has no atomic chess.
    engine = agent() if variant.uci == "atomic" else program("fairy-stockfish")
    played = play(engine, agent(), variant=variant.pgn, limit=Limit(depth=4), seed=1)
    game = chess.pgn.read_game(io.StringIO(played.text))
    board = game.end().board()
    assert (game.errors, board.uci_variant, played.outcome.fault) == ([], variant.uci, "")
    assert SCORES[played.outcome.result] == board.result(claim_draw=True)
    assert pgn_records.only_game(played.text).variant == variant.pgn
    assert played.text.count("{book}") >= 4


def test_an_engine_that_lacks_the_variant_plays_no_game(play):
    for engine in (mock(), player(program("phalanx"), protocol="xboard")):
        assert play(engine, agent(), variant="Atomic").outcome.termination == "start_failure"


@pytest.fixture
def tables(tmp_path):
    """Return a folder of dummy files that have the names of the three-piece Syzygy tables."""
    for name in chess.syzygy.tablenames(piece_count=3):
        (tmp_path / f"{name}.rtbw").write_bytes(b"x" * 16)
    return tmp_path


@pytest.mark.parametrize(
    ("value", "result"), [(-2, "white"), (-1, "draw"), (0, "draw"), (2, "black")]
)
def test_the_tables_end_a_game_at_the_capture_that_reaches_them(
    play, tables, monkeypatch, value, result
):
    probed = []

    def probe(_, board):
        probed.append(board.board_fen())
        return value

    monkeypatch.setattr(chess.syzygy.Tablebase, "probe_wdl", probe)
    opening = "6k1/8/8/8/8/8/1q6/K6R w - - 0 1"
    outcome = play(agent(), agent(), opening=opening, syzygy=str(tables), syzygy_pieces=3).outcome
    assert (outcome.result, outcome.termination) == (result, "tablebase")
    assert probed == ["6k1/8/8/8/8/8/1K6/7R"]


def test_a_worker_without_sound_tables_does_not_play(play, tables):
    opening = "6k1/8/8/8/8/8/1q6/K6R w - - 0 1"
    for folder, pieces, message in (
        ("", 3, "no Syzygy"),
        (tables, 4, "4 pieces"),
        (tables, 3, "damaged"),
    ):
        with pytest.raises(MissingError, match=message):
            play(agent(), agent(), opening=opening, syzygy=str(folder), syzygy_pieces=pieces)
    (tables / "empty").mkdir()
    for table in tables.glob("*.rtbw"):
        (tables / "empty" / table.name).touch()
    with pytest.raises(MissingError, match="damaged"):
        play(agent(), agent(), opening=opening, syzygy=str(tables / "empty"), syzygy_pieces=3)
    assert syzygy.most_pieces(str(tables)) == 3
