import pytest

from matches.models import Match
from tests.support import mock, wait_until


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


def await_running(count):
    wait_until(lambda: Match.objects.filter(status="running").count() == count, "games to start")
