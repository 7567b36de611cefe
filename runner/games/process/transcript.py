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
    """Return `line`, with its middle replaced by " ... " if it is longer than `width`."""
    return line if len(line) <= width else f"{line[: width // 2]} ... {line[-width // 2 :]}"


def printable(text: str) -> str:
    return "".join(c if c.isprintable() else "?" for c in text)


class Transcript:
    """The log of one game, which keeps its first `HEAD_LINES` and last `TAIL_LINES` lines.

    Entries wait in a backlog and are formatted in bulk. An engine's search evicts this process from
    the CPU's caches, so the same work would take five times as long between two moves.
    """

    def __init__(self) -> None:
        self._started = time.monotonic()
        self._head: list[str] = []
        self._tail: deque[str] = deque(maxlen=TAIL_LINES)
        self._count = 0
        self._backlog: list[tuple[float, Callable[..., None], tuple[Any, ...]]] = []
        self._time: str | None = None
        """The timestamp of the entry that `catch_up` is processing, or None outside `catch_up`."""

    def add(self, who: str, line: str, width: int = LINE_WIDTH) -> None:
        """Log `line` with the prefix `who`, shortened to about `width` characters."""
        if len(line) > width:
            line = shorten(line, width)
        if self._time is None:
            self.later(self.add, who, line, len(line))
        else:
            lines = self._head if self._count < HEAD_LINES else self._tail
            lines.append(f"{self._time} {who} {line}")
            self._count += 1

    def later(self, work: Callable[..., None], *arguments: object) -> None:
        """Defer `work(*arguments)` until `catch_up`. Lines that it logs get the current time."""
        self._backlog.append((time.monotonic(), work, arguments))
        if len(self._backlog) > MAX_BACKLOG:
            self.catch_up()

    def catch_up(self) -> None:
        """Run all the deferred calls, in order."""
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
