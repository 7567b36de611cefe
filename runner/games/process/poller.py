"""One loop that keeps every child's pipes moving."""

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
STALL = 0.25
HURRIED_EXIT = 0.15
STOP_NOTICE = 0.2
_OUR_FAULT = (errno.EAGAIN, errno.ENOMEM, errno.EMFILE, errno.ENFILE, errno.ETXTBSY)


class Stop(Enum):
    NO = 0
    SOON = 1
    """The worker is ending. An engine that learns may still save."""
    NOW = 2
    """The game is no longer wanted."""


class LongLived:
    """Has a process that serves one game after another, for as long as the poller lasts."""

    process: Process


class ProcessPoller:
    """Closing it kills whatever still runs. Without an `env`, children inherit everything but
    the arena's own settings and credentials. `fetch` gives this host's copy of a stored file,
    which the processes of a game with its own code need."""

    def __init__(
        self,
        stop: Callable[[], Stop] = lambda: Stop.NO,
        env: Mapping[str, str] | None = None,
        *,
        fetch: "Callable[[File], Path] | None" = None,
    ) -> None:
        self.stop, self.fetch = stop, fetch
        self.residents: dict[str, LongLived] = {}
        self.env = env or commandline.public_environment()
        self.log = Transcript()
        self.position: Callable[[], str] = str
        """Tells another thread where the game in play stands."""
        self._poll = select.poll()
        self._readers: dict[int, Process] = {}
        self._processes: list[Process] = []
        self._looked, self._stalled = time.monotonic(), 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for process in list(self._processes):
            self.kill(process)

    def now(self) -> float:
        """A clock that stands still while this process is suspended or starved.

        An answer may lie in the pipe all that time, and the engine must not pay for it.
        """
        real = time.monotonic()
        if real - self._looked > STALL:
            self._stalled += real - self._looked - TICK
        self._looked = real
        return real - self._stalled

    def spawn(self, argv: Sequence[str], workdir: str = "", max_line: int = MAX_LINE) -> Process:
        try:
            process = Process(argv, workdir or None, self.env, max_line)
        except (FileNotFoundError, NotADirectoryError) as error:
            if workdir and error.filename == workdir:
                raise MissingError(f"its working directory {workdir} is not on this host") from None
            where = f" from {workdir}" if workdir and not argv[0].startswith("/") else ""
            raise MissingError(f"the program {argv[0]} was not found{where}") from None
        except OSError as error:
            if error.errno in _OUR_FAULT:
                raise
            problem = f"cannot be run: {argv[0]}: {error.strerror}"
            raise EngineError(Termination.START_FAILURE, problem) from None
        self._processes.append(process)
        for fd in (process.stdout, process.stderr):
            self._readers[fd] = process
            self._poll.register(fd, select.POLLIN)
        return process

    def check_stop(self) -> None:
        if self.stop() is not Stop.NO:
            raise StoppedError

    def pump(self, until: float) -> None:
        """Wait for output, one tick at most, and move what is ready in either direction."""
        wait = min(max(until - self.now(), 0), TICK)
        for process in self._processes:
            if process.unsent:
                process.write()
                wait = min(wait, 0.001)
        for fd, _ in self._poll.poll(wait * 1000):
            if not self._readers[fd].read(fd):
                self._forget(fd)

    def pause(self, seconds: float) -> None:
        until = self.now() + seconds
        while self.now() < until:
            self.check_stop()
            self.pump(until)

    def rule_out_shutdown(self) -> None:
        """A service manager signals the engines along with the worker, and such a death is no
        crash. Raises StoppedError if the worker's own signal follows."""
        self.pause(STOP_NOTICE)

    def await_exit(self, process: Process, patience: float, *, learns: bool = False) -> None:
        """Wait for a process to end by itself; only briefly once the game is called off."""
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
        staying = {*kept, *(resident.process for resident in self.residents.values())}
        for process in set(self._processes) - staying:
            self.kill(process)

    def _forget(self, *fds: int) -> None:
        for fd in fds:
            del self._readers[fd]
            self._poll.unregister(fd)
