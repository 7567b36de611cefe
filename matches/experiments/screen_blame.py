"""Finds the patches of a screen that make a side crash, or fail to merge, build or start.

Crashes may be rare, so `Crashes` weighs them statistically. The other failures can be reproduced,
so `Search` narrows them down with trials. A patch is given by its index in the screen's list.
"""

from collections.abc import Collection
from dataclasses import dataclass, field
from statistics import fmean

from registry.inputs.text import count

SHARES_IF_GUILTY = (0.6, 0.7, 0.8, 0.9, 0.99)
"""The shares of all crashes in which a patch that causes crashes may be on the crashing side. The
true share is unknown, so these are averaged over. For an innocent patch, it is one half."""
GUILTY = 2000
"""The `Crashes.odds` at which a patch is blamed. By Ville's inequality, an innocent patch ever
reaches odds of N in at most one screen in N."""
SUSPECT = 10
"""The `Crashes.odds` above which a patch cannot pass, although it is not blamed yet."""
COMPANION_SHARE = 0.85
"""Another patch may take part in a patch's crashes if it was on the same side in this share of
them."""


@dataclass
class Crashes:
    """The evidence that one patch causes crashes, from the pairs in which only one side crashed."""

    with_it: int = 0
    """The number of those pairs in which the side that crashed had the patch."""
    without: int = 0
    """The number of those pairs in which the side that crashed did not have the patch."""
    beside: dict[str, int] = field(default_factory=dict)
    """For each other patch, in how many of the `with_it` pairs it was on the crashing side too. The
    keys are indexes as strings, because JSON has no other keys."""

    def __str__(self) -> str:
        return (
            f"The side with it crashed in {count(self.with_it, 'pair')}, and the side without it "
            f"in {self.without}."
        )

    def add(self, patch: int, crashed_side: Collection[int]) -> None:
        """Count a pair in which only the side with the patches `crashed_side` crashed.

        `patch` is the patch that this evidence is about.
        """
        if patch not in crashed_side:
            self.without += 1
            return
        self.with_it += 1
        for other in map(str, set(crashed_side) - {patch}):
            self.beside[other] = self.beside.get(other, 0) + 1

    def odds_of(self, companion: int) -> float:
        """Return the odds that this patch needs the patch `companion` on its side to crash."""
        together = self.beside[str(companion)]
        return Crashes(together, self.with_it - together).odds

    @property
    def companions(self) -> list[int]:
        """The other patches that were on this patch's side in nearly all of its crashes."""
        fewest = COMPANION_SHARE * self.with_it
        return sorted(int(other) for other, times in self.beside.items() if times >= fewest)

    @property
    def odds(self) -> float:
        """How many times likelier the counts are if the patch causes crashes than if not."""
        # The counts are scaled down to 500 crashes, which is far beyond any threshold, because the
        # power would otherwise overflow.
        scale = min(1, 500 / max(self.with_it, 1))
        return fmean(
            (2 * share) ** (scale * self.with_it) * (2 - 2 * share) ** (scale * self.without)
            for share in SHARES_IF_GUILTY
        )


@dataclass
class Search:
    """A search for the patches that keep a side from being merged, built or started.

    First the side is tried again. If it fails a second time, its patches are narrowed down to a set
    from which none can be left out. That is delta debugging: `needed` and `unsure` together have
    failed, and each trial leaves out the first `step` of the `unsure` patches. Then the base is
    rebuilt, to show that the machines can still build. The set is blamed only if it fails once more
    after that.
    """

    cause: str = ""
    """Why the latest set of patches failed. It is empty while no search is running."""
    verdict: str = ""
    """The verdict to give a patch that turns out to fail alone."""
    unmerged: bool = False
    """Whether the side that failed was a patch's own commit, and not a merge onto the base."""
    unsure: list[int] = field(default_factory=list)
    """The patches that may or may not be needed for the failure."""
    needed: list[int] = field(default_factory=list)
    """The patches without which the side did not fail."""
    step: int = 0
    """How many of the `unsure` patches the next trial leaves out. With 0, `next_trial` chooses."""
    has_failed_twice: bool = False
    is_base_sound: bool = False
    """Whether the rebuilt base has passed its trial."""
    fails_again: bool | None = None
    """The search's result: True if `needed` is to blame, and False if the failure could not be
    reproduced. It is None until the search is over."""

    def next_trial(self) -> list[int] | None:
        """Return the patches to try next, [] to try the base, or None if no trial is needed."""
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
        """Record whether the trial that `next_trial` returned `fails`.

        A failure of the base is never reported here, because it breaks the run.
        """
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
