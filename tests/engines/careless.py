"""A UCI engine that passes the strict probe, unless its arguments give it bad habits.

nameless, authorless   leave out `id name` or `id author`
info=LINE              print LINE in place of its `info score` line; {move} stands for its move
before=LINE            print LINE before its `info score` line
best=WORD              give WORD as its `bestmove`
ignores=COMMAND        never answer a line that equals COMMAND
dies=COMMAND           exit at a line that equals COMMAND
"""

import sys

import chess

habits = dict(word.partition("=")[::2] for word in sys.argv[1:])
board = chess.Board()


def say(line):
    print(line, flush=True)


for line in map(str.strip, sys.stdin):
    if line in ("quit", habits.get("dies")):
        sys.exit("giving up")
    if line == habits.get("ignores"):
        continue
    if line == "uci":
        say("" if "nameless" in habits else "id name Careless")
        say("" if "authorless" in habits else "id author Nobody")
        say("uciok")
    elif line == "isready":
        say("readyok")
    elif line.startswith("position"):
        start, _, moves = line.partition(" moves ")
        board = chess.Board(start.partition(" fen ")[2] or chess.STARTING_FEN)
        for move in moves.split():
            board.push_uci(move)
    elif line.startswith("go"):
        move = next(iter(board.legal_moves))
        say(habits.get("before", "info string time 0.5 pv none"))
        say(habits.get("info", "info score cp -3 pv {move} time 1 nps 9").format(move=move))
        say(f"bestmove {habits.get('best', move)}")
