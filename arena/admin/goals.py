"""The goals that the “New test” form offers, each a pair of SPRT bounds in normalized Elo."""

from typing import NamedTuple

OWN = "own"
"""The goal “Other”, with which the user types the bounds or the number of games."""


class Goal(NamedTuple):
    """What a test is to show, such as "No regression", and the SPRT bounds for that."""

    question: str
    elo0: float
    elo1: float

    @property
    def label(self) -> str:
        return f"{self.question} [{self.elo0:g}, {self.elo1:g}]"


GOALS = {"gain": Goal("A gain", 0, 5), "non_regression": Goal("No regression", -5, 0)}
