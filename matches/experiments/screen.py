"""A screen: an SPRT for each of several patches, all on the same games.

Each pair of games takes a row of a Hadamard matrix, in which each patch has a column. The patch is
on the first side if its entry is +1, and otherwise on the second. The columns are orthogonal, so
over a round of all rows every other patch is as often with it as against it.

A screen follows one plan at a time. A plan is either a matrix, or a list of trials: single pairs
against the base, which only show that some patches can be built and started. When the plan
changes, the pairs that were asked for and not yet told are withdrawn.
"""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import lru_cache
from random import Random
from typing import Any

from matches.rating.sprt import Sprt
from registry.inputs.options import Option, changed_options
from registry.inputs.text import count

from .base import (
    FAILED,
    INCONCLUSIVE,
    PASSED,
    Experiment,
    GameResult,
    PairResult,
    Player,
    Summary,
    Verdict,
)
from .screen_blame import GUILTY, SUSPECT, Crashes, Search
from .sprt import SprtTest
from .strength import Score

SKIPPED = "skipped"
"""The verdict on a patch that could not be tested."""
MOST_IN_PLAY = 16
# Each new matrix needs new builds, so patches that wait for a place enter in groups of this size.
ENTER_TOGETHER = 4
# A decided patch that is surely worth more Elo than this, either way, makes games one-sided.
LOPSIDED_ELO = 40
RETRIALS = 4
"""A patch that has crashed in its trial gets so many more at once."""
UNEXPLAINED_CRASHES = 100


@dataclass(frozen=True)
class Patch:
    name: str
    option: Sequence[str] = ()
    """The name and the value of the option that it sets, unless it is a commit."""
    commit: str = ""
    subject: str = ""
    is_on_base: bool = False
    """Its commit descends from the base's, so merging it alone gives the same commit."""
    problem: str = ""
    """Why it cannot be tested, if that is known from the start."""

    @property
    def short_name(self) -> str:
        """Its name without that of its source."""
        return self.name.partition("@")[2] if self.commit else self.name


@dataclass(frozen=True)
class Patched(Player):
    """The base with some patches, which are given by their places in the screen's list."""

    patches: Sequence[int] = ()
    merge: str = ""
    """Names its tree, as "0 3", "3 unmerged" or "anew-7". It is empty for the base's tree."""


@dataclass
class Finding:
    """What is known of one patch."""

    score: Score = field(default_factory=Score)
    crashes: Crashes = field(default_factory=Crashes)
    is_tried: bool = False
    verdict: str = ""
    reason: str = ""

    @property
    def is_guilty(self) -> bool:
        """Whether it has failed because it crashes."""
        return self.verdict == FAILED and self.crashes.odds >= GUILTY


@dataclass
class Progress:
    findings: list[Finding] = field(default_factory=list)
    clashes: list[list[int]] = field(default_factory=list)
    """Sets of patches that cannot all be on one side."""
    clash_causes: list[str] = field(default_factory=list)
    """Why, for those that have been found in play. They come last in `clashes`."""
    search: Search = field(default_factory=Search)
    unexplained: list[str] = field(default_factory=list)
    """The causes of the failures that no trial has repeated, since the last whole round."""
    pairs: int = 0
    """How many pairs have been told."""
    plans: int = 0
    first_pair: int = 0
    """The number of the first pair that the present plan plays."""
    trials: list[list[int]] = field(default_factory=list)
    is_trying: bool = False
    """The trials are the first ones: of the base, and of each patch as it was given."""
    playing: list[int] = field(default_factory=list)
    """The patches that have a column in the matrix."""
    shared: list[int] = field(default_factory=list)
    """The patches that have passed, and are on both sides."""
    crashed_pairs: int = 0
    """How many pairs of the present plan have had a crash."""
    is_out_of_games: bool = False
    """The stage's games are used up, so only trials are still played."""
    merged: list[int] = field(default_factory=list)
    """The patches that are to be confirmed, once their merge has had its trial."""


