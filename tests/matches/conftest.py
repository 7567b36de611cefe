import pytest


@pytest.fixture
def pool(trio):
    """Three engines in a pool that knows its game, so that runs schedule at once."""
    trio("pool", "update", "default", "--game", "chess", "--no-book")
    return trio
