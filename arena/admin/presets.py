"""The usual questions of a test, as an SPRT's bounds in normalized Elo."""

from typing import NamedTuple

OWN = "own"
"""The bounds, or the number of games, are typed."""


class Preset(NamedTuple):
    question: str
    elo0: float
    elo1: float

    @property
    def label(self) -> str:
        return f"{self.question} [{self.elo0:g}, {self.elo1:g}]"


PRESETS = {"gain": Preset("A gain", 0, 5), "non_regression": Preset("No regression", -5, 0)}
