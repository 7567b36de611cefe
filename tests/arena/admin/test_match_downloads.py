"""Tests of downloading the games that are selected in the list of matches."""

import pytest

from matches.models import Match
from tests.arena.admin.pages import listing
from tests.matches.play import finish, start, take


@pytest.mark.parametrize(("action", "games"), [("download", 1), ("download_all", 2)])
def test_excluded_games_are_downloaded_only_on_request(pool, browser, action, games):
    start(2)
    for record in ("1. e4 1-0", "1. d4 1-0"):
        finish(take(), "white", record=record)
    ids = list(Match.objects.values_list("pk", flat=True))
    Match.objects.filter(pk=ids[0]).update(exclusion="a bad machine")
    response = browser("viewer").post(listing(Match), {"action": action, "_selected_action": ids})
    assert response.getvalue().count(b"[Result ") == games
