"""Provides the mock engines, job sources and in-process site that the runner's tests share."""

import httpx
import pytest

from arena.services import accounts
from arena.services.roles import Role
from matches.models import Match
from registry.services import site
from runner import tasks
from runner.services import workers
from tests.support import TESTER, mock, wait_until


@pytest.fixture
def register(arena):
    """Return a function that registers mock engines, given as ID=flags.

    The pool has no book, so the engines play their scripted game from the start position.
    """
    arena("pool", "update", "default", "--no-book", "--depth", 1)

    def register(**engines):
        for id, flags in engines.items():
            arena("register", id, "--command", mock(*flags))

    return register


@pytest.fixture
def release_file(tmp_path):
    """Return a path that does not exist yet. Engines that `--wait-for` it think until it does."""
    return tmp_path / "go"


@pytest.fixture
def site_in_process(db, client, settings, monkeypatch):
    """Route a host's HTTP requests to Django's test client, with a controller's token.

    Return a list to which a test may add faults. A fault is a function that takes the next response
    and returns another one or raises. Each fault is used once.
    """
    settings.ARENA_TOKEN = accounts.make_token("far", Role.CONTROLLER, actor=TESTER)
    faults = []

    def answer(request):
        headers = {"Authorization": f"Token {settings.ARENA_TOKEN}"}
        path, body = request.url.raw_path.decode(), request.read()
        given = client.generic(request.method, path, body, "application/json", headers=headers)
        response = httpx.Response(
            given.status_code, headers=given.items(), content=given.getvalue()
        )
        return faults.pop(0)(response) if faults else response

    transport = httpx.MockTransport(answer)
    connection = httpx.Client(base_url="http://testserver/api/v1/", transport=transport)
    monkeypatch.setattr(site, "_client", lambda *_: connection)
    return faults


# Each kind of job source is selected by this `url` in a worker's configuration.
SOURCES = {"database": "", "http": "http://testserver"}


@pytest.fixture(params=SOURCES)
def connect(request, arena, tmp_path, site_in_process):
    """Queue one game, and return a function that signs on a named worker and returns its source.

    A test that uses this fixture runs once for each of `SOURCES`.
    """
    (tmp_path / "net").write_text("weights")
    arena("pool", "update", "default", "--game", "chess", "--no-book")
    stored = ["--artifact", "net", "--store", "--option", "Hash=1"]
    arena("register", "a", "--command", "cat {artifact:net}", *stored)
    arena("register", "b", "--command", "./b {seed}")
    arena("run", "--games", 1, "--tc", "10+0.1", "--detach")

    def connect(name):
        config = workers.WorkerConfig(name, 1, url=SOURCES[request.param])
        source = tasks.source_for(config, lambda: True)
        source.sign_on()
        return source

    return connect


@pytest.fixture
def source(connect):
    """Return the job source of a worker called "first", for which one game is waiting."""
    return connect("first")


def await_running(count):
    """Wait until exactly `count` matches are running."""
    wait_until(lambda: Match.objects.filter(status="running").count() == count, "games to start")


def settle(source, lease, ending):
    """Settle the first game of `lease` with `ending`. None hands the game back unplayed."""
    source.settle(lease, {lease.games[0].match: ending})
