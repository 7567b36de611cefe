"""An xboard engine that plays its first legal move. Its arguments name its habits."""

import sys

import chess

habits = set(sys.argv[1:])
board = chess.Board()
FEATURES = (
    "feature done=0",
    f"feature ping=1 setboard={int('edit' not in habits)} usermove=1 memory=1 nps=1",
    'feature variants="normal,giveaway"',
    'feature option="Style -combo Solid /// *Wild" option="Depth (1-9) -spin 3 1 9"',
    f"feature san={int('san' in habits)} reuse={int('once' not in habits)} done=1",
)


def say(*lines):
    print(*lines, sep="\n", flush=True)


def edit():
    colour = chess.WHITE
    for line in iter(input, "."):
        if line == "#":
            board.clear_board()
        elif line == "c":
            colour = not colour
        else:
            piece = chess.Piece(chess.PIECE_SYMBOLS.index(line[0].lower()), colour)
            board.set_piece_at(chess.parse_square(line[1:]), piece)
    board.castling_rights = chess.BB_CORNERS


def go():
    if "resigns" in habits:
        return say("resign")
    if "deep" in habits:
        say("20 0 0 1 e4")
    moves = sorted(board.legal_moves, key=lambda m: (not board.is_castling(m), m.uci()))
    say("2 100003 0 77 e4", f"move {board.san(moves[0]) if 'san' in habits else moves[0]}")
    return board.push(moves[0])


while (words := input().split())[0] != "quit":
    command, rest = words[0], " ".join(words[1:])
    if command == "protover":
        say(*FEATURES)
    elif command == "ping":
        say(f"pong {rest}")
    elif command == "new":
        board.reset()
    elif command == "setboard" and "picky" not in habits:
        board.set_fen(rest)
    elif command == "edit":
        edit()
    elif command == "usermove" and "stubborn" in habits and board.move_stack:
        say(f"Illegal move: {rest}")
    elif command == "usermove":
        (board.push_san if "san" in habits else board.push_uci)(rest)
    elif command == "go":
        go()
    elif command in ("uci", "5duci", "setboard"):
        say(f"Error (unknown command): {command}")
