"""A conversation in lines with one process."""

from collections import deque
from collections.abc import Iterator

from registry.games.outcomes import Termination
from runner.games.errors import EngineError

from .child import Process
from .poller import ProcessPoller
from .transcript import shorten

RECENT_LINES = 20


class Channel:
    def __init__(self, poller: ProcessPoller, process: Process, label: str) -> None:
        self.poller, self.process, self.label = poller, process, label
        self._unread: deque[str] = deque()
        self._recent: deque[tuple[str, str]] = deque(maxlen=RECENT_LINES)

    def send(self, *lines: str) -> None:
        for line in lines:
            self._recent.append(("<", line))
            self.poller.log.add(f"{self.label} <", shorten(line, 160))
        self.process.write("".join(f"{line}\n" for line in lines).encode())

    def switch_to(self, process: Process) -> None:
        """Go on with a process that takes the place of the last."""
        self.process = process
        self._unread.clear()

    def note(self, line: str) -> None:
        """Put a line that was received into the log."""
        self.poller.log.add(f"{self.label} >", line)

    def discard(self) -> list[str]:
        """Drop what was said out of turn. Returns its last lines."""
        dropped: list[str] = list(self._unread)
        self._unread.clear()
        while more := self.process.take_lines():
            dropped = dropped[-RECENT_LINES:] + more
        return [line for line in map(_cleaned, dropped[-RECENT_LINES:]) if line]

    def lines(self, deadline: float) -> Iterator[str]:
        """Lines until the deadline. Raises EngineError if the process breaks down first."""
        process, poller, last_look, ended = self.process, self.poller, False, False
        silent = False
        while True:
            while self._unread:
                if line := _cleaned(self._unread.popleft()):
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
        return {
            "exit_code": code if code is not None and code >= 0 else None,
            "signal": -code if code is not None and code < 0 else None,
            "stderr": self.process.stderr_tail(),
            "protocol": [f"{way} {shorten(line)}" for way, line in self._recent],
        }


def _cleaned(line: str) -> str:
    """Treat NUL as a space, because some C programs write out the end of their strings."""
    return line.replace("\0", " ").strip()
