"""Snapshot tests of what scripts rely on: flags, JSON keys, API routes and the admin's URLs.

After a deliberate change, run these tests with `ARENA_TEST_UPDATE=1` to rewrite the snapshots.
"""

import argparse
import json
import os
import re
from contextlib import suppress

import pytest
from django.contrib import admin
from django.core.management import get_commands, load_command_class
from django.urls import NoReverseMatch, URLResolver, get_resolver, reverse
from django.utils import timezone

from arena.cli import COMMANDS
from runner.models import Worker
from tests.arena.api.conftest import api  # noqa: F401 (a fixture)
from tests.recorded import DATA

# Django adds these flags to every command.
STOCK_FLAGS = {
    "help",
    "version",
    "verbosity",
    "settings",
    "pythonpath",
    "traceback",
    "no_color",
    "force_color",
    "skip_checks",
}


def assert_unchanged(name, found):
    """Assert that `found` equals the snapshot `name` in `tests/data/interfaces`."""
    path = DATA / "interfaces" / f"{name}.json"
    if os.environ.get("ARENA_TEST_UPDATE"):
        lines = (f"{json.dumps(key)}: {json.dumps(found[key])}" for key in sorted(found))
        path.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    assert found == json.loads(path.read_text())


def flags_of(parser, command):
    """Return a description of each argument of `parser` and its subcommands, by name."""
    found = {}
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, inner in action.choices.items():
                found |= flags_of(inner, f"{command} {name}")
        elif action.dest not in STOCK_FLAGS:
            positionals = [other for other in parser._actions if not other.option_strings]
            names = action.option_strings or [f"<{positionals.index(action) + 1}>"]
            found[f"{command} {' '.join(sorted(names))}"] = {
                "type": getattr(action.type, "__name__", "str"),
                "nargs": action.nargs,
                "required": action.required,
                "choices": action.choices and sorted(action.choices),
            }
    return found


def test_every_commands_flags():
    found = {}
    for name in (name for names in COMMANDS.values() for name in names):
        module = name.replace("-", "_")
        command = load_command_class(get_commands()[module], module)
        found |= {name: None, **flags_of(command.create_parser("arena", module), name)}
    assert_unchanged("flags", found)


def keys_of(value, path=""):
    """Return the path and the type of each leaf of the JSON `value`, such as ".id: number"."""
    if isinstance(value, dict):
        return {key for name, inner in value.items() for key in keys_of(inner, f"{path}.{name}")}
    if isinstance(value, list) and value:
        return {key for inner in value for key in keys_of(inner, f"{path}[]")}
    if isinstance(value, str) and re.fullmatch(r"\d{4}-.{5}T\d\d:\d\d:\d\d\+00:00", value):
        return {f"{path}: time"}
    kind = "number" if type(value) in (int, float) else type(value).__name__
    return {f"{path}: {kind}"}


def test_every_json_key(api, pool, tmp_path):  # noqa: F811
    found = {}

    def command(name, *flags, json=("--json",)):
        found[name] = pool(*name.split(), *flags, *json).json
        return found[name]

    def call(route, body=None, status=200, **ids):
        found[route] = api(route.format(**ids), body, status)
        return found[route]

    (tmp_path / "net").write_text("weights")
    (tmp_path / "book.pgn").write_text("1. e4")
    pool("clone", "a", "d", "--artifact", "net", "--option", "Hash=1")
    pool("pool", "update", "default", "--champion", "b", "--anchor", "b", "--depth", 1)
    command("book add", "book.pgn")
    command("suggest", 1, json=("--format", "json"))
    [first] = command("schedule", 1, "--engine", "d", json=("--format", "json"))
    pool.win(first, "d", "--reason", "mate")
    batch = call("POST batches/", {"games": 2}, 201)["id"]
    command("pending")
    claimed = call("POST matches/claim/", {"worker": "w"})
    lease = {"lease": claimed["lease"]}
    call("POST matches/{id}/heartbeat/", lease, id=claimed["id"])
    call(
        "POST matches/{id}/report/", lease | {"result": "white", "fault": "black"}, id=claimed["id"]
    )
    call("POST batches/{id}/abort/", {}, id=batch)
    call("POST matches/exclude/", {"matches": [first["match_id"]], "reason": "why"})
    call("POST artifacts/", b"weights", 201)
    pool.win(pool.schedule(1, "--engine", "d")[0], "d")
    command("gate", "a", "--manual", "--sprt", 0, 5)
    for match in pool.json("pending")[:2]:
        pool.win(match, "a")
    command("run", "--games", 1, "--detach", "--unrated")
    call("POST gates/", {"candidate": "c", "games": 2}, 201)
    call("POST runs/", {"games": 1, "engine": "a", "k_factor": 8}, 201)
    command("sprt", "--counts", "1,2,3,2,1", "--elo0", 0, "--elo1", 5)
    for name in ("list", "pool list", "book list", "leaderboard", "crosstable", "runs", "gates"):
        command(name)
    command("history", "--limit", 99)
    Worker.objects.create(name="host:1", host="host", slots=1, last_seen=timezone.now())
    for route in ("pools", "engines", "batches", "matches", "runs", "gates", "books", "workers"):
        call(f"GET {route}/")
    for route in ("events", "lists", "leaderboard", "crosstable", "suggestions"):
        call(f"GET {route}/")
    call("GET pools/default/champions/")
    call("GET engines/d/ratings/")
    call("GET engines/none/", status=404)
    assert_unchanged("json", {name: sorted(keys_of(value)) for name, value in found.items()})


def test_every_api_route_with_its_operation_id_and_input(api):  # noqa: F811
    schema = api("GET schema/", status=None).json()

    def body_keys(operation):
        content = operation.get("requestBody", {}).get("content", {})
        reference = content.get("application/json", {}).get("schema", {}).get("$ref")
        if not reference:
            return sorted(content)
        return sorted(schema["components"]["schemas"][reference.rpartition("/")[2]]["properties"])

    found = {
        f"{method.upper()} {re.sub('{[^}]*}', '{}', path)}": {
            "id": operation["operationId"],
            "role": re.search(r"Role: (\w+)", operation["description"])[1],
            "parameters": sorted(
                p["name"] for p in operation.get("parameters", []) if p["in"] != "path"
            ),
            "body": body_keys(operation),
            "success": sorted(code for code in operation["responses"] if code < "300"),
        }
        for path, operations in schema["paths"].items()
        for method, operation in operations.items()
    }
    assert_unchanged("api", found)


def named_urls(patterns):
    """Yield the names of the admin's URL patterns for lists, rows and files."""
    for pattern in patterns:
        if isinstance(pattern, URLResolver):
            yield from named_urls(pattern.url_patterns)
        elif pattern.name and pattern.name.endswith(("_changelist", "_change", "_file")):
            yield pattern.name


@pytest.mark.django_db
def test_the_admins_addresses_and_actions():
    get_resolver().url_patterns  # noqa: B018 (loads the admin)
    found = {}
    for name in named_urls(admin.site.urls[0]):
        for arguments in ([], [1], [1, "pgn"]):
            with suppress(NoReverseMatch):
                found[reverse(f"admin:{name}", args=arguments)] = name
    for model, page in admin.site._registry.items():
        listing = reverse(f"admin:{model._meta.app_label}_{model._meta.model_name}_changelist")
        for action in getattr(page, "new_actions", ()):
            found[f"{listing}actions/{action.name}/"] = str(action.role)
        for action in getattr(page, "row_actions", ()):
            found[f"{listing}1/actions/{action.name}/"] = str(action.role)
    assert_unchanged("admin", found)
