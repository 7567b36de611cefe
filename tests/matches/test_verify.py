"""Tests that `verify` finds each kind of inconsistency in the ledger."""

import pytest

from matches.models import EngineTally, Match, PairTally, RatingChange, ResultTally, Run
from registry.models import Engine
from tests.matches.play import play_out, start


@pytest.mark.parametrize(
    ("model", "change", "message"),
    [
        (Engine, {"rating": 1600}, "is rated 1600"),
        (PairTally, {"scheduled": 7}, "has scheduled 7"),
        (ResultTally, {"draws": 7}, "has draws 7"),
        (EngineTally, {"forfeits": 2}, "has forfeits 2"),
        (RatingChange, {"delta": 1}, "changed a by +1"),
        (Match, {"result": "draw"}, "its games give +0"),
        (Match, {"status": "reported"}, "its batch is finalized"),
        (Run, {"played": 1}, "scheduled and played"),
    ],
)
def test_verify_finds_each_kind_of_damage(pool, model, change, message):
    start(2, engine="a")
    play_out("a")
    pool("verify")
    model.objects.update(**change)
    assert message in pool("verify", code=1).out
