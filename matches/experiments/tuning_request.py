"""The request for a tuning, and for the test of the tuned values that may follow it."""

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
"""The default `elo0` and `elo1` of the SPRT that tests the tuned values against the start
values."""


@dataclass(frozen=True)
class TuneRequest(ExperimentRequest):
    """A request to find better values for some of an engine's options."""

    KIND, NOUN = "tune", "tuning"
    ABOUT = "Find better values for an engine's options."
    STAGE_FIELDS = (
        "games",
        "sprt",
        "model",
        "alpha",
        "beta",
        "options",
        "allow_forfeits",
        "preset",
    )
    THEN = "a test of the tuned values against their start; by default --sprt 0 5"

    engine: str = declare(MISSING, str, "ENGINE", "whose options are tuned", names="engine")
    games: int = declare(MISSING, int, "N", "how many games to tune with", low=2)
    parameters: str = declare("", str, "TEXT", "the text of the parameters' file")
    register: str = declare("", str, "NEW", "the ID for a version with the tuned values")
    method: str = declare(
        "model",
        str,
        "",
        "model fits curves and needs no step sizes; spsa is the classic method",
        choices=tuple(METHODS),
        advanced=True,
    )
    manual: bool = declare(
        False, bool, "", "leave the games to `report` or outside controllers", advanced=True
    )

    @classmethod
    def stage_request(cls) -> type[ExperimentRequest]:
        return CompareRequest

    @property
    def engines(self) -> list[str]:
        """The engine's ID twice, because it plays both sides in the tuning and in its test."""
        return [self.engine, self.engine]

    def fields_for_presets(self) -> Sequence[str]:
        """Return no fields. A preset's bounds and number of games are for a test, not a tuning."""
        return ()

    def listed(self) -> list[Parameter | str]:
        """Parse the text in `parameters`. A line with only a name gives that name as a string."""
        with source.blamed_on("The parameters"):
            return files.parse(self.parameters)

    def experiment(self, engines: Sequence[str]) -> Tuner:
        tuned = []
        for parameter in self.listed():
            if isinstance(parameter, str):
                raise InvalidError(f"The value and the range of {parameter} are not known.")
            tuned.append(parameter)
        seed = secrets.randbits(31)
        return METHODS[self.method](
            games=self.games,
            engine=engines[0],
            typed=self.typed.get("engine", ""),
            parameters=tuned,
            seed=seed,
        )

    def followed_by(self, changes: Mapping[str, Any]) -> Any:
        """Return the request of the comparison that tests the tuned values against their start.

        It is an SPRT with `USUAL_BOUNDS`, unless `changes` gives other bounds or a number of games.
        For now both sides are the same engine. Their values are filled in when the tuning ends.
        """
        bounds = None if "games" in changes else USUAL_BOUNDS
        test = CompareRequest(self.engine, self.engine, sprt=bounds)
        return test.followed_by(changes)
