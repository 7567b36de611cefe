"""Tests the `Screen` class with simulated results from patches whose true gains are known."""

import json
import random
from collections import Counter
from dataclasses import asdict
from itertools import combinations

import pytest

from matches.experiments.base import GameResult
from matches.experiments.screen import Screen
from matches.experiments.screen_request import builds_needed
from matches.rating.sprt import Sprt
from tests.benchmarks.screening import PAIRS, new_screen, play, play_screen

WIDE = Sprt(0, 60, alpha=0.001, beta=0.001)
DRAWN = PAIRS[1][1]
# In the first of these pairs of results the first side crashes, and in the other the second side
# does.
CRASHED = [
    (GameResult(0, first_forfeited=True), GameResult(1)),
    (GameResult(2, second_forfeited=True), GameResult(1)),
]


def simulator(gains, crashes=lambda patches: False):
    """Return a function that simulates a pair of games between two lists of patches.

    `gains` has each patch's gain in Elo. `crashes` returns whether a side with these patches
    crashes.
    """
    rng = random.Random(1)

    def result_of(*sides):
        if crashed := [n for n, side in enumerate(sides) if crashes(side)]:
            return CRASHED[rng.choice(crashed)]
        first, second = (sum(gains[n] for n in side) for side in sides)
        return play(first - second, rng)

    return result_of


def verdicts(screen):
    return [finding.verdict for finding in screen.state.findings]


def after_trials(screen):
    """Draw the trial pairs, which check that each patch can play, and return `screen`."""
    while not screen.state.playing:
        screen.tell(screen.state.pairs, DRAWN)
    return screen


