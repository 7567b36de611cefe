"""The client's objects for runs: plain runs, gates, comparisons, screens, tunings, speed tests."""

import time
import warnings
from collections.abc import Iterator
from typing import Self

from registry.errors import ConflictError

from .connection import Connection, Json
from .errors import RunFailedError
from .values import Game, Patch

FIRST_PAUSE, LONGEST_PAUSE = 0.05, 2.0
"""The least and the most seconds between two polls. The pause grows with the time waited."""
_KINDS = {
    "gates/": "gate",
    "comparisons/": "compare",
    "screens/": "screen",
    "tunings/": "tune",
    "speed-tests/": "speed",
}
_COUNTS = ("games", "max_games", "wins", "draws", "losses", "repeats", "stage", "priority")
_KEYS_WITHOUT_VALUE = (
    *("id", "run_id", "batch_id", "rating_run_id", "champion", "elo_before", "elo_after"),
    *("win_rate", "elo", "ci95", "nelo", "nelo_ci95", "los", "games_needed"),
    *("threshold", "sprt", "llr", "lower", "upper", "odds"),
    *("candidate_title", "champion_title", "subject", "diff_url", "machines"),
)


class Run:
    """An order to play games, which you can wait for, pause, resume, stop or abort.

    `data` is the API's latest JSON for the run, and the properties read from it. It changes only
    when a method such as `refresh` or `wait` asks the site again.
    """

    def __init__(self, connection: Connection, route: str, data: Json) -> None:
        self._connection, self._route, self.data = connection, route, data

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.data['id']}: {self.status}>"

    @property
    def run_id(self) -> int | None:
        """The run's number, or None for a gate that needed no games."""
        run_id: int | None = self.data.get("run_id", self.data["id"])
        return run_id

    @property
    def kind(self) -> str:
        """The kind of run, such as `waves`, `rate` or `gate`. `Pool.runs` can filter by it."""
        return str(self.data.get("kind") or _KINDS[self._route])

    @property
    def status(self) -> str:
        """One of `active`, `paused`, `interrupted`, `failed`, `finished` and `aborted`.

        `failed` means that the run could not continue, not that an engine lost a test.
        """
        return str(self.data["status"])

    @property
    def notes(self) -> list[str]:
        """The site's remarks about this run, such as whether a bench is checked."""
        return list(self.data.get("notes", ()))

    def refresh(self) -> Self:
        """Fetch the run's present state into `data`, and return the run."""
        if self.run_id is not None:
            self.data = self._connection.get(f"{self._route}{self.data['id']}/")
        return self

    def wait(self, timeout: float | None = None) -> Self:
        """Block until the run has finished, and return it.

        A paused or interrupted run keeps this waiting. Raise RunFailedError if the run fails or is
        aborted. Raise TimeoutError after `timeout` seconds, which does not stop the run. Warn if
        the outcome is doubtful, as when a test is inconclusive or had forfeits.
        """
        started = time.monotonic()
        while self.refresh().status != "finished":
            self._raise_if_failed()
            waited = time.monotonic() - started
            if timeout is not None and waited >= timeout:
                raise TimeoutError(f"Run {self.run_id} is still {self.status}.")
            time.sleep(min(FIRST_PAUSE + waited / 20, LONGEST_PAUSE))
        if warning := self._warning():
            warnings.warn(warning, stacklevel=2)
        return self

    def _raise_if_failed(self) -> None:
        if self.status in ("failed", "aborted"):
            what = "could not go on" if self.status == "failed" else "was aborted"
            raise RunFailedError(f"Run {self.run_id} {what}. {self.data['message']}")

    def _warning(self) -> str:
        """Return the warning to issue once the run has finished, or an empty string for none.

        Subclasses override this to point out a doubtful outcome that a script might not check for.
        """
        if self.data.get("unreachable"):
            return f"The error was not reached. {self.data['message']}"
        return ""

    def games(self) -> Iterator[Game]:
        """Yield the run's games, newest first."""
        if self.run_id is not None:
            yield from map(Game.of, self._connection.each("matches/", run=self.run_id))

    def pause(self, *, reason: str | None = None) -> Self:
        """Let the running games finish and start no more until `resume`. Return the run."""
        return self._act("pause", reason=reason)

    def resume(self, *, recover_running: bool | None = None) -> Self:
        """Continue a paused, interrupted or failed run, and return it.

        `recover_running` reschedules its running games at once, for when their workers are dead.
        Raise ConflictError if the run cannot continue.
        """
        return self._act("resume", recover_running=recover_running)

    def stop(self, *, reason: str | None = None) -> Self:
        """End the run now, keeping its results and dropping unfinished games. Return the run."""
        return self._act("stop", reason=reason)

    def abort(self, *, reason: str | None = None) -> Self:
        """End the run for good, and return it.

        This discards the results of its open batches or of its current stage. Aborting an import
        deletes the imported games.
        """
        return self._act("abort", reason=reason)

    def _act(self, action: str, **body: object) -> Self:
        """POST `action` to the run's route, and return the refreshed run.

        Raise ConflictError for a gate that needed no games, because the site has no run for it.
        """
        if self.run_id is None:
            raise ConflictError("It needed no games, so it has no run.")
        self._connection.act(f"runs/{self.run_id}/{action}/", **body)
        return self.refresh()


