"""Tests that a Go engine cannot void many of its losses by disputing the dead stones."""

from matches.models import Run
from tests.matches.play import finish, fresh, start, take


def play(wins, disputes):
    """Report `disputes` disputed games, each after `wins` valid games."""
    for _ in range(disputes):
        for _ in range(wins):
            finish(take(), "white")
        finish(take(), "void", termination="disputed", reason="They disagree.")


def test_a_run_stops_at_frequent_disputes_that_are_not_in_a_row(pool):
    run = start(100)
    play(wins=2, disputes=2)
    assert fresh(run).status == Run.Status.ACTIVE
    play(wins=2, disputes=1)
    assert fresh(run).status == Run.Status.FAILED
    assert "3 games were void over the dead stones, beside 6 that counted" in fresh(run).message


def test_a_run_goes_on_after_rare_disputes(pool):
    run = start(100, size=100)
    play(wins=20, disputes=3)
    assert fresh(run).status == Run.Status.ACTIVE
