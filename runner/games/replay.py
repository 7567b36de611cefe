"""Feeds a stored input to a program, and waits for its answers as the referee did.

A plain pipe does not wait. A UCI engine would read the next `position`, or the end of its input,
in the middle of a search, and so would not search as it did in the game.
"""

import queue
import re
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import IO

from registry.errors import InvalidError
from runner.games.process.child import MAX_LINE, describe_exit
from runner.games.process.transcript import shorten

_XBOARD_MOVE = r"move\s | \d+\.? \s* \.\.\. \s"  # move e2e4, or 1. ... e7e5
_XBOARD_ENDING = r"(computer\s)? resign | 1-0 | 0-1 | 1/2-1/2"
_ANY_COMMAND = "*"
_ANSWERS = {
    "uci": {"uci": "uciok", "isready": "readyok", "go": "bestmove"},
    "5duci": {"5duci": "5duciok", "go": "(no)?bestmove"},
    "xboard": {"ping": "pong", "go": _XBOARD_MOVE},
    # GTP input begins with the command number 1, and a Python agent's input with `load`.
    "1": {_ANY_COMMAND: "[=?]"},
    "load": {_ANY_COMMAND: "done"},
}
"""The commands that need an answer, each with a pattern for the start of that answer.

The outer key is the first word of the stored input, which identifies the protocol.
"""
_STOPS = ("stop", "?")
"""The commands that end a search, in UCI and in xboard."""
BACKTRACE_SECONDS = 10
"""How long a debugger may take to print a backtrace after it is interrupted."""


class _Program:
    """The program under replay. It shares this process's stderr and terminal, for a debugger."""

    def __init__(self, argv: Sequence[str], show: Callable[[str], None]) -> None:
        try:
            self.process = subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        except OSError as error:
            raise InvalidError(f"{argv[0]} cannot be run: {error.strerror}.") from None
        self._lines: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._reader = threading.Thread(
            target=self._read, args=(self.process.stdout, show), daemon=True
        )
        self._reader.start()

    def _read(self, output: IO[bytes], show: Callable[[str], None]) -> None:
        with output, suppress(BrokenPipeError):
            while data := output.readline(MAX_LINE):
                show(line := data.decode(errors="replace").rstrip())
                self._lines.put(line.lstrip())
        self._lines.put(None)

    def send(self, line: str) -> None:
        """Write `line` to the program's stdin. Raise EOFError if the program has ended."""
        assert self.process.stdin
        try:
            self.process.stdin.write(f"{line}\n".encode())
            self.process.stdin.flush()
        except BrokenPipeError:
            raise EOFError from None

    def wait_for(self, answer: str, seconds: float) -> bool:
        """Return whether a line that begins with the pattern `answer` arrives within `seconds`.

        Raise EOFError if the program's output ends first.
        """
        deadline, pattern = time.monotonic() + seconds, re.compile(answer, re.VERBOSE)
        with suppress(queue.Empty):
            while (left := deadline - time.monotonic()) > 0:
                if (line := self._lines.get(timeout=left)) is None:
                    raise EOFError
                if pattern.match(line):
                    return True
        return False

    def ends_within(self, seconds: float) -> bool:
        """Close the program's stdin, and return whether the program exits within `seconds`."""
        assert self.process.stdin
        with suppress(BrokenPipeError):
            self.process.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(seconds)
        return self.process.returncode is not None

    def close(self) -> None:
        """End the program. It gets SIGINT first, so that a debugger shows where it is stuck."""
        try:
            self.process.send_signal(signal.SIGINT)
            # Stdin stays open for now, or the engine might exit before the debugger stops it.
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(BACKTRACE_SECONDS)
            self.ends_within(0)
        finally:
            self.process.kill()
            self.process.wait()
        self._reader.join(BACKTRACE_SECONDS)


def replay(
    lines: Sequence[str], argv: Sequence[str], patience: float, show: Callable[[str], None]
) -> str | None:
    """Run `argv` with `lines` as its input, and pass each line of its output to `show`.

    Each answer may take `patience` seconds. Return None if the program answers everything and exits
    cleanly. Otherwise return a clause that completes the sentence "The program ...". Raise
    InvalidError if it cannot be started.
    """
    program = _Program(argv, show)
    answers, awaited, where = _ANSWERS.get(lines[0].partition(" ")[0], {}), None, ""
    try:
        for number, (line, following) in enumerate(zip(lines, [*lines[1:], ""], strict=True), 1):
            where = f"line {number:,} of {len(lines):,}, `{shorten(line, 100)}`"
            program.send(line)
            awaited = answers.get(line.partition(" ")[0], answers.get(_ANY_COMMAND, awaited))
            if awaited == _XBOARD_MOVE and following.startswith(("result", "ping")):
                # On the last move of a game, a resignation or a result also counts as the answer.
                # At other moves, such a line may be left over from the previous game.
                awaited = f"{_XBOARD_MOVE} | {_XBOARD_ENDING}"
            if awaited and program.wait_for(awaited, patience):
                awaited = None
            elif awaited and following not in _STOPS:
                return f"gave no answer in {patience:g} s to {where}"
        with suppress(EOFError):
            program.send("quit")
        if not program.ends_within(patience):
            return f"still ran {patience:g} s after the end of the input"
        code = program.process.returncode
        return f"{describe_exit(code)} at the end of the input" if code else None
    except EOFError:
        program.ends_within(patience)
        # A debugger's own exit code is 0, whatever has become of the engine.
        code = program.process.returncode
        return f"{'ended' if code == 0 else describe_exit(code)} at {where}"
    finally:
        program.close()