class _RunWithVerdict(Run):
    @property
    def verdict(self) -> str | None:
        """The run's verdict, or None while it has none.

        A gate is `promoted`, `rejected` or `inconclusive`. Any other run is `passed`, `failed` or
        `inconclusive`.
        """
        verdict: str | None = self.data["verdict"]
        return verdict

    def extend(self, games: int) -> Self:
        """Allow `games` more games, and return the run.

        This continues a tuning, or a test or screen that ended without a verdict. A test of fixed
        length may get more than `games`. Raise ConflictError if the run cannot be extended.
        """
        return self._act("extend", games=games)

    def _has_verdict(self, verdict: str) -> bool:
        """Return whether the run ended with `verdict`. Raise ConflictError if it is unfinished."""
        if self.status != "finished":
            raise ConflictError(f"Run {self.run_id} is {self.status}. Call wait() for its verdict.")
        return self.verdict == verdict


class _Test(_RunWithVerdict):
    """A test of a new engine against a base engine: a gate or a comparison."""

    @property
    def candidate(self) -> str:
        """The ID of the new engine, which is the one being tested."""
        return str(self.data["candidate"])

    @property
    def elo(self) -> float | None:
        """The new engine's estimated Elo gain over its opponent, or None without games."""
        elo: float | None = self.data["elo"]
        return elo

    @property
    def ci95(self) -> tuple[float | None, float | None]:
        """The 95% confidence interval of `elo`, as (low, high). An unbounded end is None."""
        low, high = self.data["ci95"] or (None, None)
        return low, high

    @property
    def reason(self) -> str:
        """The explanation of the verdict. It is empty until there is a verdict."""
        return str(self.data["reason"])

    @property
    def forfeits(self) -> tuple[int, int]:
        """The games that the new engine and its opponent forfeited, in that order.

        The counts cover all stages. A forfeit is a loss by a crash, a timeout or an illegal move.
        """
        return self.data["forfeits"]["candidate"], self.data["forfeits"]["champion"]

    def _warning(self) -> str:
        if any(self.forfeits) or self.verdict == "inconclusive":
            return f"Run {self.run_id} is {self.verdict or 'finished'}. {self.reason}"
        return ""


