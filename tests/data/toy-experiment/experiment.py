"""A race: the first engine to lead by some points wins."""

from collections.abc import Sequence
from dataclasses import MISSING, dataclass, field

from registry.inputs.fields import declare

from .base import FAILED, PASSED, Experiment, Pairing, PairResult, Player, Summary, Verdict
from .requests import ExperimentRequest


@dataclass
class Lead:
    points: int = 0


@dataclass(kw_only=True)
class Race(Experiment):
    METHOD, DECIDES = "race", True

    first: str
    second: str
    margin: int
    state: Lead = field(default_factory=Lead)

    def describe(self) -> str:
        return f"until a lead of {self.margin}"

    def ask(self, pair: int) -> Pairing:
        return Player(self.first), Player(self.second)

    def tell(self, pair: int, result: PairResult) -> None:
        self.state.points += sum(game.half_points for game in result) - 2

    def verdict(self) -> Verdict | None:
        if abs(lead := self.state.points) < self.margin:
            return None
        return Verdict(PASSED if lead > 0 else FAILED, f"The lead is {lead}.")

    def summary(self) -> Summary:
        lead = self.state.points
        return Summary(f"{self.first} races {self.second}", f"lead {lead:+}", {"lead": lead})


@dataclass(frozen=True)
class RaceRequest(ExperimentRequest):
    KIND, NOUN, ABOUT = "race", "race", "Play until one engine leads by a margin."

    first: str = declare(MISSING, str, "FIRST", "one engine", names="engine")
    second: str = declare(MISSING, str, "SECOND", "the other engine", names="engine")
    margin: int = declare(4, int, "N", "the lead that wins", low=1)

    def experiment(self, engines: Sequence[str]) -> Race:
        return Race(games=1000, first=engines[0], second=engines[1], margin=self.margin)
