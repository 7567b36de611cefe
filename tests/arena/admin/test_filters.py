"""Tests of the filters and the search of the admin's lists."""

from datetime import timedelta
from urllib.parse import quote

from django.utils import timezone

from matches.models import Batch, Match, Run
from registry.models import Pool
from runner.models import Worker
from runner.services import workers
from tests.arena.admin.pages import links_in, text_of
from tests.matches.play import finish, take


def shown(client, address):
    """Return the rows that the admin lists at `address`, which is relative to /admin/."""
    page = client.get(f"/admin/{address}")
    assert page.status_code == 200, address
    return set(page.context["cl"].result_list)


def test_matches_and_batches_are_filtered_and_searched(pool, browser):
    pool("run", "--games", 2, "--engine", "a", "--strategy", "coverage", "--detach")
    finish(won := take(), "a", termination="checkmate")
    finish(crashed := take(), "black", fault="white", termination="crash")
    pool("exclude", won.pk, "--reason", "hot")
    pool("pool", "create", "other", "--game", "chess", "--no-book")
    for id in ("x", "y"):
        pool("register", id, "--command", f"./{id}", "--pool", "other")
    waiting = Match.objects.get(pk=pool.schedule(1, "--pool", "other", "--unrated")[0]["match_id"])
    Match.objects.filter(pk=crashed.pk).update(repeat=True, worker="far")
    run, other = Run.objects.get().pk, Pool.objects.get(name="other").pk
    [opponent] = {won.white_id, won.black_id} - {"a"}
    client = browser("viewer")

    matches = {
        "": {won, crashed, waiting},
        "engine=a": {won, crashed},
        f"engine=a&opponent={opponent}": {won},
        "engine=a&opponent=x": set(),
        f"run={run}": {won, crashed},
        "run=x": set(),
        f"batch={won.batch_id}": {won},
        "worker=far": {crashed},
        "status__exact=scheduled": {waiting},
        f"pool__id__exact={other}": {waiting},
        "mark=fault": {crashed},
        "mark=repeat": {crashed},
        "mark=excluded": {won},
        "termination=checkmate": {won},
        "engine=a&result=win&termination=checkmate": {won},
        f"engine={crashed.white_id}&result=loss&termination=crash": {crashed},
        f"engine={crashed.black_id}&mark=fault": set(),
        "engine=a&opponent=a": set(),
        "result=draw": set(),
        "kind=rated": {won, crashed},
        "kind=unrated": {waiting},
        "kind=gate": set(),
        "kind=nonsense": set(),
        "list=nonsense": set(),
        "q=X": {waiting},
        f"q={crashed.pk}": {crashed},
        "q=99999999999999999999": set(),
    }
    assert {query: shown(client, f"matches/match/?{query}") for query in matches} == matches
    batches = {
        "status__exact=open": {waiting.batch},
        "rated__exact=1": {won.batch, crashed.batch},
        "q=a": set(Batch.objects.filter(run=run)),
        "kind__exact=gate": set(),
    }
    assert {query: shown(client, f"matches/batch/?{query}") for query in batches} == batches


def test_workers_and_events_are_filtered(pool, browser):
    for name in ("here", "away"):
        workers.sign_on(workers.WorkerConfig(name, 1))
    Worker.objects.filter(name="away").update(last_seen=timezone.now() - timedelta(days=1))
    client = browser("operator")
    for state, name in (("live", "here"), ("gone", "away")):
        assert [w.name for w in shown(client, f"runner/worker/?state={state}")] == [name]
    client.post("/admin/registry/engine/a/actions/disable/", {"apply": "", "reason": "slow"})
    assert [e.reason for e in shown(client, "registry/event/?interface=admin")] == ["slow"]


def test_every_filter_that_came_with_a_link_is_shown(pool, browser):
    query = "engine=a&opponent=b&run=7&batch=8&worker=far&termination=odd&counted=fit"
    page = browser("viewer").get(f'/admin/matches/match/?{query}&list={{"tc":"8%2B0.08"}}')
    text = text_of(page)
    for filter in ("Batch: 8", "Worker: far", "Termination: odd", "Only: games in the fit"):
        assert filter in text
    assert "Rating list: 8+0.08 s" in text
    for name, value in (("engine", "a"), ("opponent", "b"), ("run", "7")):
        assert f'<input name="{name}" value="{value}"' in page.text


def test_a_controllers_own_terminations_are_offered(pool, browser):
    pool("run", "--games", 2, "--detach")
    for termination in ("four in a row", "board full"):
        finish(take(), termination=termination)
    offered = links_in(browser("viewer").get("/admin/matches/match/"))
    assert {"four in a row", "board full", "time forfeit"} <= offered.keys()


def test_a_rating_list_that_is_nonsense_selects_no_match(pool, browser):
    pool.schedule(1)
    for typed in ('{"{a}":1}', '{"{1}":1}', '{"{":1}', "[" * 3000):
        assert shown(browser("viewer"), f"matches/match/?list={quote(typed)}") == set()