class Gate(_Test):
    """A test of a candidate against the champion, whose title it can win. See `Pool.gate`."""

    @classmethod
    def unplayed(cls, connection: Connection, engine_id: str) -> Self:
        """Return a finished, promoted gate for an engine that needed no games for the title.

        The site has no such run, so `run_id` is None. `data` has all the keys of a real gate.
        """
        data: Json = dict.fromkeys(_KEYS_WITHOUT_VALUE) | dict.fromkeys(_COUNTS, 0)
        data |= {"candidate": engine_id, "status": "finished", "verdict": "promoted"}
        data |= {"crowned": True, "reason": f"{engine_id} needed no games for the title."}
        data |= {"forfeits": {"candidate": 0, "champion": 0}, "pentanomial": [0] * 5}
        data |= {"message": "", "note": "", "allow_forfeits": False}
        data |= {name: [] for name in ("stages", "notes", "new_options", "base_options")}
        return cls(connection, "gates/", data)

    @property
    def passed(self) -> bool:
        """Whether the candidate beat its opponent, even if that opponent was not the champion.

        Raises ConflictError until the gate has finished.
        """
        return self._has_verdict("promoted")

    @property
    def promoted(self) -> bool:
        """Whether this gate made the candidate the champion. It may have lost the title since.

        Raises ConflictError until the gate has finished.
        """
        return self.passed and bool(self.data["crowned"])

    @property
    def rating_run(self) -> Run | None:
        """The run that rates a passed candidate with fresh games, or None if there is none."""
        if (run_id := self.data["rating_run_id"]) is None:
            return None
        return Run(self._connection, "rating-runs/", {"id": run_id}).refresh()


class Comparison(_Test):
    """A test of a new engine against a base, which changes no title or Elo. See `Pool.compare`."""

    @property
    def passed(self) -> bool:
        """Whether the new engine passed. Raises ConflictError until the test has finished."""
        return self._has_verdict("passed")


class Screen(_RunWithVerdict):
    """A run that tests many patches with the same games. See `Pool.screen`."""

    @property
    def passed(self) -> bool:
        """Whether some patches passed, and a test of their merge confirmed them.

        Raises ConflictError until the screen has finished.
        """
        return self._has_verdict("passed")

    @property
    def patches(self) -> list[Patch]:
        """Each patch's verdict and figures so far."""
        return [Patch.of(patch) for patch in self.data["patches"]]

    @property
    def engine(self) -> str | None:
        """The ID of the engine that merges the passed patches, or None until there is one."""
        engine: str | None = self.data["engine"]
        return engine

    def _warning(self) -> str:
        doubtful = [patch for patch in self.patches if patch.verdict in ("skipped", "inconclusive")]
        messages = [f"{patch.name} is {patch.verdict}. {patch.reason}" for patch in doubtful]
        if self.verdict == "inconclusive":
            messages.append(f"Run {self.run_id} is inconclusive. {self.data['reason']}")
        return " ".join(messages)


class Tuning(_RunWithVerdict):
    """A run that searches for better values of an engine's options. See `Pool.tune`.

    `data["parameters"]` has each value's confidence interval and estimated gain.
    """

    @property
    def values(self) -> dict[str, float]:
        """The present tuned value of each parameter, by the parameter's name."""
        return {row["name"]: row["value"] for row in self.data["parameters"]}

    @property
    def engine(self) -> str | None:
        """The ID of the engine with the tuned values, or None until it is registered."""
        engine: str | None = self.data["registered"]
        return engine

    @property
    def passed(self) -> bool:
        """Whether the tuned values passed the test that `then` asked for.

        Raises ConflictError until the tuning has finished.
        """
        return self._has_verdict("passed")

    def _warning(self) -> str:
        narrowed = [row["name"] for row in self.data["parameters"] if row["narrowed"]]
        messages = [f"Values of {', '.join(narrowed)} made the engine fail."] if narrowed else []
        if self.verdict == "inconclusive":
            messages.append(f"Run {self.run_id} is inconclusive. {self.data['reason']}")
        return " ".join(messages)


class SpeedTest(Run):
    """A run that compares the bench speeds of two engines. See `Pool.speed`."""

    @property
    def speedup(self) -> float | None:
        """How much faster the new engine is: 0.02 means 2%. None until there are enough rounds."""
        speedup: float | None = self.data["speedup"]
        return speedup

    @property
    def ci95(self) -> tuple[float | None, float | None]:
        """The 95% confidence interval of `speedup`, as (low, high). An unknown end is None."""
        low, high = self.data["ci95"] or (None, None)
        return low, high

    @property
    def verdict(self) -> str | None:
        """`faster`, `slower` or `no difference found`. None until the test has finished."""
        verdict: str | None = self.data["verdict"]
        return verdict

    def _warning(self) -> str:
        messages = [super()._warning()]
        if self.data["same_nodes"] is False:
            messages.append(
                "The benches count different nodes, so speed is not all that has changed."
            )
        return " ".join(filter(None, messages))
