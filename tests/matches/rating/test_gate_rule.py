from fractions import Fraction

from matches.rating.gate import FixedRule, GameScore, Score, SprtRule
from matches.rating.sprt import Sprt


def verdict(rule, **score):
    reached = rule.verdict(Score(**score))
    return reached and reached.name


def test_score_exactly_at_threshold_keeps_the_champion():
    assert verdict(FixedRule(400), wins=220, losses=180) == "failed"
    assert verdict(FixedRule(400), wins=220, draws=1, losses=179) == "passed"


def test_the_threshold_is_not_rounded_through_a_float():
    assert verdict(FixedRule(100, Fraction("0.57")), wins=57, losses=43) == "failed"


def test_only_stop_early_decides_before_the_last_game():
    early = FixedRule(400, stop_early=True)
    assert verdict(FixedRule(400), wins=222) is None
    assert verdict(early, wins=220) is None
    assert verdict(early, wins=222) == "passed"
    assert verdict(early, losses=178) is None
    assert verdict(early, losses=180) == "failed"


def test_sprt_skips_a_pair_only_when_both_games_repeat():
    rule = SprtRule(100, sprt=Sprt(0, 10))
    both = rule.add_pair(Score(), GameScore(2, repeat=True), GameScore(2, repeat=True))
    one = rule.add_pair(Score(), GameScore(2, repeat=True), GameScore(1))
    assert (both.pentanomial, one.pentanomial) == ((0, 0, 0, 0, 0), (0, 0, 0, 1, 0))


def test_a_majority_of_repeats_is_inconclusive_even_with_a_winning_score():
    assert verdict(FixedRule(6), wins=6, repeats=4) == "inconclusive"
    assert verdict(FixedRule(400), wins=20, repeats=18) == "inconclusive"
    assert verdict(FixedRule(6), wins=6, repeats=3) == "passed"


def test_sprt_that_reaches_its_games_is_inconclusive():
    assert verdict(SprtRule(10, sprt=Sprt(0, 10)), draws=10, llr=0.1) == "inconclusive"
