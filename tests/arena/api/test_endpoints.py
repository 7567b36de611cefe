"""Tests of the API's main workflows, and of its answers to bad input and to a busy database."""

import hashlib

import pytest
from django.db import OperationalError

from matches.models import Batch, Match, Run
from registry.models import Engine, Event
from registry.services import engines
from tests.matches.play import start
from tests.support import assert_ledger_consistent, expire_leases


def claim(api, status=200, **body):
    """Claim a match as an outside controller."""
    return api("POST matches/claim/", {"worker": "w", **body}, status, "controller")


def call(api, match, verb, status=200, **body):
    """Post to the route `verb` of the claimed `match` as its controller, with the match's lease."""
    return api(
        f"POST matches/{match['id']}/{verb}/",
        {"lease": match["lease"], **body},
        status,
        "controller",
    )


def test_objects_have_the_commands_keys_and_values(api, pool):
    pool.win(pool.schedule(1)[0], "draw")
    pool("gate", "a", "--against", "b", "--games", 2, "--manual")
    for route, command in {"engines": "list", "matches": "history", "gates": "gates"}.items():
        assert api(f"GET {route}/")["results"] == pool.json(command)
    assert api("GET leaderboard/?sort=fitted") == pool.json("leaderboard", "--sort", "fitted")
    assert api("GET crosstable/") == pool.json("crosstable")
    assert (
        api("GET suggestions/?games=2&seed=4")
        == pool("suggest", 2, "--seed", 4, "--format", "json").json
    )
    assert (
        api("GET export/?format=csv").getvalue().decode() == pool("export", "--format", "csv").out
    )


def test_lists_are_filtered_and_paginated(api):
    api("POST batches/", {"games": 6}, 201)
    page = api("GET matches/?engine=a&status=scheduled&page_size=3")
    assert (page["count"], len(page["results"])) == (4, 3)
    assert len(api(f"GET {page['next'].partition('v1/')[2]}")["results"]) == 1
    assert "no filter statsu" in api("GET matches/?statsu=void", status=400)["detail"]


def test_an_engine_is_uploaded_registered_cloned_and_managed(api):
    sha256 = api("POST artifacts/", b"weights", 201)["sha256"]
    assert sha256 == hashlib.sha256(b"weights").hexdigest()
    assert api(f"GET artifacts/{sha256}/", role="viewer").getvalue() == b"weights"
    spec = {
        "command": "e {artifact:n}",
        "options": {"Hash": "8"},
        "stored": [{"name": "n", "sha256": sha256}],
    }
    api("POST engines/", {"id": "lab/v1", **spec}, 201)
    clone = api("POST engines/lab/v1/clone/", {"id": "v2", "rating": 1600}, 201)
    assert (clone["options"], clone["artifacts"][0]["sha256"]) == ([["Hash", "8"]], sha256)
    assert api("PATCH engines/v2/", {"name": "Two"})["name"] == "Two"
    api("PATCH engines/v2/", {"rating": 3000}, 400)
    assert not api("POST engines/v2/disable/", {"reason": "slow"})["enabled"]
    assert Event.objects.values_list("interface", "reason").first() == ("api", "slow")


def test_the_controllers_loop(api):
    claim(api, 204)
    api("POST batches/", {"games": 1, "engine": "a", "conditions": {"nodes": 5}}, 201)
    match = claim(api, lease_seconds=600)
    assert (match["conditions"]["nodes"], match["lease_seconds"], match["white_options"]) == (
        5,
        600,
        [],
    )
    call(api, match, "heartbeat")
    call(api, match, "release")
    assert call(api, match, "heartbeat", 409)["code"] == "lease_lost"
    match = claim(api)
    api(f"POST matches/{match['id']}/report/", {"result": "white"}, 403, "controller")
    call(api, match, "report", 400, result="white", record='[Result "0-1"]')
    report = {
        "result": "white",
        "record": "1. e4 1-0",
        "metrics": [{"color": "=white", "nodes": 5}],
    }
    assert call(api, match, "report", **report)["status"] == "completed"
    assert call(api, match, "report", **report)["white_delta"] == 16
    assert call(api, match, "report", 409, result="draw")["code"] == "conflict"
    assert api(f"GET matches/{match['id']}/metrics/").text == "color,nodes\r\n'=white,5\r\n"
    assert len(api("GET engines/a/ratings/")["results"]) == 1


def test_a_controller_is_told_to_stop_after_an_abort_or_a_lapse(api):
    api("POST batches/", {"games": 2}, 201)
    aborted, lapsed = claim(api), claim(api)
    api(f"POST matches/{aborted['id']}/abort/", role="operator")
    expire_leases()
    assert claim(api)["id"] == lapsed["id"]
    for match in (aborted, lapsed):
        call(api, match, "heartbeat", 409)
        call(api, match, "report", 409, result="draw")
    api(f"POST matches/{lapsed['id']}/report/", {"result": "draw"}, role="operator")
    assert_ledger_consistent()


