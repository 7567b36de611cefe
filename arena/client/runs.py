"""Runs and tests. Each holds what the site last said of it, until `wait` or `refresh`."""

import time
import warnings
from collections.abc import Iterator
from typing import Self

from .connection import Connection, Json
from .errors import ConflictError, RunFailedError
from .values import Game

FIRST_PAUSE, LONGEST_PAUSE = 0.05, 2.0


class Run:
    def __init__(self, connection: Connection, route: str, data: Json) -> None:
        self._connection, self._route, self.data = connection, route, data

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.data['id']}: {self.status}>"

    @property
    def run_id(self) -> int | None:
        """None for a gate that needed no games."""
        run_id: int | None = self.data.get("run_id", self.data["id"])
        return run_id

    @property
    def status(self) -> str:
        return str(self.data["status"])

    def refresh(self) -> Self:
        if self.run_id is not None:
            self.data = self._connection.get(f"{self._route}{self.data['id']}/")
        return self

    def wait(self, timeout: float | None = None) -> Self:
        """Until it has finished. Raises RunFailedError, or TimeoutError while it goes on."""
        started = time.monotonic()
        while self.refresh().status != "finished":
            if self.status in ("failed", "aborted"):
                raise RunFailedError(f"Run {self.run_id} {self.status}. {self.data['message']}")
            waited = time.monotonic() - started
            if timeout is not None and waited >= timeout:
                raise TimeoutError(f"Run {self.run_id} is still {self.status}.")
            time.sleep(min(FIRST_PAUSE + waited / 20, LONGEST_PAUSE))
        if self.data.get("unreachable"):
            warnings.warn(f"The error was not reached. {self.data['message']}", stacklevel=2)
        return self

    def games(self) -> Iterator[Game]:
        """The newest first."""
        if self.run_id is not None:
            yield from map(Game.of, self._connection.each("matches/", run=self.run_id))

    def pause(self) -> Self:
        return self._act("pause")

    def resume(self) -> Self:
        return self._act("resume")

    def stop(self) -> Self:
        """End it now and keep its results."""
        return self._act("stop")

    def abort(self) -> Self:
        """End it now and discard the results that are not rated yet."""
        return self._act("abort")

    def _act(self, action: str, **body: object) -> Self:
        if self.run_id is None:
            raise ConflictError("It needed no games, so it has no run.")
        self._connection.act(f"runs/{self.run_id}/{action}/", **body)
        return self.refresh()


class _Test(Run):
    @property
    def verdict(self) -> str | None:
        verdict: str | None = self.data["verdict"]
        return verdict

    @property
    def elo(self) -> float | None:
        """By how much the new engine is stronger. None without games."""
        elo: float | None = self.data["elo"]
        return elo

    @property
    def ci95(self) -> tuple[float | None, float | None]:
        """Of `elo`. An end that is None is open."""
        low, high = self.data["ci95"] or (None, None)
        return low, high

    def extend(self, games: int) -> Self:
        """Go on with a test that ended without a verdict."""
        return self._act("extend", games=games)

    def _has(self, verdict: str) -> bool:
        if self.status != "finished":
            raise ConflictError(f"Run {self.run_id} is {self.status}. Call wait() for its verdict.")
        return self.verdict == verdict


class Gate(_Test):
    @property
    def promoted(self) -> bool:
        return self._has("promoted")


class Comparison(_Test):
    @property
    def passed(self) -> bool:
        return self._has("passed")
