"""One child process, with bounded buffers and a guard process that kills all its descendants."""

import os
import signal
import subprocess
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

MAX_LINE = 1024**2
READ_SIZE = 65536
STDERR_KEPT = 8192
MARK = "ENGINE_GUARD"
"""The environment variable by whose random value the guard recognizes a child's descendants."""
# The guard is a shell script that leads the child's process group. It kills that group when its own
# stdin closes, which happens however the worker dies. Some descendants leave the group, as
# `timeout` and `setsid` do. The guard finds them in the group that has the child's ID, or, on
# Linux, by the mark in their environment.
_GUARD = """
trap "" INT TERM HUP TTIN TTOU
read child
read _
for file in $(grep -Fls "$0" /proc/[0-9]*/environ); do
    file=${file#/proc/}
    kill -9 "${file%/*}"
done
kill -9 ${child:+-$child}
kill -9 0
"""


def describe_exit(code: int | None) -> str:
    """Return a clause such as "exited with code 1" for a process whose output has ended.

    `code` is negative for a signal, and None if the process still runs.
    """
    if code is None:
        return "closed its output"
    if code >= 0:
        return f"exited with code {code}"
    return f"was killed by signal {-code} ({signal.strsignal(-code)})"


class Process:
    """A child process and its pipes. Creating one raises OSError if the program cannot start.

    After the start, only `kill` blocks. A line of more than `max_line` bytes sets `overflowed`.
    """

    def __init__(
        self, argv: Sequence[str], workdir: str | None, env: Mapping[str, str], max_line: int
    ) -> None:
        mark = os.urandom(12).hex()
        self._guard = subprocess.Popen(
            ["/bin/sh", "-c", _GUARD, mark],
            stdin=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            bufsize=0,
            env={"PATH": os.defpath},
            process_group=0,
        )
        assert self._guard.stdin
        self._lifeline = self._guard.stdin
        try:
            self._child = subprocess.Popen(
                argv,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                bufsize=0,
                cwd=workdir,
                env={**env, MARK: mark},
                process_group=self._guard.pid,
            )
        except BaseException:
            self._lifeline.close()
            self._guard.wait()
            raise
        self._lifeline.write(b"%d\n" % self._child.pid)
        assert self._child.stdin and self._child.stdout and self._child.stderr  # noqa: PT018
        self._pipes = (self._child.stdin, self._child.stdout, self._child.stderr)
        self.stdin, self.stdout, self.stderr = (pipe.fileno() for pipe in self._pipes)
        os.set_blocking(self.stdin, False)
        self.max_line = max_line
        self.wraps_lines = False
        """Whether a long line is split into several lines instead of setting `overflowed`."""
        self.unsent = b""
        self.stdout_closed = self.overflowed = False
        self._blocks: deque[bytes] = deque()
        self._buffered = 0
        self._partial = bytearray()
        self._errors = b""

    def write(self, data: bytes = b"") -> None:
        """Write as much to stdin as the pipe takes now, and keep the rest in `unsent`.

        If the process has closed its stdin or died, the data is dropped without an error.
        """
        self.unsent += data
        try:
            self.unsent = self.unsent[os.write(self.stdin, self.unsent) :]
        except BlockingIOError:
            pass
        except BrokenPipeError:
            self.unsent = b""

    def close_stdin(self) -> None:
        self.unsent = b""
        self._pipes[0].close()

    def read(self, fd: int) -> bool:
        """Read once from the pipe `fd`, which must be ready. Return False at its end of file."""
        data = os.read(fd, READ_SIZE)
        if fd == self.stderr:
            self._errors = (self._errors + data)[-STDERR_KEPT:]
        elif data:
            self._keep(data)
        else:
            self.stdout_closed = True
            self.end_line()
        return bool(data)

    def end_line(self) -> None:
        """Treat a last line that lacks its newline as complete."""
        self._keep(b"\n" if self._partial else b"")

    def _keep(self, data: bytes) -> None:
        """Buffer `data` from stdout: complete lines in `_blocks`, and the rest in `_partial`."""
        # A CR ends a line too. CRLF thus gives an extra empty line, which readers skip.
        data = data.replace(b"\r", b"\n")
        if self.wraps_lines and len(self._partial) > READ_SIZE:
            data = b"\n" + data
        whole, newline, rest = data.rpartition(b"\n")
        if len(self._partial) + (data.find(b"\n") if newline else len(data)) > self.max_line:
            self.overflowed = True
            self._partial.clear()
        if newline and not self.overflowed:
            self._blocks.append(bytes(self._partial) + whole)
            self._buffered += len(self._blocks[-1]) + 1
            self._partial.clear()
        self._partial += rest
        # Only output that nobody is reading grows this far, and its oldest part matters least.
        while len(self._blocks) > 1 and self._buffered > self.max_line:
            self._buffered -= len(self._blocks.popleft()) + 1

    def has_lines(self) -> bool:
        return bool(self._blocks)

    def take_lines(self) -> list[str]:
        """Remove and return the oldest block of complete lines, or [] if there is none."""
        return self.take_block().split("\n") if self._blocks else []

    def take_block(self) -> str:
        """Remove and return the oldest block of lines as one text. `has_lines` must be true."""
        block = self._blocks.popleft()
        self._buffered -= len(block) + 1
        # NUL becomes a space, because some C programs print the terminator of their strings.
        return block.decode(errors="replace").replace("\0", " ")

    def stderr_tail(self) -> list[str]:
        text = self._errors.decode(errors="replace").replace("\0", "\ufffd")
        return [line[-500:] for line in text.splitlines() if line.strip()][-20:]

    def exit_code(self) -> int | None:
        """Return the exit code, which is negative for a signal, or None if the process runs."""
        return self._child.poll()

    def describe_exit(self) -> str:
        return describe_exit(self.exit_code())

    def send_signal(self, number: int) -> None:
        self._child.send_signal(number)

    def family(self) -> list[int]:
        """Return the IDs of the process and, where /proc exists, of the others in its group."""
        groups, found = (self._guard.pid, self._child.pid), {self._child.pid}
        with suppress(OSError):
            for name in filter(str.isdecimal, os.listdir("/proc")):  # noqa: PTH208
                with suppress(OSError):
                    if os.getpgid(int(name)) in groups:
                        found.add(int(name))
        return sorted(found - {self._guard.pid})

    def own_memory(self) -> int | None:
        """Return the process's resident bytes without shared pages, or None if /proc lacks them."""
        try:
            resident, shared = Path(f"/proc/{self._child.pid}/statm").read_text().split()[1:3]
        except OSError:
            return None
        return (int(resident) - int(shared)) * os.sysconf("SC_PAGE_SIZE")

    def kill(self) -> None:
        """Kill the process and all that it has started, and wait for its exit."""
        self._child.kill()
        self._lifeline.close()
        self._guard.send_signal(signal.SIGCONT)
        self._guard.wait()
        self._child.wait()
        for pipe in self._pipes:
            pipe.close()
