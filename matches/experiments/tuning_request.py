"""What a tuning is asked to be, and the test that may follow it."""

import secrets
from collections.abc import Mapping, Sequence
from dataclasses import MISSING, dataclass
from typing import Any

from registry.errors import InvalidError
from registry.formats import parameters as files
from registry.formats import source
from registry.formats.parameters import Parameter
from registry.inputs.fields import declare

from .requests import ExperimentRequest
from .spsa import Spsa
from .strength_requests import CompareRequest
from .tuner import ModelTuner
from .tuning import Tuner

METHODS: dict[str, type[ModelTuner | Spsa]] = {"model": ModelTuner, "spsa": Spsa}
USUAL_BOUNDS = (0, 5)


@dataclass(frozen=True)
class TuneRequest(ExperimentRequest):
    KIND, NOUN = "tune", "tuning"
    ABOUT = "Find better values for an engine's options."
    OF_STAGE = ("games", "sprt", "model", "alpha", "beta", "options", "allow_forfeits", "preset")
    THEN = "a test of the tuned values against their start; by default --sprt 0 5"

    engine: str = declare(MISSING, str, "ENGINE", "whose options are tuned", names="engine")
    games: int = declare(MISSING, int, "N", "how many games to tune with", low=2)
    parameters: str = declare("", str, "TEXT", "the text of the parameters' file")
    register: str = declare("", str, "NEW", "the ID for a version with the tuned values")
    method: str = declare(
        "model", str, "", "model needs no step sizes", choices=tuple(METHODS), advanced=True
    )
    manual: bool = declare(False, bool, "", "leave the games to API controllers", advanced=True)

    @classmethod
    def stage_request(cls) -> type[ExperimentRequest]:
        return CompareRequest

    @property
    def engines(self) -> list[str]:
        """The engine is on both sides, also in the test."""
        return [self.engine, self.engine]

    def fields_for_presets(self) -> Sequence[str]:
        """A preset's bounds and count of games are about a test, so a tuning takes none."""
        return ()

    def listed(self) -> list[Parameter | str]:
        with source.blamed_on("The parameters"):
            return files.parse(self.parameters)

    def experiment(self, engines: Sequence[str]) -> Tuner:
        tuned = []
        for one in self.listed():
            if isinstance(one, str):
                raise InvalidError(f"The value and the range of {one} are not known.")
            tuned.append(one)
        seed = secrets.randbits(31)
        return METHODS[self.method](
            games=self.games,
            engine=engines[0],
            typed=self.typed.get("engine", ""),
            parameters=tuned,
            seed=seed,
        )

    def followed_by(self, changes: Mapping[str, Any]) -> Any:
        """Return the request of the test. Its sides get their values when the tuning ends."""
        bounds = None if "games" in changes else USUAL_BOUNDS
        test = CompareRequest(self.engine, self.engine, sprt=bounds)
        return test.followed_by(changes)