def test_a_foreground_runs_matches_are_never_handed_out(api):
    start(2, owner="terminal")
    claim(api, 204)


def test_controllers_alone_play_a_run_and_a_gate_to_their_ends(api):
    run = api("POST runs/", {"games": 3}, 201)
    assert api(f"POST runs/{run['id']}/pause/")["status"] == "paused"
    claim(api, 204)
    api(f"POST runs/{run['id']}/resume/")
    gate = api("POST gates/", {"candidate": "a", "against": "b", "games": 2, "manual": True}, 201)
    for _ in range(5):
        match = claim(api)
        call(api, match, "report", result="white" if match["white_id"] == "a" else "black")
    assert api(f"GET runs/{run['id']}/")["status"] == "finished"
    assert api(f"GET gates/{gate['id']}/")["verdict"] == "promoted"
    assert api("GET pools/default/champions/")["results"][0]["engine"] == "a"


@pytest.mark.parametrize(
    ("route", "body", "status"),
    [
        ("batches/", {"games": 2, "rated": False}, 201),
        ("runs/", {"games": 2}, 201),
        ("gates/", {"candidate": "a", "against": "b", "games": 2}, 201),
        ("engines/", {"id": "n", "command": "n"}, 201),
        ("matches/claim/", {"worker": "w"}, 200),
    ],
)
def test_a_create_call_with_a_key_can_be_repeated(api, route, body, status):
    api("POST batches/", {"games": 2, "rated": False}, 201)
    key = {"Idempotency-Key": "k"}
    first, events = api(f"POST {route}", body, status, **key), Event.objects.count()
    assert api(f"POST {route}", body, status, **key) == first
    assert Event.objects.count() == events
    api("POST pools/", {"name": "other"}, 409, **key)


@pytest.mark.parametrize(
    ("request_line", "body", "status"),
    [
        ("POST engines/", b'{"id": "n", "command": "n", "rating": NaN}', 400),
        ("POST engines/", b'{"id": "n", "command": "n", "rating": 1e999}', 400),
        ("POST engines/", {"id": "n", "command": "n", "rating": 10**400}, 400),
        ("POST engines/", {"id": "n\0", "command": "n"}, 400),
        ("POST engines/", {"id": "\ud800", "command": "n"}, 400),
        ("POST engines/", {"id": 5, "command": "n"}, 400),
        (
            "POST engines/",
            {"id": "n", "command": "n", "stored": [{"name": "../x", "sha256": "0" * 64}]},
            400,
        ),
        ("POST engines/", {"id": "a", "command": "n"}, 409),
        ("POST engines/", b"[" * 100_000, 400),
        ("POST engines/", b"\xff", 400),
        ("POST engines/", [], 400),
        ("POST engines/", b" " * 2_000_000, 413),
        ("POST batches/", {"games": "3"}, 400),
        ("POST batches/", {"games": 10**30}, 400),
        ("POST batches/", {"games": 100_001}, 413),
        ("POST batches/", {"games": 1, "rated": "no"}, 400),
        ("POST batches/", {"games": 1, "engine": "x"}, 404),
        ("POST batches/", {"games": 1, "conditions": {"nodes": 1, "depth": 1}}, 400),
        ("POST artifacts/?sha256=" + "0" * 64, b"other", 400),
        ("POST books/?name=b", b"1. Ke4", 400),
        ("GET artifacts/..%2Fsecret_key/", None, 404),
        ("GET engines/%00/", None, 400),
        ("GET matches/99999999999999999999999/", None, 404),
        ("GET matches/?batch=99999999999999999999999", None, 400),
        ("GET nothing", None, 404),
        ("PUT engines/a/", None, 405),
    ],
    ids=lambda value: str(value)[:40],
)
def test_bad_input_gets_the_one_error_shape_and_changes_nothing(api, request_line, body, status):
    api(request_line, body, status)
    assert (Engine.objects.count(), Batch.objects.count()) == (3, 0)


def test_a_busy_database_is_503_and_leaves_nothing_half_made(api, monkeypatch):
    def busy(*_, **__):
        raise OperationalError("database is locked")

    monkeypatch.setattr("registry.services.audit.Actor.log", busy)
    response = api("POST runs/", {"games": 2}, None)
    assert (response.status_code, response["Retry-After"]) == (503, "2")
    assert not Run.objects.exists()
    assert not Match.objects.exists()


