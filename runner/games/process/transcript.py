"""A game's log, of bounded size whatever the engines print."""

import time
from collections import deque
from collections.abc import Callable
from typing import Any

HEAD_LINES = 2500
TAIL_LINES = 500
LINE_WIDTH = 400
MAX_BACKLOG = 200


def shorten(line: str, width: int = LINE_WIDTH) -> str:
    return line if len(line) <= width else f"{line[: width // 2]} ... {line[-width // 2 :]}"


def printable(text: str) -> str:
    return "".join(c if c.isprintable() else "?" for c in text)


class Transcript:
    """Lines are written out in bulk, and not between moves.

    An engine's search empties the processor's caches, so any work there takes five times as long.
    """

    def __init__(self) -> None:
        self._started = time.monotonic()
        self._head: list[str] = []
        self._tail: deque[str] = deque(maxlen=TAIL_LINES)
        self._count = 0
        self._backlog: list[tuple[float, Callable[..., None], tuple[Any, ...]]] = []
        self._time: str | None = None
        """When the entry happened that is being written out."""

    def add(self, who: str, line: str, width: int = LINE_WIDTH) -> None:
        if len(line) > width:
            line = shorten(line, width)
        if self._time is None:
            self.later(self.add, who, line, len(line))
        else:
            lines = self._head if self._count < HEAD_LINES else self._tail
            lines.append(f"{self._time} {who} {line}")
            self._count += 1

    def later(self, work: Callable[..., None], *arguments: object) -> None:
        """Put off a call until `catch_up`. Its lines are logged with the time of this `later`."""
        self._backlog.append((time.monotonic(), work, arguments))
        if len(self._backlog) > MAX_BACKLOG:
            self.catch_up()

    def catch_up(self) -> None:
        backlog, self._backlog = self._backlog, []
        for at, work, arguments in backlog:
            self._time = f"{at - self._started:8.3f}"
            work(*arguments)
        self._time = None

    def text(self) -> str:
        self.catch_up()
        skipped = self._count - len(self._head) - len(self._tail)
        gap = [f"... {skipped} lines left out ..."] if skipped else []
        return "\n".join([*self._head, *gap, *self._tail, ""])
