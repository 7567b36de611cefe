"""Seeded simulations of `screen`, beside a separate SPRT for each patch."""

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
# The rates of errors need thousands of verdicts, and these take a sixteenth of the games.
WIDE = Sprt(0, 20)
# A separate test looks at its LLR after so many pairs, which adds 0.1% to its games.
PAIRS_BETWEEN_LOOKS = 16
PAIRS = [[(GameResult(a), GameResult(b)) for b in range(3)] for a in range(3)]


def play(gap, lot):
    first, second = lot.choices((2, 1, 0), chances(gap, DRAWS), k=2)
    return PAIRS[first][second]


def new_screen(patches, sprt, seed=1, **settings):
    named = [Patch(f"p{n}", commit=f"c{n}", is_on_base=True) for n in range(patches)]
    settings.setdefault("games", 10**7)
    return Screen(base="base", patches=named, sprt=sprt, seed=seed, **settings)


def play_screen(screen, result_of):
    """Play a screen to its verdict. Return the trees that were built, each by its patches."""
    trees = set()
    while not screen.verdict():
        first, second = screen.ask(screen.state.pairs)
        trees |= {tuple(first.patches), tuple(second.patches)}
        screen.tell(screen.state.pairs, result_of(first.patches, second.patches))
    return trees


def separate(gap, sprt, lot):
    """Return the verdict and the games of one SPRT."""
    test = SprtTest(games=10**7, sprt=sprt, new=Player("new"), base=Player("base"))
    while not (verdict := test.verdict()):
        for _ in range(PAIRS_BETWEEN_LOOKS):
            test.state.add(play(gap, lot))
        test.update_llr()
    return verdict.name, test.state.games


def screened(gains, sprt, lot, together=0):
    """Return a finished screen, its confirmation's verdict, all their games, and the builds.

    The first two patches gain `together` more if a side has both.
    """

    def strength(patches):
        return sum(gains[n] for n in patches) + together * (0 in patches and 1 in patches)

    screen = new_screen(len(gains), sprt, lot.getrandbits(31))
    trees = play_screen(screen, lambda one, other: play(strength(one) - strength(other), lot))
    merged = screen.state.merged
    verdict, games = separate(strength(merged), sprt, lot) if merged else ("", 0)
    return screen, verdict, 2 * screen.state.pairs + games, len(trees)


def savings(patches, trials, lot):
    own, alone, builds = 0, 0, []
    for _ in range(trials):
        gains = [-25 if lot.random() < 0.1 else lot.gauss(0, 3) for _ in range(patches)]
        _, _, games, trees = screened(gains, BOUNDS, lot)
        own, alone = own + games, alone + sum(separate(gain, BOUNDS, lot)[1] for gain in gains)
        builds.append(trees)
    target = {8: 0.5, 16: 0.33}.get(patches)
    report(f"{patches} patches: games over separate SPRTs", own / alone, at_most=target)
    report("  builds", fmean(builds))


def errors(what, others, trials, lot):
    """Four patches are on each bound. The rates may exceed 5% by two standard errors."""
    wrong = Counter()
    for _ in range(trials):
        gains = [WIDE.elo0] * 4 + [WIDE.elo1] * 4 + others
        lot.shuffle(gains)
        findings = screened(gains, WIDE, lot)[0].state.findings
        wrong.update((gain, one.verdict) for gain, one in zip(gains, findings, strict=True))
    allowed = round(5 + 200 * math.sqrt(0.05 * 0.95 / (4 * trials)), 1)
    report(f"{what}: false passes", 25 * wrong[WIDE.elo0, PASSED] / trials, "%", at_most=allowed)
    report("  false fails", 25 * wrong[WIDE.elo1, FAILED] / trials, "%", at_most=allowed)


def interaction(what, gain, together, trials, lot):
    passed, confirmed, wrongly = Counter(), 0, 0
    for _ in range(trials):
        gains = [gain, gain, *[-10] * 6]
        screen, verdict, _, _ = screened(gains, WIDE, lot, together)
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
    lot, trials = random.Random(1), max(int(30 * options.scale), 1)
    errors("Patches on the bounds", [], 10 * trials, lot)
    errors("The same beside one that loses 200 Elo", [-200], 10 * trials, lot)
    for what, gain, together in (
        ("Two patches mend one weakness of 30 Elo", 30, -30),
        ("Two patches gain 30 Elo only together", 0, 30),
        ("Two patches gain 30 Elo each, and lose 10 together", 30, -70),
    ):
        interaction(what, gain, together, 3 * trials, lot)
    # The ratio of one trial varies so much that 30 of them would leave it open by a tenth.
    for patches, times in ((2, 1), (4, 1), (8, 5), (16, 1)):
        savings(patches, times * trials, lot)
