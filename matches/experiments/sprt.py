"""The experiment that runs a sequential probability ratio test (SPRT) between two engines.

The mathematics is in `matches.rating.sprt`.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

from matches.rating.sprt import Sprt
from registry.errors import InvalidError

from .base import FAILED, INCONCLUSIVE, PASSED, PairResult, Summary, Verdict
from .strength import StrengthTest


@dataclass(kw_only=True)
class SprtTest(StrengthTest):
    """A test that plays until its log-likelihood ratio (LLR) crosses one of two bounds.

    It passes above the upper bound and fails below the lower one. It is inconclusive if the LLR is
    still between them after `games` games.
    """

    METHOD, DECIDES, PAIRS_AHEAD = "sprt", True, 4

    sprt: Sprt
    """The two hypotheses and the error rates, from which the LLR's bounds follow."""

    @property
    def llr(self) -> float:
        """The log-likelihood ratio as `update_llr` last stored it, or 0 before the first pair."""
        return self.state.llr or 0.0

    def describe(self) -> str:
        test = self.sprt
        return (
            f"SPRT of {test.elo0:g} against {test.elo1:g} {test.model} Elo, "
            f"alpha {test.alpha:g}, beta {test.beta:g}"
        )

    def tell(self, pair: int, result: PairResult) -> None:
        super().tell(pair, result)
        self.update_llr()

    def update_llr(self) -> None:
        """Compute the LLR from the pairs counted so far, and store it in `state`.

        Raise InvalidError if a bound in normalized Elo is too large for the LLR to be computed.
        """
        try:
            self.state.llr = self.sprt.llr(self.state.pentanomial)
        except ValueError as error:
            raise InvalidError(f"{error} Abort the test and start it with other bounds.") from None

    def decide(self) -> Verdict | None:
        if self.llr > self.sprt.upper:
            return Verdict(PASSED, f"The LLR, {self.llr:.2f}, is above {self.sprt.upper:.2f}.")
        if self.llr < self.sprt.lower:
            return Verdict(FAILED, f"The LLR, {self.llr:.2f}, is below {self.sprt.lower:.2f}.")
        if self.state.games >= self.games:
            return Verdict(INCONCLUSIVE, f"The LLR is between its bounds after {self.games} games.")
        return None

    def would_pass(self, pairs: Sequence[int]) -> bool:
        return self.sprt.llr(pairs) > self.sprt.upper

    def games_to_verdict(self) -> int:
        """Return how many more games a verdict is likely to take, ignoring the limit `games`."""
        return 2 * self.sprt.pairs_needed(self.state.pentanomial, self.llr)

    def games_needed(self) -> int:
        return min(self.games_to_verdict(), super().games_needed())

    def point(self) -> Sequence[float]:
        return [round(self.llr, 4)]

    def summary(self) -> Summary:
        summary, lower, upper = super().summary(), self.sprt.lower, self.sprt.upper
        sprt_figures = {"llr": self.llr, "lower": lower, "upper": upper, "sprt": asdict(self.sprt)}
        return replace(
            summary,
            status=f"{summary.status}  LLR {self.llr:.2f} in ({lower:.2f}, {upper:.2f})",
            figures={**summary.figures, **sprt_figures},
            nearness=f"LLR {self.llr:.2f} between {lower:.2f} and {upper:.2f}",
        )
