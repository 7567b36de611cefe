"""A game's log, of bounded size whatever the engines print."""

import time
from collections import deque

HEAD_LINES = 2500
TAIL_LINES = 500
LINE_WIDTH = 400


def shorten(line: str, width: int = LINE_WIDTH) -> str:
    return line if len(line) <= width else f"{line[: width // 2]} ... {line[-width // 2 :]}"


def printable(text: str) -> str:
    return "".join(c if c.isprintable() else "?" for c in text)


class Transcript:
    def __init__(self) -> None:
        self._started = time.monotonic()
        self._head: list[str] = []
        self._tail: deque[str] = deque(maxlen=TAIL_LINES)
        self._count = 0

    def add(self, who: str, line: str) -> None:
        entry = f"{time.monotonic() - self._started:8.3f} {who} {shorten(line)}"
        (self._head if self._count < HEAD_LINES else self._tail).append(entry)
        self._count += 1

    def text(self) -> str:
        skipped = self._count - len(self._head) - len(self._tail)
        gap = [f"... {skipped} lines left out ..."] if skipped else []
        return "\n".join([*self._head, *gap, *self._tail, ""])