@pytest.mark.parametrize(("patches", "rows"), [(2, 2), (3, 4), (5, 8), (8, 8), (16, 16)])
def test_in_a_round_each_patch_is_as_often_with_another_as_against_it(patches, rows):
    screen, together = after_trials(new_screen(patches, WIDE)), Counter()
    for pair in range(screen.state.pairs, screen.state.pairs + rows):
        first, second = (player.patches for player in screen.ask(pair))
        assert sorted([*first, *second]) == list(range(patches))
        together.update([*combinations(first, 2), *combinations(second, 2)])
    assert together == dict.fromkeys(combinations(range(patches), 2), rows // 2)


def test_good_patches_are_merged_and_their_intervals_hold_their_gains():
    gains = [70, -10, 0, 80, -30, 0, -200, 65]
    screen = new_screen(len(gains), WIDE)
    play_screen(screen, simulator(gains))
    assert verdicts(screen) == ["passed" if gain > 0 else "failed" for gain in gains]
    assert (screen.verdict().name, screen.state.merged) == ("passed", [0, 3, 7])
    found = [finding.score.estimate for finding in screen.state.findings]
    assert sum(one.low < gain < one.high for one, gain in zip(found, gains, strict=True)) >= 7


def test_a_patch_that_loses_a_great_deal_leaves_as_soon_as_it_has_failed():
    screen, result_of = new_screen(8, Sprt(0, 10)), simulator([5] * 7 + [-300])
    while not screen.having("failed"):
        first, second = screen.ask(screen.state.pairs)
        screen.tell(screen.state.pairs, result_of(first.patches, second.patches))
    assert screen.state.playing == list(range(7))


def test_a_smaller_matrix_has_passed_patches_on_both_sides_and_failed_ones_on_neither():
    screen = after_trials(new_screen(4, WIDE))
    screen.set_aside(0, "passed", "")
    assert not screen.is_outdated()
    screen.set_aside(1, "failed", "")
    assert screen.is_outdated()
    screen.plan()
    asked = (screen.ask(screen.state.pairs + n) for n in range(2))
    sides = {tuple(player.patches) for pairing in asked for player in pairing}
    assert sides == {(0,), (0, 2), (0, 3), (0, 2, 3)}


def test_at_most_sixteen_patches_are_in_play_and_the_others_get_their_turn():
    gains, most = [-10] * 20 + [90], 0
    screen, result_of = new_screen(len(gains), WIDE), simulator(gains)

    def counted(first, second):
        nonlocal most
        most = max(most, len(set(first) ^ set(second)))
        return result_of(first, second)

    play_screen(screen, counted)
    assert (most, verdicts(screen)) == (16, ["failed"] * 20 + ["passed"])


def test_patches_that_clash_take_turns_and_the_better_one_is_merged():
    screen = new_screen(3, WIDE, clashes=[[0, 1]])
    trees = play_screen(screen, simulator([70, 200, 80]))
    assert not any({0, 1} <= set(tree) for tree in trees)
    assert (verdicts(screen), screen.state.merged) == (["passed"] * 3, [1, 2])


@pytest.mark.parametrize("share", [1, 0.2])
@pytest.mark.parametrize("culprits", [{2}, {1, 2, 6}])
def test_patches_that_crash_are_found_and_spoil_no_others(culprits, share):
    rng, gains = random.Random(2), [30, -10, 30, 30, -10, -10, 30, 30]
    screen = new_screen(8, Sprt(0, 20, alpha=0.001, beta=0.001))
    play_screen(
        screen, simulator(gains, lambda side: any(rng.random() < share for _ in culprits & {*side}))
    )
    guilty = {n for n, finding in enumerate(screen.state.findings) if finding.causes_crashes}
    assert guilty == culprits
    assert screen.state.merged == sorted({0, 2, 3, 6, 7} - culprits)


@pytest.mark.parametrize("by_chance", [0, 0.02])
def test_patches_that_crash_only_together_take_turns(by_chance):
    rng, screen = random.Random(4), new_screen(4, WIDE)

    def crashes(side):
        return {0, 1} <= set(side) or rng.random() < by_chance

    play_screen(screen, simulator([70, 150, 70, 0], crashes))
    assert (verdicts(screen), screen.state.merged) == (["passed"] * 3 + ["failed"], [1, 2])


def test_no_patch_is_blamed_for_the_crashes_of_the_base():
    rng, screen = random.Random(3), new_screen(8, WIDE)
    play_screen(screen, simulator([70] * 4 + [-10] * 4, lambda _: rng.random() < 0.1))
    assert verdicts(screen) == ["passed"] * 4 + ["failed"] * 4
    assert not any(finding.causes_crashes for finding in screen.state.findings)


def test_a_base_that_always_crashes_ends_the_screen_without_a_verdict_on_any_patch():
    screen = new_screen(4, WIDE)
    play_screen(screen, simulator([0] * 4, lambda _: True))
    assert (screen.verdict().name, verdicts(screen)) == ("inconclusive", [""] * 4)
    assert screen.state.pairs < 200


@pytest.mark.parametrize("broken", [{5}, {0, 7}, {3, 4}, {1, 2, 6}])
def test_the_smallest_set_that_does_not_build_is_found(broken):
    screen, result_of = after_trials(new_screen(8, WIDE)), simulator([90] * 8)
    while not screen.verdict():
        sides = [player.patches for player in screen.ask(screen.state.pairs)]
        if unbuilt := [side for side in sides if broken <= set(side)]:
            screen.record_failure(unbuilt[0], "skipped", "No luck.")
        else:
            screen.tell(screen.state.pairs, result_of(*sides))
    assert len(screen.state.merged) == 7
    assert not broken <= set(screen.state.merged)
    assert screen.state.clashes == ([sorted(broken)] if len(broken) > 1 else [])
    assert screen.having("skipped") == ([] if len(broken) > 1 else sorted(broken))


@pytest.mark.parametrize("failures", [1, 2, 3, 50])
@pytest.mark.parametrize("after_pairs", [1, 30])
def test_no_patch_is_blamed_for_a_machine_that_fails_for_a_while(failures, after_pairs):
    """A failure to rebuild the base makes the run fail, and the user then repairs the machine.

    So the simulated failures end as soon as one of them hits the base.
    """
    screen, result_of, built = new_screen(3, WIDE), simulator([90] * 3), set()
    while not screen.verdict():
        players = screen.ask(screen.state.pairs)
        new = [player for player in players if player.merge not in built]
        if new and failures and screen.state.pairs >= after_pairs:
            failures = failures - 1 if new[0].patches else 0
            if new[0].patches:
                screen.record_failure(new[0].patches, "skipped", "The disk is full.")
        else:
            built.update(player.merge for player in players)
            screen.tell(screen.state.pairs, result_of(*(player.patches for player in players)))
        if screen.state.pairs == 29:
            built.clear()
    assert (screen.state.merged, screen.state.clashes) == ([0, 1, 2], [])


def test_a_failure_that_does_not_repeat_costs_one_trial():
    screen = after_trials(new_screen(16, WIDE))
    screen.record_failure(range(16), "skipped", "The network was down.")
    assert screen.state.trials == [list(range(16))]
    screen.tell(screen.state.pairs, DRAWN)
    assert screen.state.playing == list(range(16))


def test_an_innocent_patch_is_not_said_to_crash_together_with_a_guilty_one():
    for seed in range(100):
        rng, screen = random.Random(seed), after_trials(new_screen(16, Sprt(0, 1), seed))
        while not screen.having("failed"):
            has_it = 0 in screen.ask(screen.state.pairs)[1].patches
            screen.tell(screen.state.pairs, CRASHED[has_it] if rng.random() < 0.2 else DRAWN)
        assert (screen.having("failed"), screen.state.clashes) == ([0], [])


def test_patches_that_have_passed_are_confirmed_when_the_games_run_out():
    screen = new_screen(3, Sprt(0, 20), games=600)
    play_screen(screen, simulator([300, 10, 10]))
    assert (verdicts(screen), screen.state.merged) == (["passed", "", ""], [0])
    assert screen.state.pairs == 301


def test_games_that_repeat_each_other_decide_nothing():
    screen = new_screen(4, WIDE)
    won = (GameResult(2, repeat=True), GameResult(2, repeat=True))
    play_screen(screen, lambda *_: won)
    assert (screen.verdict().name, verdicts(screen)) == ("inconclusive", ["inconclusive"] * 4)


def test_a_screen_that_is_stored_after_each_pair_goes_the_same_way():
    gains = [70, 0, -200, 80, 0]
    whole, stored, result_of = new_screen(5, WIDE), new_screen(5, WIDE), simulator(gains)
    play_screen(whole, simulator(gains))
    while not stored.verdict():
        first, second = stored.ask(stored.state.pairs)
        stored.tell(stored.state.pairs, result_of(first.patches, second.patches))
        stored = Screen.restored(json.loads(json.dumps(asdict(stored))))
    assert stored.state == whole.state


@pytest.mark.parametrize(("patches", "at_first"), [(2, 4), (4, 12), (8, 24), (16, 48)])
def test_the_builds_are_counted_before_the_start(patches, at_first):
    """The first matrix has twice as many sides as rows. Each patch and the base have a trial."""
    first, in_all = builds_needed(new_screen(patches, WIDE))
    gains = [70 if n % 3 == 2 else -10 for n in range(patches)]
    assert first == at_first
    assert in_all == pytest.approx(
        len(play_screen(new_screen(patches, WIDE), simulator(gains))), 0.3
    )
