"""Make the balanced built-in book: `python -m registry.book.make /usr/games/stockfish`.

Each opening is a seeded walk of eight plies through moves that the engine finds nearly as good as
its best. It is kept when a deeper search finds it about even. Stockfish 15.1 gives the same file
every time.
"""

import sys
from functools import cache
from pathlib import Path
from random import Random

import chess
from chess.engine import Limit, SimpleEngine

SIZE = 4096
PLIES = 8
SEED = 1
MOVE_MARGIN_CP = 45
"""A move may be chosen if it scores at most this many centipawns below the best move."""
BALANCE_CP = 60
"""An opening is kept if its score is within this many centipawns of zero."""


def make(engine: SimpleEngine) -> list[str]:
    """Generate `SIZE` distinct, balanced openings with `engine`, and return their FENs."""

    def ranked(fen: str, depth: int, lines: int) -> list[tuple[int, chess.Move]]:
        # A new game clears the hash table, so that no search depends on the ones before it.
        found = engine.analyse(chess.Board(fen), Limit(depth=depth), multipv=lines, game=object())
        return [(info["score"].relative.score(mate_score=9999), info["pv"][0]) for info in found]

    @cache
    def sound_moves(fen: str) -> list[chess.Move]:
        moves = ranked(fen, depth=7, lines=5)
        return [move for score, move in moves if score >= moves[0][0] - MOVE_MARGIN_CP]

    random = Random(SEED)
    book: dict[str, str] = {}
    while len(book) < SIZE:
        board = chess.Board()
        for _ in range(PLIES):
            board.push(random.choice(sound_moves(board.fen())))
        if board.epd() not in book and abs(ranked(board.fen(), 10, 1)[0][0]) <= BALANCE_CP:
            book[board.epd()] = board.fen()
    return list(book.values())


if __name__ == "__main__":
    with SimpleEngine.popen_uci(sys.argv[1]) as stockfish:
        stockfish.configure({"Hash": 1})
        Path(__file__).with_name("built-in.epd").write_text("\n".join(make(stockfish)) + "\n")
