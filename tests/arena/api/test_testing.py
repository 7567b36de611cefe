"""Tests of sources, comparisons, engines' own limits and notifications in the API."""

from matches.models import Run
from registry.models import Engine
from tests.matches.play import play_out

SPRT = {"new": "mine@patch", "base": "mine@main", "sprt": [0, 200]}


def add_source(api, tiny):
    api("POST sources/", {"name": "mine", "repo": str(tiny), "build": "make EXE={out}"}, 201)


def test_an_operator_tests_registered_commits_but_builds_none_and_sets_no_option(api, tiny):
    add_source(api, tiny)
    assert "maintainer" in api("POST comparisons/", SPRT, 403, "operator")["detail"]
    api("POST runs/", {"games": 1, "engine": "mine@main"}, 403, "operator")
    assert not Engine.objects.exclude(build=None).exists()
    for ref in ("patch", "main"):
        assert api("POST sources/mine/register/", {"ref": ref})["id"] == tiny.id(ref)
    for more in ({"options": {"Log": "/etc/x"}}, {"then": [{"new_options": [["Log", "x"]]}]}):
        api("POST comparisons/", SPRT | more, 403, "operator")
    assert not Run.objects.exists()
    assert api("POST comparisons/", SPRT | {"odds": 2}, 201, "operator")["odds"] == 2
    assert api("GET engines/mine@patch/", role="viewer")["build"]["subject"] == "Search deeper"
    assert api("GET comparisons/?candidate=mine@patch")["count"] == 1


def test_a_repeated_request_gets_its_first_answer_though_the_branch_has_moved(api, tiny):
    add_source(api, tiny)
    key = {"Idempotency-Key": "once"}
    first = api("POST comparisons/", SPRT, 201, **key)
    tiny.commit("Move on")
    assert api("POST comparisons/", SPRT, 201, **key) == first
    assert (Run.objects.count(), Engine.objects.exclude(build=None).count()) == (1, 2)


def test_a_comparison_is_prioritized_stopped_extended_and_passes_its_stages(api):
    then = [{"conditions": {"tc": "40+0.4"}}]
    test = api("POST comparisons/", SPRT | {"new": "a", "base": "b", "then": then}, 201)
    run, own = f"runs/{test['run_id']}", f"comparisons/{test['id']}"
    api(f"GET gates/{test['id']}/", status=404)
    assert api(f"POST {run}/prioritize/", {"priority": 3})["priority"] == 3
    assert api(f"POST {run}/stop/")["status"] == "finished"
    assert api(f"GET {own}/")["verdict"] == "inconclusive"
    api(f"POST {run}/extend/", {"games": 1000})
    play_out("a")
    assert [stage["verdict"] for stage in api(f"GET {own}/")["stages"]] == ["passed"] * 2
    assert "tc 40+0.4" in api(f"GET {own}/summary/").text
    assert api("GET matches/?engine=b&result=loss")["count"] == api(f"GET {run}/")["played"]
    assert api("GET matches/?engine=b&result=win")["count"] == 0


def test_an_engines_own_limit_is_inherited_and_reaches_a_controller(api):
    api("POST engines/a/clone/", {"id": "slow", "limit": {"nodes": 250}}, 201)
    assert api("POST engines/slow/clone/", {"id": "child"}, 201)["limit"] == {"nodes": 250}
    assert api("POST engines/slow/clone/", {"id": "free", "limit": {}}, 201)["limit"] == {}
    api("POST engines/a/clone/", {"id": "both", "limit": {"nodes": 1, "depth": 1}}, 400)
    api("POST gates/", {"candidate": "slow", "against": "b", "games": 2, "manual": True}, 201)
    claimed = api("POST matches/claim/", {"worker": "w"})
    assert (claimed["white_limit"], claimed["black_limit"]) == ({"nodes": 250}, {})


def test_a_recipient_is_tried_and_never_shown(api, listener):
    made = api("POST recipients/", {"address": listener.url}, 201)
    assert api(f"POST recipients/{made['id']}/test/")["delivered_at"]
    listener.refusals = 9
    refusal = api(f"POST recipients/{made['id']}/test/", status=503)
    assert "s3cr3t" not in str([made, refusal, api("GET recipients/"), api("GET events/")])
    api(f"DELETE recipients/{made['id']}/", status=204)
