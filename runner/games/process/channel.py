"""Sends lines to one child process and reads the lines that it answers with."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence

from registry.games.outcomes import Termination
from runner.games.errors import EngineError

from .child import Process
from .input_log import InputLog
from .poller import ProcessPoller
from .transcript import shorten

RECENT_LINES = 20
SENT_WIDTH = 160
"""The length to which a sent line is shortened in the game's log."""
MAX_GATHERED = 16384
"""The number of characters after which `gather` stops collecting output."""


class Channel:
    """The line-based connection to `process`. `label` marks its lines in the game's log.

    Sent lines are logged automatically. Received lines are logged only if they are passed to
    `note`.
    """

    def __init__(self, poller: ProcessPoller, process: Process, label: str) -> None:
        self.poller, self.process, self.label = poller, process, label
        self.input = InputLog()
        self._unread: deque[str] = deque()
        self._recent: deque[tuple[str, str]] = deque(maxlen=RECENT_LINES)

    def send(self, *lines: str) -> None:
        text = "\n".join(lines)
        data = f"{text}\n".encode()
        self.process.write(data)
        self.input.add(data)
        self._recent.append(("<", text))
        self.poller.log.later(self._note_sent, self.label, lines)

    def _note_sent(self, label: str, lines: Sequence[str]) -> None:
        for line in lines:
            self.poller.log.add(f"{label} <", line, SENT_WIDTH)

    def switch_to(self, process: Process) -> None:
        """Continue with `process`, which replaces the previous one after a restart."""
        self.process, self.input = process, InputLog()
        self._unread.clear()

    def note(self, line: str) -> None:
        """Add a received line to the game's log."""
        self.poller.log.add(f"{self.label} >", line)

    def discard(self) -> list[str]:
        """Drop all the output that has arrived but is unread, and return its last few lines."""
        if not self._unread and not self.process.has_lines():
            return []
        dropped: list[str] = list(self._unread)
        self._unread.clear()
        while more := self.process.take_lines():
            dropped = dropped[-RECENT_LINES:] + more
        return [line for line in map(str.strip, dropped[-RECENT_LINES:]) if line]

    def gather(self, deadline: float, is_enough: Callable[[str], object]) -> str:
        """Collect whole lines into one text until `is_enough(text)` or `deadline`, and return it.

        This is a fast path for short waits, which does not report a crash. It also returns if the
        output ends or grows long. Pass the text to either `take` or `put_back` afterwards.
        """
        process, poller, text = self.process, self.poller, ""
        poller.check_stop()
        while True:
            poller.pump(deadline)
            while process.has_lines():
                text += f"{process.take_block()}\n"
            if is_enough(text) or len(text) > MAX_GATHERED:
                return text
            if process.stdout_closed or poller.now() >= deadline:
                return text

    def take(self, text: str) -> None:
        """Accept `text` from `gather` as read, and remember it for the diagnostics."""
        self._recent.append((">", text))

    def put_back(self, text: str) -> None:
        """Make `text` from `gather` unread again, so that `lines` yields it."""
        self._unread.extend(text.split("\n"))

    def lines(self, deadline: float) -> Iterator[str]:
        """Yield the process's non-empty lines, stripped, until `deadline` on the poller's clock.

        Raise EngineError if the process exits, closes its output or sends a line that is too long.
        Raise StoppedError if the game is interrupted.
        """
        process, poller, is_last_poll, ended = self.process, self.poller, False, False
        silent = False
        while True:
            while self._unread:
                if line := self._unread.popleft().strip():
                    self._recent.append((">", line))
                    yield line
            if more := process.take_lines():
                self._unread.extend(more)
                silent = False
                continue
            if process.overflowed:
                limit = f"{process.max_line // 1024**2} MB"
                raise EngineError(
                    Termination.PROTOCOL_ERROR, f"sent a line over the limit of {limit}"
                )
            if process.stdout_closed or (is_last_poll and process.exit_code() is not None):
                if not ended:
                    # The last output may still be in the pipe, and may lack a newline.
                    poller.await_exit(process, 0.5)
                    process.end_line()
                    ended = True
                    continue
                if (process.exit_code() or 0) < 0:
                    # The signal that killed the process may be the one that stops the worker.
                    poller.check_stop()
                raise EngineError(Termination.CRASH, process.describe_exit())
            if is_last_poll:
                return
            poller.check_stop()
            # A child of the process can keep the pipe open after the process itself has died.
            # Checking the exit code costs a system call, so that is done only after a poll that has
            # brought no line.
            is_last_poll = poller.now() >= deadline or (silent and process.exit_code() is not None)
            poller.pump(0 if is_last_poll else deadline)
            silent = True

    def diagnostics(self) -> dict[str, object]:
        """Return the exit code or signal, the end of stderr, and the last lines exchanged."""
        code = self.process.exit_code()
        exchanged = (
            (arrow, line.strip()) for arrow, text in self._recent for line in text.split("\n")
        )
        return {
            "exit_code": code if code is not None and code >= 0 else None,
            "signal": -code if code is not None and code < 0 else None,
            "stderr": self.process.stderr_tail(),
            "protocol": [f"{arrow} {shorten(line)}" for arrow, line in exchanged if line][
                -RECENT_LINES:
            ],
        }