def test_a_run_is_answered_even_if_its_first_wave_has_to_wait_for_the_database(api, monkeypatch):
    def busy(*_, **__):
        raise OperationalError("database is locked")

    with monkeypatch.context() as patch:
        patch.setattr("matches.services.runs.progress.advance", busy)
        api("POST runs/", {"games": 2}, 201)
    assert claim(api)


def test_a_report_is_refused_for_its_lease_before_its_metrics_are_read(api):
    api("POST batches/", {"games": 1}, 201)
    match = claim(api)
    sparse = [{str(column): 1 for column in range(100)}] + [{}] * 20_000
    assert call(api, match | {"lease": "x"}, "report", 409, result="draw", metrics=5)
    for metrics in (sparse, "," * 2_000_000):
        assert "cells" in call(api, match, "report", 413, result="draw", metrics=metrics)["detail"]
    call(api, match, "report", result="draw", metrics=sparse[:500])


def test_resuming_a_run_that_stays_failed_is_a_conflict(api, pool):
    run = start(2, engine="a", size=1)
    pool("disable", "a", "--abort-open")
    failed = api(f"GET runs/{run.pk}/")
    assert "stays broken" in api(f"POST runs/{run.pk}/resume/", status=409)["detail"]
    assert api(f"GET runs/{run.pk}/") == failed


def test_a_clone_with_new_weights_keeps_its_other_files_and_options(api, tmp_path):
    old, new, exe = (api("POST artifacts/", body, 201)["sha256"] for body in (b"1", b"2", b"3"))
    (tmp_path / "lib").write_text("tracked")
    options = [["Clear", ""], ["Net", "{artifact:w}"], ["Clear", ""]]
    files = [{"name": "w", "sha256": old}, {"name": "exe", "sha256": exe}]
    spec = {"command": "{artifact:exe}", "options": options, "artifacts": [str(tmp_path / "lib")]}
    api("POST engines/", {"id": "v1", "stored": files, **spec}, 201)
    clone = api(
        "POST engines/v1/clone/", {"id": "v2", "stored": [{"name": "w", "sha256": new}]}, 201
    )
    assert clone["options"] == options
    hashes = {file["name"]: file["sha256"] for file in clone["artifacts"]}
    assert (hashes.keys(), hashes["w"]) == ({"lib", "exe", "w"}, new)


def test_a_repeat_that_overtakes_a_slow_creation_is_told_to_come_back(api, monkeypatch):
    request, key, build = (
        ("POST engines/", {"id": "n", "command": "n"}),
        {"Idempotency-Key": "k"},
        engines.build,
    )

    def overtaken(*arguments):
        api(*request, 503, **key)
        return build(*arguments)

    monkeypatch.setattr(engines, "build", overtaken)
    assert api(*request, 201, **key) == api(*request, 201, **key)


def test_a_pool_with_games_keeps_its_game(api):
    api("POST batches/", {"games": 1}, 201)
    api("PATCH pools/default/", {"game": "5dchess"}, 409)


def test_a_rating_list_is_selected_by_its_conditions(api):
    for conditions, games in (({"tc": "1:00+0.6"}, 2), ({"depth": 1, "chess960": True}, 1)):
        batch = api("POST batches/", {"games": games, "conditions": conditions}, 201)
        for match in batch["matches"]:
            api(f"POST matches/{match['match_id']}/report/", {"result": "draw"})
    assert [(found["flags"], found["games"]) for found in api("GET lists/")] == [
        ("--movetime 1000", 0),
        ("--tc 60+0.6", 2),
        ("--depth 1 --chess960", 1),
    ]
    for query, games in (("", 2), ("tc=60+0.6", 2), ("tc=60%2B.6", 2), ("chess960=true", 1)):
        assert sum(row["fitted_games"] for row in api(f"GET leaderboard/?{query}")) == 2 * games
        assert sum(row["games"] for row in api(f"GET crosstable/?{query}")) == 2 * games
    api("GET leaderboard/?depth=2", status=404)


def test_changed_files_are_accepted_or_let_go_and_an_unused_engine_is_removed(api, tmp_path):
    net, log = tmp_path / "net", tmp_path / "log"
    for version in ("1", "2"):
        net.write_text(version)
        log.write_text(version)
        api(
            "POST engines/",
            {"id": "x", "command": f"sh {net} {log}"},
            201 if version == "1" else 409,
        )
    schedule = {"games": 1, "engine": "x"}
    assert "net has changed" in api("POST batches/", schedule, 409)["detail"]
    api("POST engines/x/accept-changes/", {"reason": "comments only"})
    log.write_text("3")
    assert api("POST engines/x/untrack/", {"paths": [str(log)]})["untracked"] == [str(log)]
    api("POST batches/", schedule, 201)
    api("DELETE engines/x/", status=204)
    api("GET engines/x/", status=404)
