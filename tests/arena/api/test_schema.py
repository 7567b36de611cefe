"""Tests that the OpenAPI schema's examples work, and that responses have the schema's types."""

from dataclasses import dataclass

import pytest
from django.core.management import call_command
from django.db import transaction
from django.utils import timezone
from drf_spectacular.generators import SchemaGenerator
from jsonschema import validate

from arena.api.serializers.base import InputSerializer
from arena.api.serializers.runs import RunSerializer
from arena.api.urls import urlpatterns
from matches.experiments.strength_requests import GateRequest
from matches.models import Match, Run
from registry.errors import Notice, Remedy
from registry.inputs.fields import declare, declared
from runner.models import Worker
from tests.matches.play import start


@pytest.fixture(scope="module")
def schema():
    return SchemaGenerator().get_schema(public=True)


def operations(schema):
    """Yield each route of `schema`, such as "GET runs/", with its OpenAPI operation."""
    for path, methods in schema["paths"].items():
        for method, operation in methods.items():
            yield f"{method.upper()} {path.removeprefix('/api/v1/')}", operation


def assert_conforms(schema, value, content):
    validate(value, content["schema"] | {"components": schema["components"]})


@pytest.mark.slow
def test_the_schema_is_valid_and_every_route_has_a_name(tmp_path):
    call_command("spectacular", validate=True, fail_on_warn=True, file=tmp_path / "schema.yaml")
    names = [url.name for url in urlpatterns]
    assert all(names)
    assert len(set(names)) == len(names)


def test_nested_objects_and_enums_have_types_of_their_own(schema):
    types = schema["components"]["schemas"]
    for owner, key, named in [
        ("Run", "conditions", "StoredConditions"),
        ("NewGate", "conditions", "Conditions"),
        ("Engine", "artifacts", "Artifact"),
        ("Scheduled", "matches", "Pairing"),
        ("Gate", "forfeits", "Forfeits"),
        ("Gate", "sprt", "Sprt"),
        ("Gate", "status", "RunStatusEnum"),
        ("Gate", "verdict", "VerdictEnum"),
        ("Match", "result", "ResultEnum"),
    ]:
        assert f"/schemas/{named}'" in str(types[owner]["properties"][key])
    assert types["StoredConditions"]["properties"]["nodes"]["type"] == "integer"
    assert "nullable" not in str(schema), "OpenAPI 3.1 ignores it"
    assert types["VerdictEnum"]["enum"] == ["promoted", "rejected", "inconclusive"]


@pytest.fixture
def objects(api, tmp_path, tiny):
    """Create the objects that the schema's examples name, and return their IDs by route."""
    (net := tmp_path / "net").write_text("weights")
    (tmp_path / "engine.log").write_text("log")
    command = f"sh {net} {tmp_path}/engine.log"
    api("POST engines/", {"id": "sf", "command": command}, 201)
    api("POST engines/sf/clone/", {"id": "sf-weak"}, 201)
    api("POST engines/sf/clone/", {"id": "t", "training": True, "artifacts": [str(net)]}, 201)
    for spare in ("sf-old", "sf-older"):
        api("POST engines/sf/clone/", {"id": spare, "enabled": False}, 201)
    api("POST engines/sf-old/merge/", {"into": "sf"})
    api("PATCH pools/default/", {"champion": "a"})
    [played] = api("POST batches/", {"games": 1, "engine": "a"}, 201)["matches"]
    api(f"POST matches/{played['match_id']}/report/", {"result": "draw"})
    api("POST batches/", {"games": 3, "engine": "sf", "rated": False}, 201)
    batch = api("POST batches/", {"games": 1, "rated": False}, 201)
    claimed = api("POST matches/claim/", {"worker": "w"})
    Match.objects.filter(pk=claimed["id"]).update(lease="the-lease-of-the-claim")
    [reported] = api("POST batches/", {"games": 1, "rated": False, "hold": True}, 201)["matches"]
    api(f"POST matches/{reported['match_id']}/report/", {"result": "white"})
    gate = api("POST gates/", {"candidate": "b", "sprt": [0, 5]}, 201)
    stopped = api("POST comparisons/", {"new": "b", "base": "c", "games": 2}, 201)
    for match in Match.objects.filter(batch=stopped["batch_id"]):
        api(f"POST matches/{match.pk}/report/", {"result": "draw"})
    tuned = {"engine": "a", "games": 2, "parameters": "Hash,2,1,9,1,0.1"}
    screened = {"base": "a", "tries": [["Hash", "1"]], "sprt": [0, 5]}
    recipe = {"build": "make EXE={out}", "bench": "{out} bench"}
    api("POST sources/", {"name": "mine", "repo": str(tiny), **recipe}, 201)
    api("POST recipients/", {"address": "json://127.0.0.1:9"}, 201)
    tournament = api("POST tournaments/", {"rounds": 1, "unrated": True}, 201)
    rating_run = api("POST rating-runs/", {"games": 2}, 201)
    api(f"POST runs/{rating_run['id']}/stop/")
    worker = Worker.objects.create(name="h:1", host="h", slots=1, last_seen=timezone.now())
    return {
        "pools": "default",
        "engines": "sf",
        "batches": batch["id"],
        "matches": claimed["id"],
        "reported match": reported["match_id"],
        "runs": gate["run_id"],
        "gates": gate["id"],
        "comparisons": stopped["id"],
        "finished run": stopped["run_id"],
        "tunings": api("POST tunings/", tuned, 201)["id"],
        "screens": api("POST screens/", screened, 201)["id"],
        "sources": "mine",
        "tournaments": tournament["id"],
        "rating-runs": rating_run["id"],
        "speed-tests": api("POST speed-tests/", {"new": "b", "base": "c"}, 201)["id"],
        "selfplay-runs": api("POST selfplay-runs/", {"engine": "b", "games": 1}, 201)["id"],
        "workers": worker.pk,
        "book-orders": api("POST book-orders/", {"engine": "a", "count": 1}, 201)["id"],
        # On PostgreSQL the IDs do not begin at 1, because sequences continue from earlier tests.
        "first match": played["match_id"],
    }


