"""Tests that the client uploads all of an agent's own code."""

from pathlib import Path

import pytest

from arena.client import Arena
from tests.runner.test_agent_modules import PLAYER, POLICY, write


@pytest.mark.slow
def test_an_agents_code_may_be_overwritten_once_it_is_registered(home, mark, new_database):
    new_database(Path("site/arena.sqlite3"))
    code = {
        "play.py": PLAYER.format("from net import policy"),
        "net/play.py": PLAYER.format("from . import policy"),
        "net/policy.py": POLICY,
    }
    write(code)
    with Arena.local(home=Path("site").absolute()) as arena:
        pool = arena.pool("four", game="openspiel:connect_four", nodes=1)
        pool.register("by-file", agent="play.py:load")
        pool.register("by-module", agent="net.play:load")
        write(dict.fromkeys(code, "raise SystemExit"))
        games = pool.run(2).wait().games()
        assert [game.data["termination"] for game in games] == ["game_over"] * 2
