"""A fake of the compiled 5D rules module that plays ordinary chess on one timeline.

A test copies this file to `engine.py`. Unlike `replay_rules.py`, it can list the moves of any
position.
"""

from types import SimpleNamespace

import chess

Piece = SimpleNamespace(QUEEN_W="Q")
match_status_t = SimpleNamespace(PLAYING=0, WHITE_WINS=1, BLACK_WINS=2, STALEMATE=3)


def vec4(x, y, turn, line):
    parts = {"x": x, "y": y, "t": turn, "l": line}
    getters = {name: (lambda value=value: value) for name, value in parts.items()}
    return SimpleNamespace(square=chess.square(x, y), **getters)


def ext_move(source, target, _promotion):
    return chess.Move(source.square, target.square)


class game:  # noqa: N801 (the module's own spelling)
    def __init__(self):
        self.board, self.metadata, self.comments = chess.Board(), {}, {}

    @classmethod
    def from_pgn(cls, _text):
        return cls()

    def _at(self, square):
        return vec4(square % 8, square // 8, self.board.fullmove_number, 0)

    def get_movable_pieces(self):
        return [
            self._at(square) for square in chess.SquareSet(self.board.occupied_co[self.board.turn])
        ]

    def gen_move_if_playable(self, source):
        moves = self.board.generate_pseudo_legal_moves(chess.BB_SQUARES[source.square])
        return [self._at(move.to_square) for move in moves]

    def is_playable(self, source):
        return self.board.color_at(source.square) == self.board.turn

    def apply_move(self, move):
        if is_possible := self.board.is_pseudo_legal(move):
            self.board.push(move)
        return is_possible

    def currently_check(self):
        return self.board.was_into_check()

    def submit(self):
        return True

    def undo(self):
        self.board.pop()

    def get_match_status(self):
        return 1 + self.board.turn if self.board.is_checkmate() else 0

    def get_current_present(self):
        return self.board.fullmove_number, not self.board.turn

    def get_board_size(self):
        return 8, 8

    def get_current_fen(self):
        return f"[{self.board.board_fen()}:0:1:w]"

    def get_current_boards(self):
        return [(0, *self.get_current_present(), self.board.board_fen())]

    def get_comments(self):
        return self.comments.get(self.board.ply(), [])

    def set_comments(self, comments):
        self.comments[self.board.ply()] = comments

    def show_pgn(self, _flags):
        words = (
            move.uci() + "".join(f" {{{text}}}" for text in self.comments.get(ply, []))
            for ply, move in enumerate(self.board.move_stack, 1)
        )
        return "\n\n" + " ".join(words)
