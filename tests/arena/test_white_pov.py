"""Tests of `white_pov`, the setting for an engine that reports scores from White's side."""

import json

from arena.admin import links
from registry.models import Engine
from runner.services import jobs
from tests.engines import python_engine
from tests.support import mock

WINNING = python_engine("xboard.py", "whitepov", "score=700")


def switches():
    """Return `white_pov` for each engine whose ID begins with x."""
    return dict(Engine.objects.filter(pk__startswith="x").values_list("pk", "white_pov"))


def test_autoplay_does_not_resign_black_when_it_is_winning(arena):
    sides = ("--white", mock("--random", 1), "--black", WINNING, "--depth", 2, "--no-book")
    command = ("autoplay", *sides, "--resign-score", 500, "--max-actions", 4)
    assert "Black resigns by score" in arena(*command).out
    assert "Draw after the limit of 4 actions" in arena(*command, "--white-pov").out


def test_the_switch_is_part_of_an_engine_and_reaches_its_games(arena):
    arena("register", "x", "--command", WINNING, "--white-pov")
    arena("clone", "x", "x2")
    arena("clone", "x", "x3", "--no-white-pov")
    assert switches() == {"x": True, "x2": True, "x3": False}
    assert [row["white_pov"] for row in json.loads(arena("list", "--json").out)].count(True) == 2
    assert jobs.seat(Engine.objects.get(pk="x2")).white_pov
    assert "with another point of view" in arena.refused("register", "x", "--command", WINNING)


def test_the_site_sets_shows_and_clones_the_switch(show, browser):
    show(Engine, "register").send(id="x", command=WINNING, white_pov="on")
    engine = Engine.objects.get(pk="x")
    assert "From White's side" in browser("viewer").get(links.page_of(engine)).text
    show(engine, "clone").send(id="x2")
    assert switches() == {"x": True, "x2": True}
