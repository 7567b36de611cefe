"""`python -m runner.bots LEVEL [--seed N]` runs a sample chess engine that speaks UCI.

The level sets the search depth. The engine ignores every limit except a move time.
"""

import argparse
import math
import sys
from random import Random

import chess

from . import LEVELS
from .search import MATE, STYLES, Search


def set_up(words: list[str]) -> chess.Board:
    """Return the board that the `words` after a UCI `position` command describe."""
    start, _, moves = " ".join(words).partition("moves")
    board = chess.Board(start.removeprefix("fen")) if start.startswith("fen") else chess.Board()
    for move in moves.split():
        board.push_uci(move)
    return board


def seconds_allowed(words: list[str]) -> float:
    """Return the move time among the `words` after `go`, or infinity if there is none."""
    return int(words[words.index("movetime") + 1]) / 1000 if "movetime" in words else math.inf


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("level", choices=LEVELS)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    style, random, board = STYLES[arguments.level], Random(arguments.seed), chess.Board()
    for line in sys.stdin:
        command, *words = line.split() or [""]
        if command == "uci":
            print(f"id name Arena {arguments.level}\nid author Engine Arena\nuciok", flush=True)
        elif command == "isready":
            print("readyok", flush=True)
        elif command == "position":
            board = set_up(words)
        elif command == "go":
            search = Search(board, style)
            move, value = search.best(random, seconds_allowed(words))
            score = f"mate {value // MATE}" if abs(value) == MATE else f"cp {value}"
            print(f"info depth {style.depth} score {score} nodes {search.nodes}")
            print(f"bestmove {move}", flush=True)
        elif command == "quit":
            return


main()
