"""Tests the warning about open matches when an update disables an engine."""

from arena.wording.remedies import word
from matches.services.runs.aborting import update_engine
from tests.support import TESTER


def test_disabling_by_an_update_warns_of_open_matches_in_each_interfaces_words(pool):
    pool.schedule(2, "--engine", "a")
    assert update_engine("a", max_parallel=3, actor=TESTER)[1] == []
    engine, [warning] = update_engine("a", name="Old", enabled=False, actor=TESTER)
    assert (engine.name, engine.enabled, engine.max_parallel) == ("Old", False, 3)
    assert "2 unfinished matches" in warning.text
    assert "`abort engine a --all-open`" in word(warning, "command")
    assert "--all-open" not in word(warning, "api") + word(warning, "admin")
