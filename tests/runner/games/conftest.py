import os
import shlex

import pytest

from runner.games import catalog
from runner.games.seating import Seating
from runner.games.table import Table
from runner.games.values import Deadlines, Limit, Player, Setup
from tests.support import mock


def player(command, **details):
    return Player(details.pop("name", "mock"), tuple(shlex.split(command)), **details)


@pytest.fixture
def seating(mark):
    with Table(dict(os.environ)) as table:
        yield Seating(table)


@pytest.fixture
def play(seating):
    """Plays one game. A side is a command or a Player."""

    def play(white=None, black=None, *, game="chess", **conditions):
        sides = [side or mock() for side in (white, black)]
        players = [player(side) if isinstance(side, str) else side for side in sides]
        conditions = {"limit": Limit(depth=1), "deadlines": Deadlines(grace=0.5)} | conditions
        return catalog.play(game, Setup(*players, **conditions), seating)

    return play
