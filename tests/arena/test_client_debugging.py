"""Tests of the client's debugging aids: probes, an engine's input, and PGN with more comments."""

from pathlib import Path

import pytest

from arena.client import Arena, NotFoundError
from tests.browser import address_of
from tests.engines import python_engine
from tests.support import mock


@pytest.mark.slow
def test_a_crash_is_looked_into(shell, arena):
    arena("pool", "update", "default", "--game", "chess", "--no-book", "--depth", 1)
    arena("register", "bad", "--command", mock("--fault", "crash"))
    arena("register", "good", "--command", mock())
    arena("register", "nameless", "--command", python_engine("careless.py", "nameless"))
    token = arena("token", "tester", "--role", "operator").out.strip()
    serve = shell.start("serve", "--port", 0, "--jobs", 1)
    with Arena(address_of(serve), token) as site:
        pool = site.pool("default")
        assert pool.probe("nameless")
        strict = pool.probe("nameless", strict=True)
        failed = [check["name"] for check in strict.checks if check["status"] == "failed"]
        assert (strict.passed, failed) == (False, ["Gives `id name`"])
        pool.compare("bad", "good", games=2).wait()
        site.save_input(next(pool.games()).id, "input")
        assert Path("input").read_text().startswith("uci\nucinewgame\n")
        with pytest.raises(NotFoundError):
            site.save_input(99, "input")
        pool.export("games.pgn", comments="nodes,pv")
        assert 'n=40, pv="a2a3"}' in Path("games.pgn").read_text()
    serve.stop()
