"""An xboard engine that castles if it can, and otherwise plays the alphabetically first move.

Its arguments give it habits:

    banner=LINE    print LINE at the start
    before=LINE    print LINE before each move
    after=LINE     print LINE after each move
    instead=LINE   print LINE in place of a move, once two plies have been played
    late=LINE      print LINE at the first `go` after a game has ended
    score=N        report a score of N centipawns
    whitepov       report the score from White's point of view
    deep           report a search of depth 20 before the final search of depth 2
    work=S         use S seconds of CPU on each `usermove`
    nap=S          sleep for S seconds on each `usermove`
    noping, once   turn off the feature `ping` or the feature `reuse`
    edit           take positions by `edit` and not by `setboard`
    san            read and write moves in SAN
    picky          answer `setboard` with an error
    stubborn       call every `usermove` after the first ply illegal
    resigns        resign in place of moving
    exits          exit after its first move
"""

import sys
import time

import chess

habits = dict(word.partition("=")[::2] for word in sys.argv[1:])
board = chess.Board()
FEATURES = (
    "feature done=0",
    f"feature ping={int('noping' not in habits)} setboard={int('edit' not in habits)}",
    "feature usermove=1 memory=1 nps=1",
    'feature variants="normal,giveaway,king-of-the-hill"',
    'feature option="Style -combo Solid /// *Wild" option="Depth (1-9) -spin 3 1 9"',
    f"feature san={int('san' in habits)} reuse={int('once' not in habits)} done=1",
)


def say(*lines):
    print(*lines, sep="\n", flush=True)


def edit():
    """Read the position that follows the `edit` command."""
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


def say_habit(name):
    """Print the line that was given for the habit `name`, if the engine has that habit."""
    if name in habits:
        say(habits[name])


def play_user_move(move):
    time.sleep(float(habits.get("nap", 0)))
    until = time.process_time() + float(habits.get("work", 0))
    while time.process_time() < until:
        pass
    (board.push_san if "san" in habits else board.push_uci)(move)


def go():
    if "instead" in habits and len(board.move_stack) > 1:
        say_habit("instead")
        return
    if "resigns" in habits:
        say("resign")
        return
    if "deep" in habits:
        say("20 0 0 1 e4")
    moves = sorted(board.legal_moves, key=lambda m: (not board.is_castling(m), m.uci()))
    score = int(habits.get("score", 100003))
    say(f"2 {-score if 'whitepov' in habits and not board.turn else score} 0 77 e4")
    say_habit("before")
    say(f"move {board.san(moves[0]) if 'san' in habits else moves[0]}")
    say_habit("after")
    if "exits" in habits:
        sys.exit()
    board.push(moves[0])


say_habit("banner")
has_played = False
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
        play_user_move(rest)
    elif command == "result":
        has_played = True
        say("Error (unknown command): result")
    elif command == "go":
        if has_played:
            has_played = False
            say_habit("late")
        go()
    elif command in ("uci", "5duci", "setboard"):
        say(f"Error (unknown command): {command}")
