"""Tests that a large pool's leaderboard shows the last fit as `updating` instead of waiting."""

import threading

import pytest

from matches.rating import fit
from matches.selectors import standings
from tests.support import wait_until


@pytest.mark.django_db(transaction=True)
def test_the_last_fit_is_shown_as_updating_until_the_new_one_is_made(api, pool, monkeypatch):
    def games(query=""):
        rows = api(f"GET leaderboard/{query}")
        return sum(row["fitted_games"] for row in rows) // 2, rows[0]["updating"]

    def slowly(*arguments, solve=fit.solve):
        may_finish.wait(30)
        return solve(*arguments)

    monkeypatch.setattr(standings, "MANY_ENGINES", 2)
    may_finish = threading.Event()
    pool.win(pool.schedule(1)[0], "white")
    assert games("?wait=true") == (1, False)
    pool.win(pool.schedule(1)[0], "white")
    monkeypatch.setattr(fit, "solve", slowly)
    assert games() == (1, True)
    may_finish.set()
    wait_until(lambda: games() == (2, False), "the new fit")
    pool.win(pool.schedule(1)[0], "white")
    assert sum(row["fitted_games"] for row in pool.json("leaderboard")) == 6
    # Each request for a stale fit has started a timer, which must not fire during another test.
    for thread in threading.enumerate():
        if isinstance(thread, threading.Timer):
            thread.cancel()
            thread.join()
