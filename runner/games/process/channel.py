"""A conversation in lines with one process."""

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
MAX_GATHERED = 16384


class Channel:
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
        """Go on with a process that takes the place of the last."""
        self.process, self.input = process, InputLog()
        self._unread.clear()

    def note(self, line: str) -> None:
        """Put a line that was received into the log."""
        self.poller.log.add(f"{self.label} >", line)

    def discard(self) -> list[str]:
        """Drop what was said out of turn. Returns its last lines."""
        if not self._unread and not self.process.has_lines():
            return []
        dropped: list[str] = list(self._unread)
        self._unread.clear()
        while more := self.process.take_lines():
            dropped = dropped[-RECENT_LINES:] + more
        return [line for line in map(str.strip, dropped[-RECENT_LINES:]) if line]

    def gather(self, deadline: float, is_enough: Callable[[str], object]) -> str:
        """Return the whole lines that come before the deadline, or until they are enough.

        It is for a short wait, and sees no breakdown. Pass the text to `take` or to `put_back`.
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
        self._recent.append((">", text))

    def put_back(self, text: str) -> None:
        self._unread.extend(text.split("\n"))

    def lines(self, deadline: float) -> Iterator[str]:
        """Lines until the deadline. Raises EngineError if the process breaks down first."""
        process, poller, last_look, ended = self.process, self.poller, False, False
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
            if process.stdout_closed or (last_look and process.exit_code() is not None):
                if not ended:
                    # Its last words may still be in the pipe, and may lack a newline.
                    poller.await_exit(process, 0.5)
                    process.end_line()
                    ended = True
                    continue
                raise EngineError(Termination.CRASH, process.describe_exit())
            if last_look:
                return
            poller.check_stop()
            # A child of the process can keep the pipe open after the process itself has died.
            # Asking costs a system call, so that waits until a look has brought no line.
            last_look = poller.now() >= deadline or (silent and process.exit_code() is not None)
            poller.pump(0 if last_look else deadline)
            silent = True

    def diagnostics(self) -> dict[str, object]:
        code = self.process.exit_code()
        said = ((way, line.strip()) for way, text in self._recent for line in text.split("\n"))
        return {
            "exit_code": code if code is not None and code >= 0 else None,
            "signal": -code if code is not None and code < 0 else None,
            "stderr": self.process.stderr_tail(),
            "protocol": [f"{way} {shorten(line)}" for way, line in said if line][-RECENT_LINES:],
        }
