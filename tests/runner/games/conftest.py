"""Provides fixtures that play single games through the referee, without a database."""

from dataclasses import replace

import pytest

from registry import games
from registry.conditions import CONDITIONS, Conditions
from runner.games import referee
from runner.games.engine_pool import EnginePool
from runner.games.process.poller import ProcessPoller
from runner.job import Job, Limit, Seat
from tests.support import mock


def player(command, **details):
    """Return a `Seat` that runs `command`. `details` are further fields of the seat."""
    return Seat(details.pop("name", "mock"), command, **details)


@pytest.fixture
def engines(mark):
    """Return a pool of engine processes, which all end with the test."""
    with ProcessPoller() as poller:
        yield EnginePool(poller)


@pytest.fixture
def play(engines):
    """Return a function that plays one game and returns its `Played`.

    Each side is a command or a `Seat`, and defaults to the mock engine. Other keyword arguments are
    conditions or fields of the `Job`. The engines are closed after the game unless `reuse_engines`
    is true.
    """

    def play(white=None, black=None, *, game="chess", limit=Limit(depth=1), **more):  # noqa: B008
        seats = []
        for side in (white or mock(), black or mock()):
            seat = player(side) if isinstance(side, str) else side
            own_limit = limit if seat.limit == Limit() else seat.limit
            usual = "".join(games.spec(game).protocols[:1])
            spoken = {"protocol": seat.protocol or usual, "protocol_is_guess": not seat.protocol}
            seats.append(replace(seat, limit=own_limit, **spoken))
        conditions = {
            name: more.pop(name) for name in CONDITIONS.keys() & more.keys() - {"variant"}
        }
        job = Job(
            game,
            *seats,
            Conditions(**{"timeout": 500, "reuse_engines": False} | conditions),
            **more,
        )
        return referee.play(job, engines)

    return play
