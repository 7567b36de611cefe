"""The usual questions of a test, as an SPRT's bounds in normalized Elo."""

from typing import NamedTuple

OWN = "own"
"""The bounds, or the number of games, are typed."""


class Goal(NamedTuple):
    question: str
    elo0: float
    elo1: float

    @property
    def label(self) -> str:
        return f"{self.question} [{self.elo0:g}, {self.elo1:g}]"


GOALS = {"gain": Goal("A gain", 0, 5), "non_regression": Goal("No regression", -5, 0)}
