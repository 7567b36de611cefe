"""The poll loop that starts child processes and moves data through all their pipes."""

import errno
import select
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Self

from registry.games.outcomes import Termination
from registry.programs import commandline
from runner.games.errors import EngineError, MissingError, StoppedError

from .child import MAX_LINE, Process
from .transcript import Transcript

if TYPE_CHECKING:
    from runner.job import File

TICK = 0.05
"""The longest that one poll waits, in seconds."""
STALL = 0.25
"""A gap of more seconds than this between two readings of the clock counts as a stall."""
HURRIED_EXIT = 0.15
"""The seconds that a process gets to exit when the game has been interrupted."""
STOP_NOTICE = 0.2
"""The seconds by which the worker's stop signal may lag behind that of its engines."""
_HOST_ERRNOS = (errno.EAGAIN, errno.ENOMEM, errno.EMFILE, errno.ENFILE, errno.ETXTBSY)
"""The errors in starting a program for which the host is to blame, and not the engine."""


class Stop(Enum):
    """Whether the game in play must be interrupted, and how urgently."""

    NO = 0
    SOON = 1
    """The worker is shutting down. An engine that learns is still given time to save."""
    NOW = 2
    """The game is no longer wanted."""


class LongLived:
    """The base class for an object whose `process` serves many games, such as a game's rules."""

    process: Process


class ProcessPoller:
    """The owner of a thread's child processes. Leaving its `with` block kills them all.

    `stop` returns whether the game must be interrupted. `env` is the children's environment, by
    default this process's own without the arena's settings and credentials. `fetch` returns this
    host's copy of a stored file, and is needed for a game that has its own code.
    """

    def __init__(
        self,
        stop: Callable[[], Stop] = lambda: Stop.NO,
        env: Mapping[str, str] | None = None,
        *,
        fetch: "Callable[[File], Path] | None" = None,
    ) -> None:
        self.stop, self.fetch = stop, fetch
        self.residents: dict[str, LongLived] = {}
        """The processes that `kill_all_but` spares between games, by the name of their game."""
        self.env = env or commandline.public_environment()
        self.log = Transcript()
        self.position: Callable[[], str] = str
        """Return the position of the game in play. The watcher's thread calls this function."""
        self._poll = select.poll()
        self._readers: dict[int, Process] = {}
        self._processes: list[Process] = []
        self._last_reading, self._stalled = time.monotonic(), 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for process in list(self._processes):
            self.kill(process)

    def now(self) -> float:
        """Return the seconds on a clock that stops while this process is suspended or has no CPU.

        An engine's answer may be waiting in the pipe during such a stall, and the engine must not
        be charged for that time. All deadlines use this clock.
        """
        real = time.monotonic()
        if real - self._last_reading > STALL:
            self._stalled += real - self._last_reading - TICK
        self._last_reading = real
        return real - self._stalled

    def spawn(self, argv: Sequence[str], workdir: str = "", max_line: int = MAX_LINE) -> Process:
        """Start `argv` in `workdir`, and poll its pipes from now on.

        Raise MissingError if the program or the directory does not exist, OSError if the host is
        short of resources, and EngineError if the program cannot be run for another reason. That
        last failure raises StoppedError instead if the game is interrupted.
        """
        try:
            process = Process(argv, workdir or None, self.env, max_line)
        except (FileNotFoundError, NotADirectoryError) as error:
            if workdir and error.filename == workdir:
                raise MissingError(f"its working directory {workdir} is not on this host") from None
            where = f" from {workdir}" if workdir and not argv[0].startswith("/") else ""
            raise MissingError(f"the program {argv[0]} was not found{where}") from None
        except OSError as error:
            if error.errno in _HOST_ERRNOS:
                raise
            # Ctrl+C also kills a child that has not yet left the terminal's process group.
            self.check_stop()
            problem = f"cannot be run: {argv[0]}: {error.strerror}"
            raise EngineError(Termination.START_FAILURE, problem) from None
        self._processes.append(process)
        for fd in (process.stdout, process.stderr):
            self._readers[fd] = process
            self._poll.register(fd, select.POLLIN)
        return process

    def check_stop(self) -> None:
        """Raise StoppedError if the game must be interrupted."""
        if self.stop() is not Stop.NO:
            raise StoppedError

    def pump(self, until: float) -> None:
        """Write pending input and read available output, for all the processes.

        Wait for output until the time `until`, but for no longer than `TICK`.
        """
        wait = min(max(until - self.now(), 0), TICK)
        for process in self._processes:
            if process.unsent:
                process.write()
                wait = min(wait, 0.001)
        for fd, _ in self._poll.poll(wait * 1000):
            if not self._readers[fd].read(fd):
                self._forget(fd)

    def pause(self, seconds: float) -> None:
        """Wait for `seconds` while serving the pipes. Raise StoppedError if interrupted."""
        until = self.now() + seconds
        while self.now() < until:
            self.check_stop()
            self.pump(until)

    def rule_out_shutdown(self) -> None:
        """Wait briefly after a process has died, and raise StoppedError if the worker is stopping.

        A service manager signals the engines along with the worker, and an engine that dies of that
        signal has not crashed.
        """
        self.pause(STOP_NOTICE)

    def await_exit(self, process: Process, patience: float, *, learns: bool = False) -> None:
        """Wait up to `patience` seconds for `process` to exit by itself.

        The wait is cut short if the game is interrupted. An engine that `learns` keeps its full
        time during a shutdown, so that it can save.
        """
        until = self.now() + patience
        while process.exit_code() is None and self.now() < until:
            if self.stop() is Stop.NOW or (self.stop() is Stop.SOON and not learns):
                until = min(until, self.now() + HURRIED_EXIT)
            self.pump(min(until, self.now() + (0.001 if process.stdout_closed else TICK)))
        self.pump(0)

    def kill(self, process: Process) -> None:
        if process in self._processes:
            self._processes.remove(process)
            self._forget(*(fd for fd, owner in self._readers.items() if owner is process))
            process.kill()

    def kill_all_but(self, kept: Iterable[Process]) -> None:
        """Kill every child process except those in `kept` and those of the `residents`."""
        staying = {*kept, *(resident.process for resident in self.residents.values())}
        for process in set(self._processes) - staying:
            self.kill(process)

    def _forget(self, *fds: int) -> None:
        for fd in fds:
            del self._readers[fd]
            self._poll.unregister(fd)
