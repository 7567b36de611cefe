"""Finding which of the patches on a side made it crash, or kept it from being built."""

from collections.abc import Collection
from dataclasses import dataclass, field
from statistics import fmean

from registry.inputs.text import count

# An innocent patch is on the crashing side in half of all crashes. For a guilty patch that share
# is higher but unknown, so each of these shares is considered.
SHARES_IF_GUILTY = (0.6, 0.7, 0.8, 0.9, 0.99)
GUILTY = 2000
"""By Ville's inequality, an innocent patch's `odds` ever reach N in at most one screen in N."""
SUSPECT = 10
# Another patch takes part in a patch's crashes if it was on the same side in this share of them.
COMPANION_SHARE = 0.85


@dataclass
class Crashes:
    """The pairs in which just one side crashed, by whether that side had the patch."""

    with_it: int = 0
    without: int = 0
    beside: dict[str, int] = field(default_factory=dict)
    """How often each other patch was on the side that crashed with it. JSON needs text as keys."""

    def __str__(self) -> str:
        return (
            f"The side with it crashed in {count(self.with_it, 'pair')}, and the side without it "
            f"in {self.without}."
        )

    def add(self, patch: int, crashed_side: Collection[int]) -> None:
        if patch not in crashed_side:
            self.without += 1
            return
        self.with_it += 1
        for other in map(str, set(crashed_side) - {patch}):
            self.beside[other] = self.beside.get(other, 0) + 1

    def odds_of(self, companion: int) -> float:
        """Return the odds that the patch crashes only beside this other one."""
        together = self.beside[str(companion)]
        return Crashes(together, self.with_it - together).odds

    @property
    def companions(self) -> list[int]:
        """The other patches that its side had nearly every time that it crashed."""
        fewest = COMPANION_SHARE * self.with_it
        return sorted(int(other) for other, times in self.beside.items() if times >= fewest)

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
    """Finds out why a side with patches could not be merged, built or started.

    If the side fails a second time, its patches are narrowed down to a set from which none can be
    left out. That is delta debugging: `needed` and `unsure` together have failed, and each trial
    leaves out the first `step` of the `unsure` patches. Then the base is built anew, which shows
    that the machines can still build. The set is blamed only if it fails once more after that.
    """

    cause: str = ""
    """Why the latest set has failed. It is empty while nothing is sought."""
    verdict: str = ""
    """What a patch gets if it turns out to fail by itself."""
    unmerged: bool = False
    """What has failed is a patch's own commit."""
    unsure: list[int] = field(default_factory=list)
    needed: list[int] = field(default_factory=list)
    step: int = 0
    has_failed_twice: bool = False
    is_base_sound: bool = False
    fails_again: bool | None = None

    def next_trial(self) -> list[int] | None:
        """Return the patches to try next, which are none for the base. None ends the search."""
        if not self.cause or self.fails_again is not None:
            return None
        if len(self.unsure) == 1 and not self.needed:
            self.needed, self.unsure, self.has_failed_twice = self.unsure, [], True
        if not self.has_failed_twice:
            return sorted(self.unsure)
        if self.unsure:
            self.step = self.step or max(len(self.unsure) // 2, 1)
            return sorted(self.needed + self.unsure[self.step :])
        return sorted(self.needed) if self.is_base_sound else []

    def tell(self, *, fails: bool) -> None:
        """Take the outcome of the next trial. A base that fails breaks the run instead."""
        if self.is_base_sound or not (fails or self.has_failed_twice):
            self.fails_again = fails
        elif not self.has_failed_twice:
            self.has_failed_twice = True
        elif not self.unsure:
            self.is_base_sound = True
        elif fails:
            del self.unsure[: self.step]
        elif self.step == 1:
            self.needed.append(self.unsure.pop(0))
        self.step = 0 if fails else self.step // 2
