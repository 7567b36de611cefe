"""The worker's side of a speed test: run two engines' benches in turn on an otherwise idle host."""

import logging
import random
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from itertools import count

from registry.errors import ArenaError, ConflictError
from registry.games.outcomes import SIDES
from registry.programs import bench, commandline
from runner.games.errors import MissingError, StoppedError
from runner.games.process.poller import ProcessPoller, Stop
from runner.job import File, Seat
from runner.messages import Bench, Declined, Failed, SpeedJob, SpeedRound
from runner.sources import JobSource, SourceDownError

from . import builds, files, pruning, speed
from .machine import Machine

RENEW_SECONDS = 2
log = logging.getLogger(__name__)


class SpeedTester:
    """The runner of one leased speed test."""

    def __init__(
        self, job: SpeedJob, source: JobSource, machine: Machine, stopping: Callable[[], bool]
    ) -> None:
        self.job, self.source, self.machine, self.stopping = job, source, machine, stopping
        self._over = threading.Event()

    def run(self) -> None:
        """Measure and report rounds until the source wants no more, then release the lease."""
        threading.Thread(target=self._renew, daemon=True).start()
        problem: Failed | Declined | None = None
        try:
            seats = [self._installed(index) for index in (0, 1)]
            paths = [
                path for seat in seats for path in (seat.workdir, *(f.path for f in seat.files))
            ]
            with ProcessPoller(self._stop) as poller, pruning.using(self.machine.home, paths):
                self.machine.take_host(poller)
                self._measure(seats, poller)
        except StoppedError:
            pass
        except SourceDownError:
            raise
        except MissingError as error:
            problem = Declined(str(error), error.side, error.build_log)
        except ArenaError as error:
            problem = Failed(str(error))
        except Exception as error:
            log.exception("Run %s failed in the worker.", self.job.run)
            problem = Failed(f"Worker {self.source.worker} failed: {error!r}")
        finally:
            self._over.set()
            self.machine.give_back()
            self.source.release_speed_test(self.job, problem)

    def _stop(self) -> Stop:
        return Stop.NOW if self._over.is_set() or self.stopping() else Stop.NO

    def _renew(self) -> None:
        """Renew the lease during builds and long benches, and notice a stopped or aborted run."""
        while not self._over.wait(RENEW_SECONDS):
            with suppress(SourceDownError):
                if not self.source.report_speed(self.job, None):
                    self._over.set()
        self.source.close()

    def _installed(self, index: int) -> Seat:
        """Return the seat of the new engine (0) or the base (1), with its bench as its command."""
        source, machine = self.source, self.machine
        with files.lacking_for(SIDES[index]):
            seat = files.pinned(self.job.seats[index], source)
            files.require_unchanged(seat)
            seat = _as_bench(seat, self.job.commands[index])
            try:
                seat = builds.built_seat(
                    seat, machine.home, source.fetch, source.tell, self._stop, machine.host_slots
                )
            except builds.BuildError as error:
                raise error.as_missing() from None
            seat = files.installed(seat, machine.home, source.fetch)
            speed.require_program(seat)
        return seat

    def _measure(self, seats: list[Seat], poller: ProcessPoller) -> None:
        """Run and report rounds of both benches, each in random order, until no more are wanted.

        Raise ConflictError if a bench fails or is too short.
        """
        # The first bench of each engine fills the caches and wakes the processor, so it is dropped.
        for seat in seats:
            if (seconds := self._bench(seat, poller).seconds) < self.job.shortest:
                raise ConflictError(
                    f"{self._bench_name(seat)} took {1000 * seconds:.0f} ms, which is too short. "
                    f"The error that was asked for needs at least {1000 * self.job.shortest:.0f} "
                    "ms. Give a longer bench."
                )
        for number in count():
            # The host is taken again, because a command suspended with Ctrl+Z may have resumed.
            self.machine.take_host(poller)
            benches = {i: self._bench(seats[i], poller) for i in random.sample((0, 1), 2)}
            if not self.source.report_speed(self.job, SpeedRound(number, benches[0], benches[1])):
                return

    def _bench(self, seat: Seat, poller: ProcessPoller) -> Bench:
        """Run the bench `seat` once and return its figures.

        Raise ConflictError if it gives none.
        """
        began = time.monotonic()
        output, failure = speed.run_bench(seat, poller)
        seconds = time.monotonic() - began
        nps, nodes = bench.speed(output), bench.printed(output)
        if failure or not nps:
            poller.rule_out_shutdown()
            last_line = f" Its last line was: {output[-1][:200]}" if output else ""
            failure = failure or "printed no speed, such as `Nodes/second: 1234`"
            raise ConflictError(f"{self._bench_name(seat)} {failure}.{last_line}")
        # The engine's own figures leave out the time that it takes to start.
        return Bench(nps, nodes, nodes / nps if nodes else seconds)

    def _bench_name(self, seat: Seat) -> str:
        return f"The bench of {seat.engine} on {self.source.worker}"


def _as_bench(seat: Seat, command: str) -> Seat:
    """Return `seat` with `command` as its command, and with the build's files that it names."""
    of_build = seat.recipe.files if seat.recipe else {}
    lacking = set(commandline.artifact_names(command)) - {file.name for file in seat.files}
    more = (File(name, sha256) for name, sha256 in of_build.items() if name in lacking)
    return replace(seat, command=command, files=(*seat.files, *more))
