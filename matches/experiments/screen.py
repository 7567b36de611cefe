"""The screen: an experiment that runs an SPRT for each of several patches on the same games.

A patch is a commit or an option's value, which is applied to a base engine. Throughout this module,
an int that is called a patch is its index in `Screen.patches`.

Each pair of games takes a row of a Hadamard matrix, in which each patch has a column. The patch is
on the first side if its entry is +1, and otherwise on the second. A round plays every row once. The
columns are orthogonal, so within a round any two patches are as often on the same side as on
opposite sides, and their effects on each other's scores cancel out.

A screen follows one plan at a time. A plan is either a matrix or a list of trials. A trial is one
pair against the base, which only checks that a set of patches can be built and started. When the
plan changes, the pairs that are scheduled but not yet counted are withdrawn.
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
"""The maximum number of patches in one matrix."""
ENTER_TOGETHER = 4
"""While more patches wait than a matrix holds, they enter in groups of at least this size, because
each new matrix needs new builds."""
LOPSIDED_ELO = 40
"""A decided patch that surely gains or loses more Elo than this makes the games one-sided, so the
matrix is replaced."""
RETRIALS = 4
"""The number of further trials that are planned at once for a patch that crashed in its trial."""
UNEXPLAINED_CRASHES = 100
"""The screen gives up once this many pairs of one plan, and most of its pairs, had a crash."""


@dataclass(frozen=True)
class Patch:
    """One change to the base that a screen tests: a commit, or a value of an option."""

    name: str
    option: Sequence[str] = ()
    """The `[name, value]` of the option that the patch sets. It is empty for a commit."""
    commit: str = ""
    subject: str = ""
    """The first line of the commit's message."""
    is_on_base: bool = False
    """Whether the commit descends from the base's, so that merging it alone gives the same
    commit."""
    problem: str = ""
    """Why the patch cannot be tested, if that is known from the start."""

    @property
    def short_name(self) -> str:
        """The name without its source: `idea` for the commit `mine@idea`."""
        return self.name.partition("@")[2] if self.commit else self.name


@dataclass(frozen=True)
class Patched(Player):
    """A player that is the base engine with some patches applied."""

    patches: Sequence[int] = ()
    """The indexes of its patches in `Screen.patches`."""
    merge: str = ""
    """The key of the source tree to build. "0 3" is the base with those two commits merged in, "3
    unmerged" is that patch's own commit, and "anew-7" is a fresh build of the base for plan 7. It
    is empty for the base's existing build."""


@dataclass
class Finding:
    """What a screen has learned about one patch."""

    score: Score = field(default_factory=Score)
    """The results of the sides that had the patch, against the sides that did not."""
    crashes: Crashes = field(default_factory=Crashes)
    is_tried: bool = False
    """Whether the patch has played a first trial in which it was not the only side to crash."""
    verdict: str = ""
    """`PASSED`, `FAILED`, `INCONCLUSIVE` or `SKIPPED`. It is empty while the patch is undecided."""
    reason: str = ""

    @property
    def causes_crashes(self) -> bool:
        """Whether the patch has failed because it causes crashes."""
        return self.verdict == FAILED and self.crashes.odds >= GUILTY


@dataclass
class Progress:
    """A screen's stored state: what is known about each patch, and the plan of what to play next.

    A plan is either a list of trials or a matrix. A trial is one pair of games, which checks that
    some patches merge, build and start. A matrix says which side gets each patch in each pair, and
    a round is one pair for each of its rows.
    """

    findings: list[Finding] = field(default_factory=list)
    """One entry for each patch, in the order of `Screen.patches`."""
    clashes: list[list[int]] = field(default_factory=list)
    """Sets of patches that cannot all be on one side."""
    clash_causes: list[str] = field(default_factory=list)
    """The cause of each clash that was found during play. Those clashes come last in `clashes`."""
    search: Search = field(default_factory=Search)
    """The search for the patches that made a side fail to merge, build or start, if one is
    running."""
    unexplained: list[str] = field(default_factory=list)
    """The causes of the failures that no trial could reproduce, since the last complete round.
    Too many of them make the run fail."""
    pairs: int = 0
    """The number of pairs that have been counted."""
    plans: int = 0
    """The number of plans made so far. The driver sees from it that the plan has changed."""
    first_pair: int = 0
    """The number of the current plan's first pair."""
    trials: list[list[int]] = field(default_factory=list)
    """If the plan is a list of trials, the patches of each. A trial without patches tests the
    base."""
    is_trying: bool = False
    """Whether `trials` are the first trials: of the base, and of each patch alone and unmerged."""
    playing: list[int] = field(default_factory=list)
    """The patches that have a column in the matrix. It is empty during trials."""
    shared: list[int] = field(default_factory=list)
    """Patches that have passed, and that both sides of the matrix's pairs therefore get."""
    crashed_pairs: int = 0
    """The number of pairs of the current plan that had a crash."""
    is_out_of_games: bool = False
    """Whether the stage's games are used up, so that only trials are still played."""
    merged: list[int] = field(default_factory=list)
    """The patches whose merge the next stage tests. It is set once that merge has had its trial."""


