"""Tests of what each writing route of the API changes, and of what each list route selects."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from matches.models import Batch, Match, Run
from registry.models import Engine, Event
from runner.models import Worker
from tests.matches.play import finish, play_out, start, take
from tests.support import assert_ledger_consistent


def schedule(api, games, **body):
    """Schedule a batch of `games` matches, and return the batch's ID and the matches' IDs."""
    batch = api("POST batches/", {"games": games, **body}, 201)
    return batch["id"], [match["match_id"] for match in batch["matches"]]


def statuses():
    return list(Match.objects.order_by("id").values_list("status", flat=True))


def ratings():
    return sorted(Engine.objects.values_list("rating", flat=True))


def test_finalize_rates_a_batch_that_was_held(api):
    batch, [match] = schedule(api, 1)
    api(f"POST batches/{batch}/finalize/", status=409)
    api(f"POST matches/{match}/report/", {"result": "white", "auto_finalize": False})
    assert ratings() == [1500, 1500, 1500]
    assert api(f"POST batches/{batch}/finalize/")["status"] == "finalized"
    assert ratings() == [1484, 1500, 1516]


def test_aborting_a_batch_drops_its_results(api):
    batch, [first, _] = schedule(api, 2)
    api(f"POST matches/{first}/report/", {"result": "white"})
    answer = api(f"POST batches/{batch}/abort/", {"reason": "wrong book"})
    assert answer == {"matches": 2, "results": 1, "batches": [batch], "held": [], "rated": []}
    assert (statuses(), ratings()) == (["aborted", "aborted"], [1500, 1500, 1500])
    assert Event.objects.filter(interface="api", action="abort batch", reason="wrong book")


def test_aborting_matches_takes_all_or_none_and_rates_the_rest(api):
    batch, [first, second, third, fourth] = schedule(api, 4)
    api(f"POST matches/{first}/report/", {"result": "white"})
    api("POST matches/abort/", {"matches": [second, fourth + 1]}, 404)
    assert statuses() == ["reported", "scheduled", "scheduled", "scheduled"]
    assert api("POST matches/abort/", {"matches": [second, third]})["matches"] == 2
    assert api(f"POST matches/{fourth}/abort/")["rated"] == [batch]
    assert statuses() == ["completed", "aborted", "aborted", "aborted"]
    assert_ledger_consistent()


def test_aborting_an_engine_takes_its_matches_from_one_batch_or_from_all(api):
    batches = [schedule(api, 3, rated=False)[0] for _ in range(3)]
    api("POST engines/a/abort/", status=409)
    assert api("POST engines/a/abort/", {"batch": batches[1]})["batches"] == [batches[1]]
    assert api("POST engines/a/abort/", {"all_open": True})["batches"] == batches[::2]
    assert set(Match.objects.filter(status="aborted")) == set(Match.objects.involving("a"))


def test_disabling_leaves_matches_playable_unless_told_and_enabling_undoes_it(api):
    schedule(api, 2, engine="a")
    assert not api("POST engines/a/disable/")["enabled"]
    assert statuses() == ["scheduled", "scheduled"]
    api("POST engines/a/disable/", {"abort_open": True})
    assert statuses() == ["aborted", "aborted"]
    api("POST engines/a/enable/")
    assert Engine.objects.get(pk="a").enabled


def test_a_run_and_a_gate_are_each_aborted_by_their_own_number(api):
    run = api("POST runs/", {"games": 2}, 201)
    gate = api("POST gates/", {"candidate": "a", "against": "b", "games": 2}, 201)
    assert api(f"POST gates/{gate['id']}/abort/")["matches"] == 2
    assert dict(Run.objects.values_list("pk", "status")) == {
        run["id"]: "active",
        gate["run_id"]: "aborted",
    }
    api(f"POST runs/{run['id']}/abort/", {"reason": "enough"})
    assert api(f"GET runs/{run['id']}/")["message"] == "enough"
    assert set(statuses()) == {"aborted"}


def test_a_resumed_batch_goes_to_workers_and_a_reset_match_is_played_again(api):
    batch, [match] = schedule(api, 1)
    assert take() is None
    api(f"POST batches/{batch}/resume/", {"conditions": {"nodes": 7}})
    assert (take().pk, Batch.objects.get().conditions["nodes"]) == (match, 7)
    assert api(f"POST matches/{match}/reset/")["status"] == "scheduled"
    finish(take(), log="said this")
    assert api(f"GET matches/{match}/log/").text == "said this"


def test_a_frozen_engine_keeps_the_weights_that_it_had(api, tmp_path):
    (net := tmp_path / "net").write_text("early")
    training = {"command": "e {artifact:net}", "artifacts": [str(net)], "training": True}
    api("POST engines/", {"id": "t", **training}, 201)
    frozen = api("POST engines/t/freeze/", {"id": "f"}, 201)
    net.write_text("late")
    assert (frozen["parent_id"], frozen["training"]) == ("t", False)
    assert api(f"GET artifacts/{frozen['artifacts'][0]['sha256']}/").getvalue() == b"early"


def test_an_excluded_game_leaves_the_fit_until_it_is_put_back(api):
    _, matches = schedule(api, 2)
    for match in matches:
        api(f"POST matches/{match}/report/", {"result": "draw"})
    for undo, games in ((False, 1), (True, 2)):
        # The reason "false" must stay text, and not be read as a boolean.
        body = {"matches": matches[:1], "reason": "false", "undo": undo}
        assert api("POST matches/exclude/", body) == {"games": 1}
        assert api(f"GET matches/{matches[0]}/")["excluded"] is not undo
        assert sum(row["fitted_games"] for row in api("GET leaderboard/")) == 2 * games


def test_a_worker_is_drained_and_put_back_to_work(api):
    worker = Worker.objects.create(name="host:1", host="host", slots=1, last_seen=timezone.now())
    for undo, state in ((False, "draining"), (True, "live")):
        assert api(f"POST workers/{worker.pk}/drain/", {"undo": undo})["state"] == state
        assert Worker.objects.get().draining is not undo


def test_each_filter_selects_its_matches(api, pool):
    api("POST pools/", {"name": "empty"}, 201)
    api("POST engines/c/disable/")
    run = start(1)
    finish(won := take(), "white", termination="checkmate")
    api("POST engines/c/enable/")
    batch, [first, second] = schedule(api, 2, engine="c", strategy="coverage")
    against = {Match.objects.involving(id).get(batch=batch).pk: id for id in "ab"}
    for query, expected in {
        "pool=default": [second, first, won.pk],
        "pool=empty": [],
        "status=scheduled": [second, first],
        "result=white": [won.pk],
        "result=black": [],
        "termination=checkmate": [won.pk],
        "worker=worker": [won.pk],
        "engine=c": [second, first],
        f"engine=c&opponent={against[first]}": [first],
        f"batch={batch}": [second, first],
        f"run={run.pk}": [won.pk],
        f"before={first}": [won.pk],
        f"after={first}": [second],
    }.items():
        assert [row["id"] for row in api(f"GET matches/?{query}")["results"]] == expected, query


@pytest.mark.parametrize(
    "route", ["matches/?status=done", "engines/?enabled=no", "pools/?x=1", "engines/a/ratings/?x=1"]
)
def test_a_list_refuses_a_filter_that_it_would_have_to_ignore(api, route):
    api(f"GET {route}", status=400)


def test_a_longer_list_takes_no_more_queries(api):
    def grow_and_count(name):
        api("POST engines/a/clone/", {"id": name}, 201)
        api("POST gates/", {"candidate": name, "against": "a", "games": 2}, 201)
        start(2)
        play_out()
        Worker.objects.create(name=name, host="host", slots=1, last_seen=timezone.now())
        counts = {}
        for route in ("engines", "batches", "matches", "runs", "gates", "workers", "events"):
            with CaptureQueriesContext(connection) as queries:
                api(f"GET {route}/")
            counts[route] = len(queries)
        return counts

    assert grow_and_count("d") == grow_and_count("e")


@pytest.mark.parametrize("kind", ["application/x-www-form-urlencoded", "multipart/form-data", ""])
def test_a_body_is_json_whatever_it_is_called(pool, client, kind):
    token = pool("token", "bot", "--role", "operator").out.strip()
    headers = {"Authorization": f"Token {token}", "Content-Type": kind}
    pool.schedule(2, "--engine", "a")
    for body, left in (("", 2), ('{"abort_open": true}', 0)):
        answer = client.generic("POST", "/api/v1/engines/a/disable/", body, headers=headers)
        assert (answer.status_code, Match.objects.unfinished().count()) == (200, left)


def test_a_report_may_be_larger_than_other_bodies(api):
    _, [match] = schedule(api, 1)
    api(f"POST matches/{match}/report/", {"result": "draw", "log": "line\n" * 600_000})
    assert statuses() == ["completed"]
