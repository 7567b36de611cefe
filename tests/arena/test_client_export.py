"""Tests that the client's `export` chooses the same games as the command."""

from pathlib import Path

import pytest

from arena.client import Arena
from tests.browser import address_of
from tests.matches.test_export import games, marks  # noqa: F401 (a fixture)


@pytest.mark.slow
def test_the_keywords_choose_the_games(shell, games):  # noqa: F811
    token = games("token", "reader", "--role", "viewer").out.strip()
    serve = shell.start("serve", "--port", 0, "--jobs", 0)
    with Arena(address_of(serve), token) as site:

        def exported(**keywords):
            site.pool("default").export("games.pgn", **keywords)
            return Path("games.pgn").read_text()

        assert marks(exported()) == ["", "repeat", "", "unrated"]
        assert marks(exported(include_excluded=True))[2] == "excluded"
        assert '[Round "1"]' in exported(fitted=True)
        assert marks(exported(fitted=True)) == marks(exported(tc="7200")) == [""]
        assert '[Round "4"]' in exported(tc="7200")
    serve.stop()
