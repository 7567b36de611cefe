"""Runs and tests. Each holds what the site last said of it, until `wait` or `refresh`."""

import time
import warnings
from collections.abc import Iterator
from typing import Self

from registry.errors import ConflictError

from .connection import Connection, Json
from .errors import RunFailedError
from .values import Game, Patch

FIRST_PAUSE, LONGEST_PAUSE = 0.05, 2.0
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
    def kind(self) -> str:
        """Such as `waves`, `rate` or `gate`, as `pool.runs` takes it."""
        return str(self.data.get("kind") or _KINDS[self._route])

    @property
    def status(self) -> str:
        return str(self.data["status"])

    @property
    def notes(self) -> list[str]:
        """What the site has to say about this run, such as whether a bench is checked."""
        return list(self.data.get("notes", ()))

    def refresh(self) -> Self:
        if self.run_id is not None:
            self.data = self._connection.get(f"{self._route}{self.data['id']}/")
        return self

    def wait(self, timeout: float | None = None) -> Self:
        """Until it has finished. Raises RunFailedError, or TimeoutError while it goes on."""
        started = time.monotonic()
        while self.refresh().status != "finished":
            self._require_going()
            waited = time.monotonic() - started
            if timeout is not None and waited >= timeout:
                raise TimeoutError(f"Run {self.run_id} is still {self.status}.")
            time.sleep(min(FIRST_PAUSE + waited / 20, LONGEST_PAUSE))
        if warning := self._warning():
            warnings.warn(warning, stacklevel=2)
        return self

    def _require_going(self) -> None:
        if self.status in ("failed", "aborted"):
            what = "could not go on" if self.status == "failed" else "was aborted"
            raise RunFailedError(f"Run {self.run_id} {what}. {self.data['message']}")

    def _warning(self) -> str:
        """Return what a script must hear of a finished run, even if it never asks."""
        if self.data.get("unreachable"):
            return f"The error was not reached. {self.data['message']}"
        return ""

    def games(self) -> Iterator[Game]:
        """The newest first."""
        if self.run_id is not None:
            yield from map(Game.of, self._connection.each("matches/", run=self.run_id))

    def pause(self, *, reason: str | None = None) -> Self:
        return self._act("pause", reason=reason)

    def resume(self, *, recover_running: bool | None = None) -> Self:
        return self._act("resume", recover_running=recover_running)

    def stop(self, *, reason: str | None = None) -> Self:
        """End it now and keep its results."""
        return self._act("stop", reason=reason)

    def abort(self, *, reason: str | None = None) -> Self:
        """End it now and discard the results that are not rated yet."""
        return self._act("abort", reason=reason)

    def _act(self, action: str, **body: object) -> Self:
        if self.run_id is None:
            raise ConflictError("It needed no games, so it has no run.")
        self._connection.act(f"runs/{self.run_id}/{action}/", **body)
        return self.refresh()


class _RunWithVerdict(Run):
    @property
    def verdict(self) -> str | None:
        verdict: str | None = self.data["verdict"]
        return verdict

    def extend(self, games: int) -> Self:
        """Go on with a tuning, or with a test or a screen that ended without a verdict."""
        return self._act("extend", games=games)

    def _has(self, verdict: str) -> bool:
        if self.status != "finished":
            raise ConflictError(f"Run {self.run_id} is {self.status}. Call wait() for its verdict.")
        return self.verdict == verdict


class _Test(_RunWithVerdict):
    @property
    def candidate(self) -> str:
        """The ID of the engine that is tested."""
        return str(self.data["candidate"])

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

    @property
    def reason(self) -> str:
        """Why it has its verdict. Empty until then."""
        return str(self.data["reason"])

    @property
    def forfeits(self) -> tuple[int, int]:
        """How many games the new engine and its opponent forfeited, in all stages."""
        return self.data["forfeits"]["candidate"], self.data["forfeits"]["champion"]

    def _warning(self) -> str:
        if any(self.forfeits) or self.verdict == "inconclusive":
            return f"Run {self.run_id} is {self.verdict or 'finished'}. {self.reason}"
        return ""


