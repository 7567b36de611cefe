"""Tests that each keyword of the client has the same name as its flag and its API key."""

import inspect
import typing

import pytest
from django.core.management import load_command_class
from drf_spectacular.generators import SchemaGenerator

from arena.client import Arena, Pool, Run
from registry.conditions import CONDITIONS
from tests.arena.test_interfaces import flags_of

# The command and the API route that correspond to each method of the client.
CALLS = {
    Arena.pool: ("pool create", "post pools/"),
    Pool.update: ("pool update", "patch pools/{name}/"),
    Pool.register: ("clone", "post engines/{id}/clone/"),
    Pool.run: ("run", "post runs/"),
    Pool.rate: ("rate", "post rating-runs/"),
    Pool.tournament: ("tournament", "post tournaments/"),
    Pool.selfplay: ("selfplay", "post selfplay-runs/"),
    Pool.speed: ("speed", "post speed-tests/"),
    Pool.gate: ("gate", "post gates/"),
    Pool.compare: ("compare", "post comparisons/"),
    Pool.screen: ("screen", "post screens/"),
    Pool.tune: ("tune", "post tunings/"),
    Pool.leaderboard: ("leaderboard", "get leaderboard/"),
    Pool.games: ("history", "get matches/"),
    Pool.export: ("export", "get export/"),
    Run.pause: ("pause", "post runs/{id}/pause/"),
    Run.stop: ("stop", "post runs/{id}/stop/"),
    Run.abort: ("abort run", "post runs/{id}/abort/"),
}
# These flags need no keyword. They choose the pool, concern the terminal or the command's own
# workers, or are a second spelling of another flag.
ONLY_FLAGS = {
    *("pool", "all_pools", "database", "json", "format", "quiet", "detach", "logs_dir"),
    *("jobs", "pin_cpus", "oversubscribe", "syzygy", "m"),
}
# These keywords need no flag: `files` are uploaded, `parent` is the first argument of `clone`, and
# `rated` is an earlier spelling.
ONLY_KEYWORDS = {"files", "parent", "rated"}
# These keywords need no API key, because the client handles them itself. It turns them into a
# stored book, an engine's `limit`, the end of its paging, or local files.
NOT_SENT = {"openings", "plies", "no_limit", "limit", "out", "format", "all_positions"}


def keywords_of(method):
    """Return the names of all parameters of `method`, and the names of its keyword-only ones."""
    parameters = inspect.signature(method).parameters.values()
    hints = typing.get_type_hints(method)
    keywords = {one.name for one in parameters if one.kind is one.KEYWORD_ONLY}
    for rest in (one for one in parameters if one.kind is one.VAR_KEYWORD):
        for typed in typing.get_args(hints[rest.name]):
            keywords |= typed.__annotations__.keys()
    return {one.name for one in parameters} | keywords, keywords


def spellings_of(command):
    """Return, for each flag of `command`, the set of names that its keyword may have.

    The sets include plurals, because the keyword for a repeatable flag is a plural.
    """
    name = command.split()[0]
    flags = flags_of(load_command_class("arena", name).create_parser("arena", name), name)
    found = []
    for line in (line for line in flags if line.startswith(f"{command} -")):
        words = {word.lstrip("-").replace("-", "_") for word in line.removeprefix(command).split()}
        found.append(words | {"tries" if word == "try" else f"{word}s" for word in words})
    return found


@pytest.fixture(scope="module")
def keys_of():
    """Return a function that gives the query parameters or body keys of a route in the schema."""
    schema = SchemaGenerator().get_schema(public=True)

    def keys_of(route):
        verb, path = route.split()
        operation = schema["paths"][f"/api/v1/{path}"][verb]
        if verb == "get":
            return {one["name"] for one in operation["parameters"]}
        name = operation["requestBody"]["content"]["application/json"]["schema"]["$ref"]
        return set(schema["components"]["schemas"][name.split("/")[-1]]["properties"])

    return keys_of


@pytest.mark.parametrize("method", CALLS, ids=lambda method: method.__qualname__)
def test_flags_keywords_and_keys_have_the_same_names(method, keys_of):
    command, route = CALLS[method]
    (parameters, keywords), flags = keywords_of(method), spellings_of(command)
    assert [flag for flag in flags if not flag & (parameters | ONLY_FLAGS)] == []
    keywords -= ONLY_KEYWORDS
    assert keywords - set().union(*flags) - CONDITIONS.keys() == set()
    assert keywords - keys_of(route) - CONDITIONS.keys() - NOT_SENT == set()
