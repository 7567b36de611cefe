"""Finding which of the patches on a side made it crash, or kept it from being built."""

from dataclasses import dataclass, field
from statistics import fmean

# A patch that crashes is on the side of at least most crashes. An innocent one is on that of half.
SHARES_IF_GUILTY = (0.6, 0.7, 0.8, 0.9, 0.99)
GUILTY = 2000
"""By Ville's inequality, an innocent patch's `odds` ever reach N in at most one screen in N."""
SUSPECT = 10


@dataclass
class Crashes:
    """The pairs in which just one side crashed, by whether that side had the patch."""

    with_it: int = 0
    without: int = 0

    @property
    def odds(self) -> float:
        """How much likelier these counts are if the patch causes crashes than if it does not."""
        # Such a count of crashes is far beyond any threshold, and its power would overflow.
        scale = min(1, 500 / max(self.with_it, 1))
        return fmean(
            (2 * share) ** (scale * self.with_it) * (2 - 2 * share) ** (scale * self.without)
            for share in SHARES_IF_GUILTY
        )


@dataclass
class Search:
    """Narrows a set of patches that fails down to one from which no patch can be left out.

    This is delta debugging: `needed` and `unsure` together are known to fail, and each trial
    leaves out the first `step` of the `unsure` patches.
    """

    cause: str = ""
    """Why the smallest set so far has failed. It is empty while nothing is sought."""
    verdict: str = ""
    """What a patch gets if it turns out to fail by itself."""
    unsure: list[int] = field(default_factory=list)
    needed: list[int] = field(default_factory=list)
    step: int = 0

    def next_trial(self) -> list[int]:
        """Return the patches to try next, or none once `needed` is the answer."""
        self.step = self.step or max(len(self.unsure) // 2, 1)
        if len(self.unsure) == 1 and not self.needed:
            self.tell(fails=False)
        return sorted(self.needed + self.unsure[self.step :]) if self.unsure else []

    def tell(self, *, fails: bool) -> None:
        if fails:
            del self.unsure[: self.step]
        elif self.step == 1:
            self.needed.append(self.unsure.pop(0))
        self.step = 0 if fails else self.step // 2
