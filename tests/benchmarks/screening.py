"""Simulates `screen`, to measure its error rates and its savings over one SPRT for each patch.

The simulations are seeded.
"""

import math
import random
from collections import Counter
from statistics import fmean

from matches.experiments.base import FAILED, PASSED, GameResult, Player
from matches.experiments.screen import Patch, Screen
from matches.experiments.sprt import SprtTest
from matches.rating.sprt import Sprt
from tests.benchmarks.statistics import chances
from tests.benchmarks.tools import report

DRAWS = 0.3
# The bounds are logistic, so that a gain can be set exactly on one of them.
BOUNDS = Sprt(0, 5)
# Error rates need thousands of verdicts, and these wider bounds take a sixteenth of the games.
WIDE = Sprt(0, 20)
# A separate SPRT checks its LLR only after this many pairs, which adds 0.1% to its games.
PAIRS_BETWEEN_LOOKS = 16
PAIRS = [[(GameResult(a), GameResult(b)) for b in range(3)] for a in range(3)]


def play(gap, rng):
    """Return a random result for a pair whose first player is `gap` Elo stronger."""
    first, second = rng.choices((2, 1, 0), chances(gap, DRAWS), k=2)
    return PAIRS[first][second]


def new_screen(patches, sprt, seed=1, **settings):
    """Return a `Screen` of this many made-up `patches`, which are all commits."""
    named = [Patch(f"p{n}", commit=f"c{n}", is_on_base=True) for n in range(patches)]
    settings.setdefault("games", 10**7)
    return Screen(base="base", patches=named, sprt=sprt, seed=seed, **settings)


def play_screen(screen, result_of):
    """Play `screen` to its verdict, and return the set of builds, each as a tuple of patches.

    `result_of` gets the patches of a pair's two sides, and returns the pair's result.
    """
    trees = set()
    while not screen.verdict():
        first, second = screen.ask(screen.state.pairs)
        trees |= {tuple(first.patches), tuple(second.patches)}
        screen.tell(screen.state.pairs, result_of(first.patches, second.patches))
    return trees


def separate(gap, sprt, rng):
    """Simulate one SPRT of a patch that gains `gap` Elo. Return its verdict and number of games."""
    test = SprtTest(games=10**7, sprt=sprt, new=Player("new"), base=Player("base"))
    while not (verdict := test.verdict()):
        for _ in range(PAIRS_BETWEEN_LOOKS):
            test.state.add(play(gap, rng))
        test.update_llr()
    return verdict.name, test.state.games


def screened(gains, sprt, rng, together=0):
    """Simulate a screen of patches with these Elo `gains`, and the test that confirms its merge.

    Return the finished screen, the confirmation's verdict ("" if nothing was merged), the games of
    both, and the number of builds. A side that has both of the first two patches gains `together`
    more Elo.
    """

    def strength(patches):
        return sum(gains[n] for n in patches) + together * (0 in patches and 1 in patches)

    screen = new_screen(len(gains), sprt, rng.getrandbits(31))
    trees = play_screen(screen, lambda one, other: play(strength(one) - strength(other), rng))
    merged = screen.state.merged
    verdict, games = separate(strength(merged), sprt, rng) if merged else ("", 0)
    return screen, verdict, 2 * screen.state.pairs + games, len(trees)


def savings(patches, trials, rng):
    """Report a screen's games over those of separate SPRTs, for this many random `patches`."""
    own, alone, builds = 0, 0, []
    for _ in range(trials):
        gains = [-25 if rng.random() < 0.1 else rng.gauss(0, 3) for _ in range(patches)]
        _, _, games, trees = screened(gains, BOUNDS, rng)
        own, alone = own + games, alone + sum(separate(gain, BOUNDS, rng)[1] for gain in gains)
        builds.append(trees)
    target = {8: 0.5, 16: 0.33}.get(patches)
    report(f"{patches} patches: games over separate SPRTs", own / alone, at_most=target)
    report("  builds", fmean(builds))


def errors(what, others, trials, rng):
    """Report the rates of false passes and false fails, with four patches on each SPRT bound.

    `others` has the gains of any further patches. The rates may exceed 5% by two standard errors.
    """
    wrong = Counter()
    for _ in range(trials):
        gains = [WIDE.elo0] * 4 + [WIDE.elo1] * 4 + others
        rng.shuffle(gains)
        findings = screened(gains, WIDE, rng)[0].state.findings
        wrong.update((gain, finding.verdict) for gain, finding in zip(gains, findings, strict=True))
    allowed = round(5 + 200 * math.sqrt(0.05 * 0.95 / (4 * trials)), 1)
    report(f"{what}: false passes", 25 * wrong[WIDE.elo0, PASSED] / trials, "%", at_most=allowed)
    report("  false fails", 25 * wrong[WIDE.elo1, FAILED] / trials, "%", at_most=allowed)


def interaction(what, gain, together, trials, rng):
    """Report what a screen makes of two patches that interact.

    Each gains `gain` Elo alone, and a side that has both gains `together` more.
    """
    passed, confirmed, wrongly = Counter(), 0, 0
    for _ in range(trials):
        gains = [gain, gain, *[-10] * 6]
        screen, verdict, _, _ = screened(gains, WIDE, rng, together)
        merged = screen.state.merged
        passed[len({0, 1}.intersection(merged))] += 1
        truth = sum(gains[n] for n in merged) + together * (0 in merged and 1 in merged)
        confirmed += verdict == PASSED
        wrongly += verdict == PASSED and truth <= 0
    shares = ", ".join(f"{n}: {passed[n] / trials:.0%}" for n in range(3))
    print(f"{what}. How many of the two pass: {shares}")
    report("  confirmed", 100 * confirmed / trials, "%")
    report("  confirmed, although the merge gains nothing", 100 * wrongly / trials, "%", at_most=5)


def measure(options):
    rng, trials = random.Random(1), max(int(30 * options.scale), 1)
    errors("Patches on the bounds", [], 10 * trials, rng)
    errors("The same beside one that loses 200 Elo", [-200], 10 * trials, rng)
    for what, gain, together in (
        ("Two patches mend one weakness of 30 Elo", 30, -30),
        ("Two patches gain 30 Elo only together", 0, 30),
        ("Two patches gain 30 Elo each, and lose 10 together", 30, -70),
    ):
        interaction(what, gain, together, 3 * trials, rng)
    # The ratio varies so much between trials that 30 of them would leave it uncertain by a tenth.
    for patches, times in ((2, 1), (4, 1), (8, 5), (16, 1)):
        savings(patches, times * trials, rng)
