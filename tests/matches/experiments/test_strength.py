"""Tests when a fixed-length test or an SPRT reaches a verdict, and which verdict it reaches."""

from matches.experiments.base import GameResult, Player
from matches.experiments.fixed import FixedRule
from matches.experiments.sprt import SprtTest
from matches.experiments.strength import Score
from matches.rating.sprt import Sprt

SIDES = {"new": Player("a"), "base": Player("b")}


def fixed(games, **settings):
    return FixedRule(games=games, **SIDES, **settings)


def sprt(games):
    return SprtTest(games=games, sprt=Sprt(0, 10), **SIDES)


def verdict(test, **score):
    """Give `test` this score, and return the name of its verdict, or None if it has none yet."""
    test.state = Score(**score)
    reached = test.verdict()
    return reached and reached.name


def test_score_exactly_at_threshold_keeps_the_champion():
    assert verdict(fixed(400), wins=220, losses=180) == "failed"
    assert verdict(fixed(400), wins=220, draws=1, losses=179) == "passed"


def test_the_threshold_is_not_rounded_through_a_float():
    assert verdict(fixed(100, threshold="0.57"), wins=57, losses=43) == "failed"


def test_only_stop_early_decides_before_the_last_game():
    early = fixed(400, stop_early=True)
    assert verdict(fixed(400), wins=222) is None
    assert verdict(early, wins=220) is None
    assert verdict(early, wins=222) == "passed"
    assert verdict(early, losses=178) is None
    assert verdict(early, losses=180) == "failed"


def test_sprt_skips_a_pair_only_when_both_games_repeat():
    both, one = sprt(100), sprt(100)
    both.tell(0, (GameResult(2, repeat=True), GameResult(2, repeat=True)))
    one.tell(0, (GameResult(2, repeat=True), GameResult(1)))
    assert (both.state.pentanomial, one.state.pentanomial) == ([0, 0, 0, 0, 0], [0, 0, 0, 1, 0])


def test_a_majority_of_repeats_is_inconclusive_even_with_a_winning_score():
    assert verdict(fixed(6), wins=6, repeats=4) == "inconclusive"
    assert verdict(fixed(400), wins=20, repeats=18) == "inconclusive"
    assert verdict(fixed(6), wins=6, repeats=3) == "passed"


def test_sprt_that_reaches_its_games_is_inconclusive():
    assert verdict(sprt(10), draws=10, llr=0.1) == "inconclusive"
