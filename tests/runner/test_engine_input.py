# ruff: noqa: F811 (a fixture is imported, and used)
"""Tests that a faulty engine's input gets from the worker to the command, the API and the site."""

import pytest

from arena.admin import links
from matches.models import GameRecord, Match
from tests.arena.api.conftest import api  # noqa: F401
from tests.arena.conftest import browser, pool  # noqa: F401
from tests.matches.play import finish, start, take
from tests.runner.in_process import work  # noqa: F401
from tests.support import mock


@pytest.mark.slow
def test_the_input_is_all_that_the_process_has_read(arena, register, work, tmp_path):
    journal = tmp_path / "journal"
    register(good=[])
    arena("pool", "update", "default", "--game", "chess")
    command = mock("--fault", "crash", "--in-game", 3, "--journal", journal)
    arena("register", "bad", "--command", command, "--option", "Skill Level=3")
    arena("run", "--games", 3, "--batch-size", 3, "--unrated", "--detach")
    work()
    crashed = Match.objects.get(termination="crash")
    read = "".join(line.partition(" ")[2] for line in journal.read_text().splitlines(True))
    assert read.startswith("uci\nsetoption name Skill Level value 3\n")
    assert read.count("ucinewgame") == 3
    assert arena("show", crashed.pk, "--input").out == read
    assert f"show {crashed.pk} --input" in arena("show", crashed.pk).err
    assert "input" not in arena.json("show", crashed.pk)["diagnostics"]
    assert GameRecord.objects.filter(diagnostics__has_key="input").count() == 1


@pytest.fixture
def crashed(pool):
    """Return a forfeited match whose stored input is `uci`, with 1,234 further lines left out."""
    start(1)
    match = take()
    packed = "H4sIAAAAAAAAAytNzuQCADvD3mMEAAAA"
    stored = {"stderr": [], "input": packed, "input_lines_left_out": 1234}
    finish(match, "black", fault="white", diagnostics=stored)
    return match


def test_the_command_tells_of_a_cut_only_on_stderr(pool, crashed):
    done = pool("show", crashed.pk, "--input")
    assert done.out == "uci\n"
    assert "1,234 lines are left out" in done.err
    assert "cannot be combined" in pool("show", crashed.pk, "--input", "--json", code=2).err


def test_the_api_has_the_input_at_a_route_of_its_own(api, crashed):
    assert api(f"GET matches/{crashed.pk}/input/", role="viewer").content == b"uci\n"
    [listed] = api("GET matches/")["results"]
    assert listed["diagnostics"] == {"stderr": [], "input_lines_left_out": 1234}


def test_the_page_offers_the_input_and_tells_of_a_cut(browser, crashed):
    client, address = browser("viewer"), f"/admin/matches/match/{crashed.pk}/input/"
    page = client.get(links.page_of(crashed)).content.decode()
    assert address in page
    assert "1,234 lines are left out" in page
    assert client.get(address).getvalue() == b"uci\n"


@pytest.mark.parametrize(
    ("report", "why"),
    [
        (None, "is running"),
        ({}, "no faulty engine"),
        ({"fault": "white", "diagnostics": {"stderr": []}}, "earlier release"),
    ],
)
def test_a_game_without_an_input_says_why(pool, api, browser, report, why):
    start(1)
    match = take()
    if report is not None:
        finish(match, "black", **report)
    assert why in pool.refused("show", match.pk, "--input")
    assert why in api(f"GET matches/{match.pk}/input/", status=404)["detail"]
    assert browser("viewer").get(f"/admin/matches/match/{match.pk}/input/").status_code == 404