class Gate(_Test):
    @classmethod
    def unplayed(cls, connection: Connection, engine_id: str) -> Self:
        """Return the gate of an engine that needed no games for the title. It has all the keys."""
        data: Json = dict.fromkeys(_KEYS_WITHOUT_VALUE) | dict.fromkeys(_COUNTS, 0)
        data |= {"candidate": engine_id, "status": "finished", "verdict": "promoted"}
        data |= {"crowned": True, "reason": f"{engine_id} needed no games for the title."}
        data |= {"forfeits": {"candidate": 0, "champion": 0}, "pentanomial": [0] * 5}
        data |= {"message": "", "note": "", "allow_forfeits": False}
        data |= {name: [] for name in ("stages", "notes", "new_options", "base_options")}
        return cls(connection, "gates/", data)

    @property
    def passed(self) -> bool:
        """Whether the candidate has beaten its opponent, even if that had no title to lose."""
        return self._has("promoted")

    @property
    def promoted(self) -> bool:
        """Whether this gate made the candidate the champion."""
        return self.passed and bool(self.data["crowned"])

    @property
    def rating_run(self) -> Run | None:
        """The run that rates the candidate with fresh games, once it has passed."""
        if (run_id := self.data["rating_run_id"]) is None:
            return None
        return Run(self._connection, "rating-runs/", {"id": run_id}).refresh()


class Comparison(_Test):
    @property
    def passed(self) -> bool:
        return self._has("passed")


class Screen(_RunWithVerdict):
    @property
    def passed(self) -> bool:
        """Whether some patches have passed, and their merge has been confirmed."""
        return self._has("passed")

    @property
    def patches(self) -> list[Patch]:
        return [Patch.of(one) for one in self.data["patches"]]

    @property
    def engine(self) -> str | None:
        """The ID of the merged engine, once there is one."""
        engine: str | None = self.data["engine"]
        return engine

    def _warning(self) -> str:
        doubtful = [one for one in self.patches if one.verdict in ("skipped", "inconclusive")]
        told = [f"{one.name} is {one.verdict}. {one.reason}" for one in doubtful]
        if self.verdict == "inconclusive":
            told.append(f"Run {self.run_id} is inconclusive. {self.data['reason']}")
        return " ".join(told)


class Tuning(_RunWithVerdict):
    """`data["parameters"]` has each value's interval and estimated gain."""

    @property
    def values(self) -> dict[str, float]:
        """Each parameter's present value, by its name."""
        return {one["name"]: one["value"] for one in self.data["parameters"]}

    @property
    def engine(self) -> str | None:
        """The ID of the engine with these values, once it is registered."""
        engine: str | None = self.data["registered"]
        return engine

    @property
    def passed(self) -> bool:
        """Whether the values have passed the test that `then` asked for."""
        return self._has("passed")

    def _warning(self) -> str:
        narrowed = [one["name"] for one in self.data["parameters"] if one["narrowed"]]
        told = [f"Values of {', '.join(narrowed)} made the engine fail."] if narrowed else []
        if self.verdict == "inconclusive":
            told.append(f"Run {self.run_id} is inconclusive. {self.data['reason']}")
        return " ".join(told)


class SpeedTest(Run):
    @property
    def speedup(self) -> float | None:
        """0.02 means that the new engine is 2% faster. None until there are enough rounds."""
        speedup: float | None = self.data["speedup"]
        return speedup

    @property
    def ci95(self) -> tuple[float | None, float | None]:
        """The interval of `speedup`."""
        low, high = self.data["ci95"] or (None, None)
        return low, high

    @property
    def verdict(self) -> str | None:
        """One of "faster", "slower" and "no difference found", once it has finished."""
        verdict: str | None = self.data["verdict"]
        return verdict

    def _warning(self) -> str:
        told = [super()._warning()]
        if self.data["same_nodes"] is False:
            told.append("The benches count different nodes, so speed is not all that has changed.")
        return " ".join(filter(None, told))
