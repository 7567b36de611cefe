"""What the tuning methods share: an engine plays itself, with different values on each side."""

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
"""The roles of a tuning pair's first and second side, and of a side that has the start values."""
NAMED_IN_A_LINE = 5
"""The maximum number of parameters that a status line shows."""

Setting = Sequence[str]
"""A parameter's name, value, minimum and maximum, as `Player.tuned` has them."""


def setting(parameter: Parameter, value: float) -> Setting:
    """Return the `Setting` that gives `parameter` this `value`, rounded as an engine needs it."""
    return [parameter.name, *map(parameter.text, (value, parameter.low, parameter.high))]


def has_useful_range(parameter: Parameter) -> bool:
    """Return whether the parameter's range is a useful guide to how far its value should move.

    Many engines give all their options a range such as -100000 to 100000, which is no guide.
    """
    size, span = max(abs(parameter.start), 10 * parameter.integer), parameter.high - parameter.low
    return not size or span <= (4 if span >= 10_000 else 100) * size


def scale_of(parameter: Parameter) -> float:
    """Return the distance to which the parameter's steps are proportional.

    That is the width of its range. If the range is too wide to be a guide, it is about twice the
    size of the start value.
    """
    if has_useful_range(parameter):
        return parameter.high - parameter.low
    return 2 * (abs(parameter.start) or 25) + 4 * parameter.integer


@dataclass(frozen=True)
class Finding:
    """What a tuning has learned about one parameter.

    Only the model tuner fills in `interval`, `gain` and `is_determined`. SPSA leaves them None.
    """

    parameter: Parameter
    value: float
    """The value that the tuning recommends so far."""
    bounds: tuple[float, float]
    """The parameter's range, without the values that made the engine fail."""
    interval: tuple[float, float] | None = None
    """The 95% interval of the parameter's best value."""
    gain: float | None = None
    """The Elo that `value` is expected to gain over the start value."""
    is_determined: bool | None = None
    """Whether the games show that the parameter has an effect, or which way it should move."""

    @property
    def is_narrowed(self) -> bool:
        """Whether the range has been cut because some values made the engine fail."""
        return self.bounds != (self.parameter.low, self.parameter.high)

    @property
    def start(self) -> float:
        """The start value, rounded as it is sent to an engine."""
        return self.parameter.rounded(self.parameter.start)

    @property
    def played(self) -> float:
        """The recommended value, rounded as it is sent to an engine."""
        return self.parameter.rounded(self.value)


@dataclass
class TuningState:
    """The part of a tuning's state that all methods have. Each method extends it."""

    failures: Failures = field(default_factory=Failures)


@dataclass(kw_only=True)
class Tuner(Experiment):
    """An experiment that looks for better values of an engine's options.

    A subclass is a tuning method: it chooses the values to try, and learns from the results.
    """

    ADAPTS, ALLOWS_NEXT_STAGE = True, True

    engine: str
    typed: str = ""
    """The engine's name as the user typed it, such as `mine@main`."""
    parameters: list[Parameter]
    seed: int
    state: TuningState

    @abstractmethod
    def settings(self, pair: int) -> tuple[list[Setting], list[Setting]]:
        """Return the settings of the first side and of the second side in pair number `pair`.

        `ask` calls this. Each list must have one setting for each parameter, in order, with a value
        that is within `bounds`.
        """

    @abstractmethod
    def learn(self, pair: int, result: PairResult) -> None:
        """Update `state` with the `result` of pair number `pair`.

        `tell` calls this for each pair in order, including pairs with a forfeit.
        """

    @abstractmethod
    def findings(self) -> list[Finding]:
        """Return what has been learned so far about each parameter, in the order of `parameters`.

        This is called to show the tuning and to get its final values. It must also work before the
        first pair.
        """

    def bounds(self) -> list[tuple[float, float]]:
        """Return each parameter's minimum and maximum, without values that made the engine fail."""
        return self.state.failures.bounds(self.parameters)

    def start_settings(self) -> list[Setting]:
        """Return a setting for each parameter's start value, clamped to the current `bounds`."""
        both = zip(self.parameters, self.bounds(), strict=True)
        return [
            setting(parameter, min(max(parameter.start, low), high))
            for parameter, (low, high) in both
        ]

    @property
    def text(self) -> str:
        """The text of a parameters file that has the current values and bounds."""
        findings = self.findings()
        listed = [
            replace(finding.parameter, low=finding.bounds[0], high=finding.bounds[1])
            for finding in findings
        ]
        return "\n".join([*files.write(listed, [finding.value for finding in findings]), ""])

    def ask(self, pair: int) -> Pairing:
        plus, minus = self.settings(pair)
        if self.state.failures.are_usual:
            # Most recent games were forfeited. Varying fewer parameters at once lets a failure be
            # traced to one of them. Every third pair varies none, which shows whether the engine
            # works at all.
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
        """Return a status line with the names and values of the first few `findings`."""
        named = findings[:NAMED_IN_A_LINE]
        return "  ".join(f"{finding.parameter.name} {finding.value:.4g}" for finding in named)

    def summary(self) -> Summary:
        headline = f"{count(len(self.parameters), 'parameter')} of {title(self.engine, self.typed)}"
        return Summary(headline, self.status(self.findings()))