@dataclass(kw_only=True)
class Screen(Experiment):
    """An experiment that tests many patches of the engine `base` with the same games.

    It passes once it has merged the patches that passed their SPRTs. The run's next stage then
    tests that merge against the base.
    """

    METHOD, DECIDES, ADAPTS, PAIRS_AHEAD, TRACE_POINTS = "screen", True, True, 4, 128

    base: str
    patches: list[Patch]
    sprt: Sprt
    """The settings of every patch's SPRT."""
    seed: int
    """The seed for the order of the rows in each round."""
    clashes: Sequence[Sequence[int]] = ()
    """The pairs of patches that are known from the start to exclude each other."""
    options: Sequence[Sequence[str]] = ()
    """The `[name, value]` of each option that both sides get."""
    allow_forfeits: bool = False
    """Whether a crash counts as an ordinary loss, for which no patch is blamed."""
    host: str = ""
    """The host that looked up the patches' commits. It can merge them even if no other host can."""
    register: str = ""
    """The ID for the merged engine. If it is empty, an ID is made from the base's."""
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
        """Whether only one patch can be tested. The next stage then does all the testing."""
        return sum(not patch.problem for patch in self.patches) == 1

    def having(self, verdict: str) -> list[int]:
        """Return the indexes of the patches with this `verdict`. "" gives the undecided ones."""
        return [n for n, finding in enumerate(self.state.findings) if finding.verdict == verdict]

    def names(self, patches: Iterable[int]) -> list[str]:
        return [self.patches[n].name for n in patches]

    def options_of(self, patches: Iterable[int]) -> list[Option]:
        """Return the options that `patches` set. Patches that are commits set none."""
        options = (self.patches[n].option for n in patches)
        return [(name, value) for name, value in filter(None, options)]

    def test_of(self, patch: int) -> SprtTest:
        """Return the SPRT of one `patch`. Its `state` is the patch's own score, and not a copy."""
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

    # Choosing the players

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
        """Return the base with `patches` applied, as a player.

        With `unmerged`, a patch plays as its own commit, without being merged onto the base.
        """
        indexes = sorted(patches)
        merge = " ".join(str(n) for n in indexes if self.patches[n].commit)
        role = f"with {' '.join(str(n + 1) for n in indexes)}" if indexes else "base"
        if merge and unmerged:
            merge, role = f"{merge} unmerged", f"patch {indexes[0] + 1} unmerged"
        options = [
            list(option) for option in changed_options(self.options, self.options_of(indexes))
        ]
        return Patched(self.base, role, options, patches=indexes, merge=merge)

    @property
    def rows(self) -> int:
        """The number of pairs in a round: the smallest power of two that has room for `playing`."""
        return 1 << (len(self.state.playing) - 1).bit_length()

    def _sides(self, number: int) -> tuple[list[int], list[int]]:
        """Return how the matrix splits its patches between the first side and the second.

        `number` counts the pairs from the start of the current plan.
        """
        state, rows = self.state, self.rows
        row = _shuffled(rows, f"{self.seed} {state.first_pair} {number // rows}")[number % rows]
        sides: tuple[list[int], list[int]] = [], []
        # In Sylvester's matrix, an entry is -1 if its row and column share an odd number of bits.
        for column, patch in enumerate(state.playing, 1):
            sides[(row & column).bit_count() % 2].append(patch)
        return sides

    # Counting results

    def tell(self, pair: int, result: PairResult) -> None:
        state, number = self.state, pair - self.state.first_pair
        state.pairs = pair + 1
        state.is_out_of_games |= 2 * state.pairs >= self.games
        crashed = [False, False]
        for game in result:
            if not (game.on_time or self.allow_forfeits):
                crashed = [crashed[0] or game.first_forfeited, crashed[1] or game.second_forfeited]
        if state.playing:
            self._count_row(number, result, crashed)
        else:
            self._count_trial(number, crashed)

    def _count_trial(self, number: int, crashed: list[bool]) -> None:
        """Record the outcome of the plan's trial `number`, and make a new plan after the last.

        `crashed` says whether the first side crashed, and whether the second did. A crash counts
        only in a patch's first trials. The trial of the final merge sets `merged`, with which the
        screen passes.
        """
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

    def _count_row(self, number: int, result: PairResult, crashed: list[bool]) -> None:
        """Add the result of the matrix's pair `number` to the score of each undecided patch.

        `crashed` says whether the first side crashed, and whether the second did. A pair with a
        crash enters no score, and is only evidence about the crash's cause. At the end of a round,
        check each patch for a verdict. Make a new plan if one is needed.
        """
        state, sides = self.state, self._sides(number)
        if any(crashed):
            # A pair with a crash says nothing about the strength of any patch.
            state.crashed_pairs += 1
            if self._count_crash(sides, crashed):
                self.plan()
                return
        else:
            first, second = result
            for patches, side_result in zip(
                sides, (result, (_from_second_side(first), _from_second_side(second))), strict=True
            ):
                for finding in (state.findings[n] for n in patches):
                    if not finding.verdict:
                        finding.score.add(side_result)
        # The other patches' effects cancel out only over a whole round, so verdicts wait for it.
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
        """Give an undecided `patch` its verdict if its SPRT has reached one.

        A patch that would pass but is suspected of causing crashes is inconclusive instead.
        """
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
        """Count a crash as evidence about the patches on `sides`, if exactly one side crashed.

        Return True if the evidence now identifies the cause. In that case one patch has been
        failed, or a set of patches has been recorded as a clash.
        """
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
        # Another patch may have been on the suspect's side only by chance. Further crashes will
        # show that, so nothing is blamed yet.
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
        """Give `patch` a `verdict` and a `reason` without waiting for its SPRT."""
        finding = self.state.findings[patch]
        finding.verdict, finding.reason = verdict, reason

    def record_failure(self, patches: Sequence[int], verdict: str, cause: str) -> None:
        """Record that a side with `patches` could not be merged, built or started, and replan.

        This starts or continues the search for the patches that are to blame. If one patch turns
        out to fail alone, it gets `verdict`, with `cause` as the reason.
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
        """Replace the current plan, choosing what is played from the next pair on.

        The first of these that applies is chosen: the next trial of a search for a failure's cause,
        the first trials of untried patches, a matrix of undecided patches, and a trial of the final
        merge. If none applies, the plan is empty and the screen has its verdict. The driver then
        withdraws the old plan's uncounted pairs.
        """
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
        """Act on the result of the search for a failure's cause, if there was one, and reset it.

        A single patch that is to blame is set aside, and several become a clash. A failure that
        could not be reproduced is added to `unexplained`.
        """
        search, self.state.search = self.state.search, Search()
        if search.fails_again and len(search.needed) == 1:
            self.set_aside(search.needed[0], search.verdict, search.cause)
        elif search.fails_again:
            self._add_clash(search.needed, f"They fail together. {search.cause}")
        elif search.cause:
            self.state.unexplained.append(search.cause)

    def _first_trials(self) -> list[list[int]]:
        """Return the first trials that are still needed: the base's, and each untried patch's.

        The base comes first, so that no patch is blamed for a fault of the base.
        """
        trials: list[list[int]] = [] if self.state.pairs else [[]]
        for patch in self.having(""):
            if not (finding := self.state.findings[patch]).is_tried:
                trials += [[patch]] * (RETRIALS if finding.crashes.with_it else 1)
        return trials

    def _could_play(self, in_play: Sequence[int]) -> list[int]:
        """Return undecided patches that do not clash, preferring those already `in_play`."""
        return self._compatible(sorted(self.having(""), key=lambda patch: patch not in in_play))

    def _best_first(self) -> list[int]:
        """Return the patches that have passed, from the highest win rate to the lowest."""
        return sorted(self.having(PASSED), key=lambda n: -(self.test_of(n).state.win_rate or 0))

    def _compatible(self, wanted: Iterable[int], beside: Sequence[int] = ()) -> list[int]:
        """Return the patches of `wanted` that can share a side with each other and with `beside`.

        Where patches clash, the one that comes earlier in `wanted` is kept.
        """
        taken: list[int] = []
        for patch in wanted:
            side = {*beside, *taken, patch}
            if not any(side.issuperset(clash) for clash in self.state.clashes):
                taken.append(patch)
        return taken

    def is_outdated(self) -> bool:
        """Return whether replacing the matrix is worth the builds that a new one needs.

        It is if half of its patches are decided, if a decided patch makes the games one-sided, or
        if enough waiting patches could enter.
        """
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
        """Whether most pairs of the current plan keep crashing, with no patch to blame.

        The screen then ends as inconclusive, and cannot be extended.
        """
        crashed, played = self.state.crashed_pairs, self.state.pairs - self.state.first_pair
        return crashed >= UNEXPLAINED_CRASHES and 2 * crashed > played

    @property
    def is_untestable(self) -> bool:
        """Whether every patch has been skipped, which makes the run fail."""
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
        """Return each patch's LLR, for the chart."""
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
    """Return the numbers below `rows` in a random order that depends only on `seed`."""
    return Random(seed).sample(range(rows), rows)


def _from_second_side(game: GameResult) -> GameResult:
    """Return the result of `game` from the second player's point of view."""
    forfeits = game.second_forfeited, game.first_forfeited
    return GameResult(2 - game.half_points, game.repeat, *forfeits, game.on_time)


def _is_lopsided(finding: Finding) -> bool:
    """Return whether the patch's whole 95% interval is further than `LOPSIDED_ELO` from 0."""
    if not (found := finding.score.estimate):
        return False
    return (found.low or 0) > LOPSIDED_ELO or (found.high or 0) < -LOPSIDED_ELO
