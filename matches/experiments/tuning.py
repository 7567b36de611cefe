"""What the methods of tuning share: an engine plays itself with other values on each side."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from random import Random

from registry.formats import parameters as files
from registry.formats.parameters import Parameter
from registry.inputs.text import count

from .base import Experiment, Pairing, PairResult, Player, Summary, title
from .tuning_failures import Failures

PLUS, MINUS, START = "plus", "minus", "start"
"""The roles of the two sides of a pair, and of a side that has the start values."""
NAMED_IN_A_LINE = 5

Setting = Sequence[str]
"""A parameter's name, value, minimum and maximum, as `Player.tuned` has them."""


def setting(one: Parameter, value: float) -> Setting:
    return [one.name, *map(one.text, (value, one.low, one.high))]


def has_telling_range(one: Parameter) -> bool:
    """Return whether a parameter's range tells how far it makes sense to move the parameter.

    Many engines give all their options a range such as -100000 to 100000, which tells nothing.
    """
    size, span = max(abs(one.start), 10 * one.integer), one.high - one.low
    return not size or span <= (4 if span >= 10_000 else 100) * size


def scale_of(one: Parameter) -> float:
    """Return the distance by which a parameter's steps are sized. Usually that is its range."""
    if has_telling_range(one):
        return one.high - one.low
    return 2 * (abs(one.start) or 25) + 4 * one.integer


@dataclass(frozen=True)
class Finding:
    """What a tuning knows of one parameter. SPSA leaves the model's three figures empty."""

    parameter: Parameter
    value: float
    bounds: tuple[float, float]
    """The parameter's range, without the values that made the engine fail."""
    interval: tuple[float, float] | None = None
    gain: float | None = None
    is_determined: bool | None = None

    @property
    def is_narrowed(self) -> bool:
        return self.bounds != (self.parameter.low, self.parameter.high)

    @property
    def start(self) -> float:
        return self.parameter.rounded(self.parameter.start)

    @property
    def played(self) -> float:
        """The value as an engine is given it."""
        return self.parameter.rounded(self.value)


@dataclass
class TuningState:
    failures: Failures = field(default_factory=Failures)


@dataclass(kw_only=True)
class Tuner(Experiment):
    """A subclass is a method: it chooses the values to try, and learns from the results."""

    ADAPTS, LEADS_ON = True, True

    engine: str
    typed: str = ""
    """How the engine was named, such as `mine@main`."""
    parameters: list[Parameter]
    seed: int
    state: TuningState

    @abstractmethod
    def settings(self, pair: int) -> tuple[list[Setting], list[Setting]]:
        """Return the values that the first and the second side try in this pair."""

    @abstractmethod
    def learn(self, pair: int, result: PairResult) -> None: ...

    @abstractmethod
    def findings(self) -> list[Finding]: ...

    def bounds(self) -> list[tuple[float, float]]:
        return self.state.failures.bounds(self.parameters)

    def start_settings(self) -> list[Setting]:
        """Return the start values, as far as they lie within the present bounds."""
        both = zip(self.parameters, self.bounds(), strict=True)
        return [setting(one, min(max(one.start, low), high)) for one, (low, high) in both]

    @property
    def text(self) -> str:
        """The parameters' file with the present values and bounds."""
        found = self.findings()
        listed = [replace(one.parameter, low=one.bounds[0], high=one.bounds[1]) for one in found]
        return "\n".join([*files.write(listed, [one.value for one in found]), ""])

    def ask(self, pair: int) -> Pairing:
        plus, minus = self.settings(pair)
        if self.state.failures.are_usual:
            # With fewer parameters varied at once, a failure can be traced to one of them.
            # Every third pair varies none, which shows whether the engine works at all.
            random = Random(f"{self.seed} {pair} fewer")
            halvings = random.randint(1, len(self.parameters).bit_length())
            share = 0.5**halvings if pair % 3 else 0
            for number, start in enumerate(self.start_settings()):
                if random.random() >= share:
                    plus[number] = minus[number] = start
        return Player(self.engine, PLUS, tuned=plus), Player(self.engine, MINUS, tuned=minus)

    def tell(self, pair: int, result: PairResult) -> None:
        self.state.failures.tell(self.parameters, result)
        self.learn(pair, result)

    def status(self, findings: Sequence[Finding]) -> str:
        named = findings[:NAMED_IN_A_LINE]
        return "  ".join(f"{one.parameter.name} {one.value:.4g}" for one in named)

    def summary(self) -> Summary:
        headline = f"{count(len(self.parameters), 'parameter')} of {title(self.engine, self.typed)}"
        return Summary(headline, self.status(self.findings()))
