"""Provides the pool that most tests of the ledger use."""

import pytest


@pytest.fixture
def pool(trio):
    """Return the command runner, with the engines a, b and c in a chess pool without a book.

    The pool's game is set, so a run schedules its games without first probing an engine.
    """
    trio("pool", "update", "default", "--game", "chess", "--no-book")
    return trio