def address(route, objects):
    """Return `route` with its placeholder filled in from `objects`."""
    kind = route.split()[1].partition("/")[0]
    return route.format(id=objects.get(kind), name=objects.get(kind))


@pytest.mark.slow
def test_every_json_body_has_an_example_that_succeeds(api, schema, objects, tmp_path, tiny):
    sent = set()
    running = api("POST comparisons/", {"new": "b", "base": "c", "games": 2}, 201)["id"]
    for route, operation in operations(schema):
        content = operation.get("requestBody", {}).get("content", {}).get("application/json")
        if not content:
            continue
        name, body = operation["operationId"], content["examples"]["Example"]["value"]
        assert_conforms(schema, body, content)
        if "matches" in body:
            body = body | {"matches": [objects["first match"] - 1 + n for n in body["matches"]]}
        if "repo" in body:
            body = body | {"repo": str(tiny)}
        if "sha256" in body:
            body = body | {"sha256": api("POST artifacts/", b"weights", 201)["sha256"]}
        special = {
            "merge_engine": {"engines": "sf-older"},
            "unmerge_engine": {"engines": "sf-old"},
            "freeze_engine": {"engines": "t"},
            "correct_match": {"matches": objects["reported match"]},
            "extend_run": {"runs": objects["finished run"]},
            "abort_comparison": {"comparisons": running},
        }
        status = min(operation["responses"])
        with transaction.atomic():
            if name == "accept_changes":
                (tmp_path / "net").write_text("rebuilt")
            answer = api(address(route, objects | special.get(name, {})), body, int(status))
            (tmp_path / "net").write_text("weights")
            transaction.set_rollback(True)
        assert_conforms(
            schema, answer, operation["responses"][status]["content"]["application/json"]
        )
        sent.add(name)
    assert {"start_gate", "report", "register_engine", "drain_worker"} < sent


def test_every_read_answers_with_the_types_that_it_names(api, schema, objects):
    api("POST books/?name=book", b"1. e4", 201)
    network = {"name": "net", "sha256": api("POST artifacts/", b"weights", 201)["sha256"]}
    api("POST sources/mine/networks/", network, 201)
    for route, operation in operations(schema):
        content = operation["responses"].get("200", {}).get("content", {}).get("application/json")
        if route.startswith("GET") and content:
            answer = api(address(route, objects | {"engines": "a"}))
            assert answer, route
            assert_conforms(schema, answer, content)


def test_a_newly_declared_field_is_taken_strictly_with_no_other_edit():
    @dataclass(frozen=True)
    class Extended(GateRequest):
        weight: int = declare(0, int, "N", "higher goes first", low=0, high=9)

    class ExtendedSerializer(InputSerializer):
        declarations = declared(Extended)

    for weight, valid in ((9, True), (10, False), ("9", False)):
        assert ExtendedSerializer(data={"candidate": "a", "weight": weight}).is_valid() is valid


def test_a_runs_message_is_worded_for_the_interface_that_shows_it(api):
    run = start(1)
    run.stop(Run.Status.FAILED, Notice("It broke.", (Remedy("go on", "resume_run", run=7),)))
    assert api(f"GET runs/{run.pk}/")["message"] == "It broke. Go on with POST runs/7/resume/."
    in_terminal = RunSerializer(run, context={"interface": "command"}).data
    assert in_terminal["message"] == "It broke. Go on with `resume --run 7`."
