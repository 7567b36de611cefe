"""A chess engine for the tutorial. It speaks UCI, moves at once and plays badly."""

import random
import sys

import chess

CAREFUL = False
VALUES = {None: 0, chess.PAWN: 1, chess.KNIGHT: 3, chess.BISHOP: 3, chess.ROOK: 5, chess.QUEEN: 9}


def worth(board: chess.Board, move: chess.Move) -> float:
    """Return how good `move` looks, in pawns. A careful engine avoids attacked squares."""
    value = VALUES[board.piece_type_at(move.to_square)] + VALUES[move.promotion] + random.random()
    board.push(move)
    if board.is_checkmate():
        value += 100
    if CAREFUL and board.is_attacked_by(board.turn, move.to_square):
        value -= VALUES.get(board.piece_type_at(move.to_square), 0)
    board.pop()
    return value


def read_position(line: str) -> chess.Board:
    """Return the board that a line such as `position startpos moves e2e4` describes."""
    start, _, moves = line.partition(" moves ")
    board = chess.Board(start.partition(" fen ")[2].strip() or chess.STARTING_FEN)
    for move in moves.split():
        board.push(chess.Move.from_uci(move))
    return board


def main() -> None:
    board = chess.Board()
    for line in sys.stdin:
        command = line.partition(" ")[0].strip()
        if command == "uci":
            print("id name Toy\nuciok", flush=True)
        elif command == "isready":
            print("readyok", flush=True)
        elif command == "position":
            board = read_position(line)
        elif command == "go":
            values = {move: worth(board, move) for move in list(board.legal_moves)}
            print("bestmove", max(values, key=values.__getitem__), flush=True)
        elif command == "quit":
            return


if __name__ == "__main__":
    main()
