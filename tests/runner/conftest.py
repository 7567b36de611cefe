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
    """Registers mock engines, given as ID=flags, in a pool that plays their scripted game."""
    arena("pool", "update", "default", "--no-book", "--depth", 1)

    def register(**engines):
        for id, flags in engines.items():
            arena("register", id, "--command", mock(*flags))

    return register


@pytest.fixture
def gate_file(tmp_path):
    """Engines given `--wait-for` this file think until it exists."""
    return tmp_path / "go"


@pytest.fixture
def site_in_process(db, client, settings, monkeypatch):
    """What a host sends to its site is answered by Django's test client. Returns a list of
    functions, each of which takes the place of the next response."""
    settings.ARENA_TOKEN = accounts.make_token("far", Role.CONTROLLER, actor=TESTER)
    mishaps = []

    def answer(request):
        headers = {"Authorization": f"Token {settings.ARENA_TOKEN}"}
        path, body = request.url.raw_path.decode(), request.read()
        given = client.generic(request.method, path, body, "application/json", headers=headers)
        response = httpx.Response(
            given.status_code, headers=given.items(), content=given.getvalue()
        )
        return mishaps.pop(0)(response) if mishaps else response

    transport = httpx.MockTransport(answer)
    connection = httpx.Client(base_url="http://testserver/api/v1/", transport=transport)
    monkeypatch.setattr(site, "_client", lambda *_: connection)
    return mishaps


SOURCES = {"database": "", "http": "http://testserver"}


@pytest.fixture(params=SOURCES)
def connect(request, arena, tmp_path, site_in_process):
    """Makes a named worker's source, with one game waiting."""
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
    return connect("first")


def await_running(count):
    wait_until(lambda: Match.objects.filter(status="running").count() == count, "games to start")


def settle(source, lease, ending):
    """End the first game of a lease."""
    source.settle(lease, {lease.games[0].match: ending})
