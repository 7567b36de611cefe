"""Tests that an API error advises what to do through the API, and never names a command or flag."""

import re

import pytest

from arena.cli import COMMANDS

NAMES = "|".join(name for names in COMMANDS.values() for name in names)
TERMINAL = re.compile(
    rf"""
    (?<![\w-]) --[a-z]              # --all-open
    | (?<!key\ ) `({NAMES}) [ `]    # `abort batch 7`, but not: the key `pool`
    """,
    re.VERBOSE,
)


@pytest.mark.parametrize(
    ("route", "body", "status"),
    [
        ("POST engines/a/abort/", {}, 409),
        ("POST engines/off/abort/", {}, 409),
        ("POST engines/a/freeze/", {"id": "new"}, 409),
        ("POST engines/", {"id": "a", "command": "e"}, 409),
        ("POST batches/", {"games": 1}, 409),
        ("POST batches/", {"games": 1, "rated": False, "engine": "off"}, 409),
        ("POST batches/", {"games": 1, "pool": "empty"}, 409),
        ("POST batches/{batch}/finalize/", {}, 409),
        ("POST runs/", {"games": 1}, 409),
        ("POST gates/", {"candidate": "a"}, 409),
        ("POST runs/", {"games": 1, "conditions": {"depth": 1, "nodes": 3}}, 400),
        ("POST runs/", {"games": 1, "conditions": {"resign_moves": 3}}, 400),
        ("POST runs/", {"games": 1, "conditions": {"tc": "x"}}, 400),
        ("POST runs/", {"games": 1, "conditions": {"game_deadline": 0}}, 400),
        ("POST pools/", {"name": "p", "game": "5dchess", "conditions": {"tc": "1+1"}}, 400),
        ("POST pools/", {"name": "p", "controller": "c", "conditions": {"depth": 1}}, 400),
        ("POST workers/999/drain/", {}, 404),
        ("GET engines/none/", None, 404),
        ("GET pools/none/", None, 404),
        ("GET matches/999999/", None, 404),
    ],
)
def test_no_error_advises_a_terminal_command(api, route, body, status):
    api("POST pools/", {"name": "empty"}, 201)
    api("POST engines/", {"id": "off", "command": "e", "enabled": False}, 201)
    for rated in (False, True):
        batch = api("POST batches/", {"games": 2, "engine": "a", "rated": rated}, 201)
    detail = api(route.format(batch=batch["id"]), body, status)["detail"]
    assert not TERMINAL.search(detail), detail
