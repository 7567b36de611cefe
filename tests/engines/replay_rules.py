"""A fake of the compiled 5D rules module that replays the real module's recorded calls in order.

A test copies this file to `engine.py`, beside a `recording.json`. The `overrides` in that file
give, by the name of a call, a value to return in place of the recorded value. The value "crash"
kills the process at that call, and "hang" makes the call hang.
"""

import json
import os
import signal
import time
from pathlib import Path
from types import SimpleNamespace

_recording = json.loads(Path(__file__).with_name("recording.json").read_text())
_calls = [event for event in _recording["events"] if "call" in event]
_overrides = _recording.get("overrides", {})

Piece = SimpleNamespace(QUEEN_W={"Piece": "QUEEN_W"})
match_status_t = SimpleNamespace(
    **{n: {"match_status_t": n} for n in ("PLAYING", "WHITE_WINS", "BLACK_WINS", "STALEMATE")}
)


def vec4(*coordinates):
    return {"vec4": list(coordinates)}


def ext_move(*parts):
    return {"ext_move": list(parts)}


def _recorded(name):
    return next(call["returns"] for call in _calls if call["call"] == f"game.{name}")


class game:  # noqa: N801 (the module's own spelling)
    def __init__(self):
        self.metadata = _recorded("metadata:get")
        self._checks = (
            "is_playable",
            "apply_move",
            "currently_check",
            "submit",
            "get_match_status",
        )
        self._pending = [
            call for call in _calls if call["call"].removeprefix("game.") in self._checks
        ]
        self._black, self._comments = False, []
        self._submitted = False

    @classmethod
    def from_pgn(cls, text):
        start, _, comment = text.partition("{")
        if start.strip() != _recording["start_pgn"]:
            raise RuntimeError("not the recorded start")
        loaded = cls()
        loaded.set_comments([comment.removesuffix("}")] if comment else [])
        return loaded

    def _next(self, name, *arguments):
        """Return the result of the next recorded legality call, which must be a call of `name`.

        Return False, as for an illegal move, if `arguments` differ from the recorded arguments.
        """
        override = _overrides.get(name)
        if override == "crash":
            os.kill(os.getpid(), signal.SIGKILL)
        if override == "hang":
            time.sleep(3600)
        call = self._pending.pop(0)
        assert call["call"] == f"game.{name}", f"expected {call['call']}, not {name}"
        if override is not None:
            return override
        return call["returns"] if call["args"] == list(arguments) else False

    def is_playable(self, square):
        return self._next("is_playable", square)

    def apply_move(self, move):
        return self._next("apply_move", move)

    def currently_check(self):
        return self._next("currently_check")

    def submit(self):
        self._black, self._submitted = not self._black, True
        return self._next("submit")

    def get_match_status(self):
        return self._next("get_match_status") if self._submitted else match_status_t.PLAYING

    def undo(self):
        return True

    def get_current_present(self):
        return 1, self._black

    def get_board_size(self):
        return _recorded("get_board_size")

    def get_current_fen(self):
        return _recorded("get_current_fen")

    def get_current_boards(self):
        """Return the board of the recorded FEN, because the recordings lack this call."""
        fen = self.get_current_fen().split()[-1].strip("[]").split(":")[0]
        return [(0, 1, False, fen.replace("*", ""))]

    def get_comments(self):
        return self._comments

    def set_comments(self, comments):
        self._comments = comments

    def show_pgn(self, flags):
        shown = next(c for c in _calls if c["call"] == "game.show_pgn" and c["args"] == [flags])
        tags = "".join(f'[{name.title()} "{value}"]\n' for name, value in self.metadata.items())
        comments = "".join(f"{{{comment}}}" for comment in self._comments)
        text = tags + "\n" + shown["returns"].partition("\n\n")[2] + comments
        # The real module indents each line by the number of open parentheses, even those within
        # comments or tags, and raises this error if that number is negative.
        depth = 0
        for line in text.splitlines():
            depth += line.count("(") - line.count(")")
            if depth < 0:
                raise ValueError("basic_string::_M_create")
        return text
