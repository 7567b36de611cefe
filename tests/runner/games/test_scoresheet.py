"""Tests the referee's scoresheet and move shortcuts against the `chess` package."""

import io
import random
import zlib
from dataclasses import replace

import chess
import chess.pgn
import pytest
from django.db import connection

from matches.models.compressed import LogField
from registry.conditions import Conditions
from registry.errors import TooLargeError
from registry.formats import pgn_records, scoresheet
from registry.formats.scoresheet import ChessMoves, Scoresheet
from registry.games.outcomes import Termination
from runner.games.moves import Reply
from runner.games.rules import chess_shortcuts
from runner.games.rules.chess import ChessRules
from runner.job import Job, Outcome, Seat

SEAT = Seat("a", "./a")
ALL_SQUARE_PAIRS = [start + end for start in chess.SQUARE_NAMES for end in chess.SQUARE_NAMES]


def random_game(seed, variant="", opening=""):
    """Play a random game through `ChessRules`, and check each move against a `chess.Board`.

    Return the rules and the board.
    """
    rules = ChessRules(Job("chess", SEAT, SEAT, Conditions(no_book=True), variant, opening), None)
    board, rng = rules._board.copy(), random.Random(seed)
    while not rules.outcome() and board.ply() < 200:
        move = rng.choice(list(board.legal_moves))
        rules.apply(Reply([board.uci(move)]))
        assert rules.position.names[-1] == board.san_and_push(move)
        assert rules._can_move == any(board.legal_moves)
    return rules, board


@pytest.mark.parametrize("seed", range(4))
def test_a_shortcut_never_allows_an_illegal_move_or_misnames_a_legal_one(seed):
    rng = random.Random(seed)
    board = chess.Board.from_chess960_pos(rng.randrange(960)) if seed % 2 else chess.Board()
    while not board.is_game_over() and board.ply() < 120:
        for text in ALL_SQUARE_PAIRS if board.ply() % 4 == seed or board.is_check() else ():
            if found := chess_shortcuts.plain_move(board, text):
                assert found[0] == board.parse_uci(text)
                assert found[1] == board.san(found[0]).rstrip("+#")
        board.push(rng.choice(list(board.legal_moves)))


@pytest.mark.parametrize(
    ("fen", "check_and_move"),
    [
        ("7k/5Q2/6K1/8/8/p7/P7/8 b - - 0 1", (False, False)),
        ("k7/1p6/1K6/8/8/8/7B/7B b - - 0 1", (False, False)),
        ("7k/5Q2/6K1/8/p7/8/8/8 b - - 0 1", (False, True)),
        ("R6k/6pp/8/8/1p6/8/8/K7 b - - 0 1", (True, False)),
    ],
)
def test_stalemate_and_mate_are_seen_beside_pawns(fen, check_and_move):
    assert chess_shortcuts.check_and_move(chess.Board(fen)) == check_and_move


@pytest.mark.parametrize(
    ("variant", "opening"),
    [
        ("", ""),
        ("", "startpos moves e2e4"),
        ("", "r3k2r/pP4p1/8/2pP4/8/8/P4p1P/R3K1NR b KQkq - 0 17"),
        ("Chess960", "bqnbrkrn/pppppppp/8/8/8/8/PPPPPPPP/BQNBRKRN w GEge - 0 1"),
        ("Crazyhouse", ""),
        ("Horde", ""),
    ],
)
def test_the_pgn_has_the_moves_and_the_fingerprint_of_any_other_record_of_them(variant, opening):
    for seed in range(5):
        rules, board = random_game(seed, variant, opening)
        outcome = rules.outcome() or Outcome("draw", Termination.ACTION_LIMIT, "Enough.")
        moves = rules.record(outcome).chess
        times = "\t".join(["1500"] * len(board.move_stack))
        text = Scoresheet([], {}, {"microseconds": times}, moves).pgn()
        assert list(chess.pgn.read_game(io.StringIO(text)).mainline_moves()) == board.move_stack
        assert moves.play() == pgn_records.play_in(text)


SHEET = Scoresheet(
    ["action", "color", "engine_name", "wall_time_seconds", "engine_score", "depth", "status"],
    {"white": {"engine_name": "=a"}, "black": {"engine_name": "b"}},
    {
        "color": "white\tblack\twhite\tblack\twhite",
        "microseconds": "290000\t65\t1000000\t2000\t7",
        "engine_score": "13\t0\t-M3\t\t",
        "depth": "12\t\t9\t\t",
        "status": "bestmove\tbestmove\tbestmove\tbestmove\tcrash",
    },
    ChessMoves('[Result "0-1"]\n', "", 3, "e5 Nf3 Nc6 Bb5 a6", 1, "{It crashed.} 0-1"),
)


def test_pgn_and_metrics_are_made_from_a_stored_sheet():
    sheet = scoresheet.loads(SHEET.dumps())
    assert sheet.pgn() == (
        '[Result "0-1"]\n\n'
        "2... e5 {book} 3. Nf3 {+0.13/12 0.290s} Nc6 {0.00/0 0.000s} 4. Bb5\n"
        "{-M3/9 1.000s} a6 {0.002s} {It crashed.} 0-1\n"
    )
    assert sheet.csv().splitlines()[1:] == [
        "1,white,'=a,0.29,13,12,bestmove",
        "2,black,b,6.5e-05,0,,bestmove",
        "3,white,'=a,1.0,-M3,9,bestmove",
        "4,black,b,0.002,,,bestmove",
        "5,white,'=a,7e-06,,,crash",
    ]


def test_a_sheet_of_nonsense_still_gives_text_and_a_huge_one_is_refused():
    columns = {"microseconds": "x\t" + "9" * 5000, "engine_score": "-\t" + "9" * 5000, "": ""}
    odd = replace(SHEET, columns=columns)
    assert (odd.pgn().count("{"), len(odd.csv().splitlines())) == (4, 3)
    sides = {"white": {"engine_name": "x" * 10**5}}
    with pytest.raises(TooLargeError):
        scoresheet.require_bounded(replace(odd, chess=replace(odd.chess, names="a " * 10**6)))
    with pytest.raises(TooLargeError):
        scoresheet.require_bounded(replace(odd, columns={"microseconds": "1 " * 10**6}))
    with pytest.raises(TooLargeError):
        scoresheet.require_bounded(replace(odd, sides=sides, columns={"microseconds": "1 " * 1000}))


@pytest.mark.parametrize("text", ["", "\n", "a", "   0.001 white < uci\n\nshort\r\n  10.000 é\n"])
def test_a_log_is_read_back_whole_also_as_earlier_releases_stored_it(db, text):
    stored = LogField().get_db_prep_value(text, connection)
    assert LogField().from_db_value(bytes(getattr(stored, "obj", stored))) == text
    assert LogField().from_db_value(zlib.compress(text.encode())) == text