@dataclass(kw_only=True)
class Screen(Experiment):
    METHOD, DECIDES, ADAPTS, PAIRS_AHEAD, TRACE_POINTS = "screen", True, True, 4, 128

    base: str
    patches: list[Patch]
    sprt: Sprt
    seed: int
    clashes: Sequence[Sequence[int]] = ()
    """The pairs of patches that are known from the start to exclude each other."""
    options: Sequence[Sequence[str]] = ()
    """The options of both sides."""
    allow_forfeits: bool = False
    host: str = ""
    """Where its commits were named."""
    register: str = ""
    state: Progress = field(default_factory=Progress)

    def __post_init__(self) -> None:
        if not self.state.findings:
            self.state.findings = [
                Finding(verdict=SKIPPED if patch.problem else "", reason=patch.problem)
                for patch in self.patches
            ]
            self.state.clashes = [list(clash) for clash in self.clashes]
            self.plan()

    @property
    def is_single(self) -> bool:
        """Whether it has just one patch to test. The next stage then does all the testing."""
        return sum(not patch.problem for patch in self.patches) == 1

    def having(self, verdict: str) -> list[int]:
        return [n for n, finding in enumerate(self.state.findings) if finding.verdict == verdict]

    def names(self, patches: Iterable[int]) -> list[str]:
        return [self.patches[n].name for n in patches]

    def options_of(self, patches: Iterable[int]) -> list[Option]:
        """Return the options that these patches set."""
        options = (self.patches[n].option for n in patches)
        return [(name, value) for name, value in filter(None, options)]

    def test_of(self, patch: int) -> SprtTest:
        """Return the patch's own SPRT, which shares the patch's score."""
        return SprtTest(
            games=self.games,
            state=self.state.findings[patch].score,
            new=Player(self.patches[patch].name),
            base=Player(self.base),
            sprt=self.sprt,
            allow_forfeits=True,
        )

    def describe(self) -> str:
        each = "" if self.is_single else f"for each of {len(self.patches)} patches, an "
        return each + self.test_of(0).describe()

    # Asking

    def ask(self, pair: int) -> tuple[Patched, Patched] | None:
        state, number = self.state, pair - self.state.first_pair
        if state.playing:
            first, second = self._sides(number)
            return self.player(first + state.shared), self.player(second + state.shared)
        if not 0 <= number < len(state.trials):
            return None
        search, base = state.search, self.player([])
        if patches := state.trials[number]:
            return self.player(patches, unmerged=state.is_trying or search.unmerged), base
        if any(self.patches[n].commit for n in search.needed):
            return replace(base, role="base, built anew", merge=f"anew-{state.plans}"), base
        return base, base

    def player(self, patches: Iterable[int], *, unmerged: bool = False) -> Patched:
        own = sorted(patches)
        merge = " ".join(str(n) for n in own if self.patches[n].commit)
        role = f"with {' '.join(str(n + 1) for n in own)}" if own else "base"
        if merge and unmerged:
            merge, role = f"{merge} unmerged", f"patch {own[0] + 1} unmerged"
        options = [list(one) for one in changed_options(self.options, self.options_of(own))]
        return Patched(self.base, role, options, patches=own, merge=merge)

    @property
    def rows(self) -> int:
        """The size of the matrix, which is the power of two that has room for its patches."""
        return 1 << (len(self.state.playing) - 1).bit_length()

    def _sides(self, number: int) -> tuple[list[int], list[int]]:
        """Return the patches of the matrix that each side has in the plan's pair of this number."""
        state, rows = self.state, self.rows
        row = _shuffled(rows, f"{self.seed} {state.first_pair} {number // rows}")[number % rows]
        sides: tuple[list[int], list[int]] = [], []
        # In Sylvester's matrix, an entry is -1 if its row and column share an odd number of bits.
        for column, patch in enumerate(state.playing, 1):
            sides[(row & column).bit_count() % 2].append(patch)
        return sides

    # Telling

    def tell(self, pair: int, result: PairResult) -> None:
        state, number = self.state, pair - self.state.first_pair
        state.pairs = pair + 1
        state.is_out_of_games |= 2 * state.pairs >= self.games
        crashed = [False, False]
        for game in result:
            if not (game.on_time or self.allow_forfeits):
                crashed = [crashed[0] or game.first_forfeited, crashed[1] or game.second_forfeited]
        if state.playing:
            self._tell_row(number, result, crashed)
        else:
            self._tell_trial(number, crashed)

    def _tell_trial(self, number: int, crashed: list[bool]) -> None:
        state, patches = self.state, self.state.trials[number]
        is_last = number + 1 == len(state.trials)
        if state.search.cause:
            state.search.tell(fails=False)
        elif not state.is_trying:
            state.merged = patches
        elif patches and not (finding := state.findings[patches[0]]).verdict:
            self._count_crash((patches, []), crashed)
            finding.is_tried = crashed != [True, False]
        if is_last:
            self.plan()

    def _tell_row(self, number: int, result: PairResult, crashed: list[bool]) -> None:
        state, sides = self.state, self._sides(number)
        if any(crashed):
            # A pair with a crash says nothing about the strength of any patch.
            state.crashed_pairs += 1
            if self._count_crash(sides, crashed):
                self.plan()
                return
        else:
            first, second = result
            for patches, own in zip(
                sides, (result, (_turned(first), _turned(second))), strict=True
            ):
                for finding in (state.findings[n] for n in patches):
                    if not finding.verdict:
                        finding.score.add(own)
        # Only a whole round is free of the other patches' effects.
        if (number + 1) % self.rows == 0:
            state.unexplained = []
            for patch in state.playing:
                self._decide(patch)
            if self.is_outdated():
                self.plan()
                return
        if state.is_out_of_games:
            self.plan()

    def _decide(self, patch: int) -> None:
        finding, test = self.state.findings[patch], self.test_of(patch)
        if finding.verdict or not finding.score.games:
            return
        test.update_llr()
        if not (verdict := test.verdict()):
            return
        finding.verdict, finding.reason = verdict.name, verdict.reason
        if verdict.name == PASSED and finding.crashes.odds > SUSPECT:
            finding.verdict = INCONCLUSIVE
            finding.reason += f" But it may be what crashes. {finding.crashes}"

    def _count_crash(self, sides: tuple[list[int], list[int]], crashed: list[bool]) -> bool:
        """Count a pair in which just one side crashed. Return whether that shows a culprit."""
        if crashed[0] == crashed[1]:
            return False
        state, findings = self.state, self.state.findings
        in_pair, crashed_side = [*sides[0], *sides[1]], sides[crashed.index(True)] + state.shared
        for patch in in_pair:
            findings[patch].crashes.add(patch, crashed_side)
        suspect = max(in_pair, key=lambda patch: findings[patch].crashes.odds)
        if (crashes := findings[suspect].crashes).odds < GUILTY:
            return False
        together = [patch for patch in crashes.companions if patch in state.playing]
        # Further crashes will show whether another patch was beside it only by chance.
        if any(crashes.odds_of(patch) < GUILTY for patch in together):
            return False
        # These crashes are explained, so they count against no other patch.
        for patch in in_pair:
            findings[patch].crashes = Crashes()
        if together:
            self._add_clash([suspect, *together], "They crash when they are on one side.")
            return True
        findings[suspect].crashes, reason = crashes, f"It crashes. {crashes}"
        if passed := ", ".join(self.names(crashes.companions)):
            reason += f" It may do so only together with {passed}, which had passed."
        self.set_aside(suspect, FAILED, reason)
        return True

    def _add_clash(self, patches: Iterable[int], cause: str) -> None:
        self.state.clashes.append(sorted(patches))
        self.state.clash_causes.append(cause)

    def set_aside(self, patch: int, verdict: str, reason: str) -> None:
        finding = self.state.findings[patch]
        finding.verdict, finding.reason = verdict, reason

    def tell_failure(self, patches: Sequence[int], verdict: str, cause: str) -> None:
        """Take a side that could not be merged, built or started, and make a new plan.

        `verdict` is for a patch that turns out to fail so by itself.
        """
        state = self.state
        if state.search.cause:
            state.search.tell(fails=True)
            state.search.cause, state.search.verdict = cause, verdict
        else:
            state.search = Search(cause, verdict, state.is_trying, unsure=list(patches))
        self.plan()

    # Planning

    def plan(self) -> None:
        """Choose what is played from the next pair on."""
        state = self.state
        in_play, state.is_trying = state.playing, False
        state.plans, state.first_pair, state.crashed_pairs = state.plans + 1, state.pairs, 0
        state.trials, state.playing, state.shared = [], [], []
        if (trial := state.search.next_trial()) is not None:
            state.trials = [trial]
            return
        self._end_search()
        if trials := self._first_trials():
            state.trials, state.is_trying = trials, True
        elif self.having("") and not (self.is_single or state.is_out_of_games):
            state.playing = self._could_play(in_play)[:MOST_IN_PLAY]
            state.shared = self._compatible(self._best_first(), beside=state.playing)
        elif not state.merged:
            passed = self.having("") if self.is_single else self._best_first()
            state.trials = [sorted(self._compatible(passed))] if passed else []

    def _end_search(self) -> None:
        search, self.state.search = self.state.search, Search()
        if search.fails_again and len(search.needed) == 1:
            self.set_aside(search.needed[0], search.verdict, search.cause)
        elif search.fails_again:
            self._add_clash(search.needed, f"They fail together. {search.cause}")
        elif search.cause:
            self.state.unexplained.append(search.cause)

    def _first_trials(self) -> list[list[int]]:
        """The base comes first, so that none of its faults is laid on a patch."""
        trials: list[list[int]] = [] if self.state.pairs else [[]]
        for patch in self.having(""):
            if not (finding := self.state.findings[patch]).is_tried:
                trials += [[patch]] * (RETRIALS if finding.crashes.with_it else 1)
        return trials

    def _could_play(self, in_play: Sequence[int]) -> list[int]:
        """Return undecided patches that go together. Those that are in play keep their places."""
        return self._compatible(sorted(self.having(""), key=lambda patch: patch not in in_play))

    def _best_first(self) -> list[int]:
        """Return the patches that have passed, by their gain."""
        return sorted(self.having(PASSED), key=lambda n: -(self.test_of(n).state.win_rate or 0))

    def _compatible(self, wanted: Iterable[int], beside: Sequence[int] = ()) -> list[int]:
        """Return as many of the patches as can be on one side, preferring the earlier ones."""
        taken: list[int] = []
        for patch in wanted:
            side = {*beside, *taken, patch}
            if not any(side.issuperset(clash) for clash in self.state.clashes):
                taken.append(patch)
        return taken

    def is_outdated(self) -> bool:
        """Return whether a new matrix is worth its builds."""
        state = self.state
        if not (decided := [state.findings[n] for n in state.playing if state.findings[n].verdict]):
            return False
        if 2 * len(decided) >= len(state.playing) or any(map(_is_lopsided, decided)):
            return True
        could_play = self._could_play(state.playing)
        entering = set(could_play[:MOST_IN_PLAY]).difference(state.playing)
        return len(entering) >= (ENTER_TOGETHER if len(could_play) > MOST_IN_PLAY else 1)

    # Results

    @property
    def keeps_crashing(self) -> bool:
        """Whether most pairs have a crash, and no patch is to blame."""
        crashed, played = self.state.crashed_pairs, self.state.pairs - self.state.first_pair
        return crashed >= UNEXPLAINED_CRASHES and 2 * crashed > played

    @property
    def is_untestable(self) -> bool:
        return len(self.having(SKIPPED)) == len(self.patches)

    @property
    def is_spoiled(self) -> bool:
        return self.keeps_crashing or not (self.having("") or self.having(PASSED))

    def verdict(self) -> Verdict | None:
        state, undecided = self.state, self.having("") + self.having(INCONCLUSIVE)
        if state.merged:
            return Verdict(PASSED, f"The merge has {', '.join(self.names(state.merged))}.")
        if self.keeps_crashing:
            reason = f"{state.crashed_pairs} pairs had a crash, whichever patches the side had."
            return Verdict(INCONCLUSIVE, f"{reason} Mend {self.base}, and start a new screen.")
        if state.trials or state.playing:
            return None
        if self.is_untestable:
            return Verdict(INCONCLUSIVE, "No patch could be tested.")
        if undecided:
            left = count(len(undecided), "patch")
            return Verdict(INCONCLUSIVE, f"Nothing is merged, and the games left {left} undecided.")
        return Verdict(FAILED, "No patch has passed.")

    def point(self) -> Sequence[float]:
        return [round(finding.score.llr or 0, 2) for finding in self.state.findings]

    def summary(self) -> Summary:
        tally = {word: len(self.having(word)) for word in (PASSED, FAILED, INCONCLUSIVE, SKIPPED)}
        parts = [f"{number} {word}" for word, number in tally.items() if number]
        nearness = f"{sum(tally.values())} of {count(len(self.patches), 'patch')} decided"
        llrs = (
            f"{self.patches[n].short_name} {self.test_of(n).llr:+.2f}"
            for n in self.state.playing
            if not self.state.findings[n].verdict
        )
        status = f"{nearness}: {', '.join(parts)}" if parts else nearness
        if shown := ", ".join(llrs):
            status += f"  LLR {shown}"
        figures: dict[str, Any] = {"base": self.base, "sprt": asdict(self.sprt)}
        headline = f"{count(len(self.patches), 'patch')} on {self.base}"
        return Summary(headline, status, figures, nearness)


@lru_cache(16)
def _shuffled(rows: int, seed: str) -> list[int]:
    return Random(seed).sample(range(rows), rows)


def _turned(game: GameResult) -> GameResult:
    """Return the result as the second player sees it."""
    forfeits = game.second_forfeited, game.first_forfeited
    return GameResult(2 - game.half_points, game.repeat, *forfeits, game.on_time)


def _is_lopsided(finding: Finding) -> bool:
    if not (found := finding.score.estimate):
        return False
    return (found.low or 0) > LOPSIDED_ELO or (found.high or 0) < -LOPSIDED_ELO
