"""Tests that no link or button which the site offers to a user leads to a refusal."""

import re
from html import unescape
from urllib.parse import parse_qsl, urljoin, urlsplit

import pytest
from django.db import transaction

from arena.admin import links
from matches.models import Match, Run
from registry.models import Engine, Recipient
from registry.services import pins
from runner.models import Worker
from runner.services import declines, workers
from tests.arena.admin.pages import links_in, text_of
from tests.matches.play import finish, play_out, take
from tests.repositories import RECIPE

# Matches the rest of the line after each way in which a page shows a refusal.
REFUSAL = re.compile(r'(?:class="error">|It will be refused\.|class="notice bad" role="alert">).*')
# The crawl does not press these buttons, because they start an engine or send a notification.
REACH_OUTSIDE = ("/actions/probe/", "/actions/strict_probe/", "/actions/test/")


def start(arena, command):
    """Start the run that the string `command` describes, with `--detach`, and return the `Run`."""
    started = arena.json(*command.split(), "--detach")
    return Run.objects.get(pk=started.get("run_id", started["id"]))


def break_run(arena, command, culprit):
    """Start a run, make it fail through voids that the engine `culprit` causes, and return it."""
    run = start(arena, command)
    while match := take():
        finish(match, "void", fault="white" if match.white_id == culprit else "black", reason="No.")
    run.refresh_from_db()
    assert run.status == "failed"
    return run


@pytest.fixture
def pool_with_alerts(pool, tiny, tmp_path):
    """Return `pool` with failed, paused and waiting runs, changed files and other problems."""
    (tmp_path / "net").write_text("one")
    pool("register", "changed", "--command", "x", "--artifact", "net")
    pool("register", "learner", "--command", "y", "--training")
    pool("source", "add", "mine", "--repo", tiny, *RECIPE)
    gate = start(pool, "gate a --against b --games 4")
    while Run.objects.get(pk=gate.pk).is_active:
        finish(take(), "a")
    play_out()
    assert Run.objects.first().follows_gate.crowned

    start(pool, "tournament a c --rounds 1")
    play_out()
    pool("pool", "update", "default", "--anchor", "c=2800")
    break_run(pool, "compare c b --games 2", "c")
    pool("disable", "c")
    assert pool("rate", "a", "--error", 30, "--detach", "--json", code=4).json["unreachable"]
    break_run(pool, "run --games 2 --engine b --unrated", "b")
    pool("abort", "run", start(pool, "compare a b --games 2").pk, "--reason", "x")
    pool("stop", start(pool, "gate b --games 4").pk)

    start(pool, "run --games 4 --engine changed --batch-size 1")
    (tmp_path / "net").write_text("another")
    play_out()
    pool("pause", start(pool, "compare a b --games 4").pk)
    pool("gate", "b", "--games", 2, "--manual")
    start(pool, "compare mine@patch mine@main --games 2")
    pool("stop", start(pool, "screen --base a --try X=1 --try Y=1 --sprt 0 5").pk)

    pool("pool", "create", "unserved", "--game", "chess")
    for id in "de":
        pool("register", id, "--command", id, "--pool", "unserved")
    pool("schedule", 1, "--pool", "unserved")
    start(pool, "run --games 2 --pool unserved --unrated")

    for host in ("one", "two"):
        pins.first_use("b", {"./b": {"path": "/b", "sha256": host, "signature": ""}}, host)
    workers.sign_on(workers.WorkerConfig("two:1", 1, host="two", pools=("default",)))
    built = [declines.Player(Engine.objects.exclude(build=None)[0])]
    declines.record(Worker.objects.get(), built, "The build failed.", log="cc: not found")
    pool("notify", "add", "json://localhost/")
    Recipient.objects.update(error="It did not answer.")
    return pool


def kind_of(address):
    """Return the path of `address` and the names of its query parameters, other than `next`.

    The crawl visits only one of the URLs that differ in no more than their parameters' values.
    """
    parts = urlsplit(address)
    return parts.path, frozenset(name for name, _ in parse_qsl(parts.query) if name != "next")


def offers_on(page, address):
    """Return the method and the URL of each link, and of each button that acts at once."""
    found = [("get", to) for to in re.findall(r'<a [^>]*?href="([^"#]+)"', page.text)]
    found += [("post", to) for to in re.findall(r'method="post" action="([^"]+)"', page.text)]
    return [(method, urljoin(address, unescape(to))) for method, to in found]


def refusals(client):
    """Crawl the site as `client`, and return the visited paths and a description of each refusal.

    Each request is rolled back, so that every link and button is tried on the same data.
    """
    waiting, seen, refused = [("get", "/admin/", "")], set(), []
    while waiting:
        method, address, origin = waiting.pop()
        path = kind_of(address)[0]
        is_skipped = path == "/admin/logout/" or (method == "post" and path.endswith(REACH_OUTSIDE))
        if is_skipped or not path.startswith("/admin/") or (method, kind_of(address)) in seen:
            continue
        seen.add((method, kind_of(address)))
        with transaction.atomic():
            if method == "post":
                page = client.post(address, {"apply": ""}, follow=True)
            else:
                page = client.get(address, follow=True)
            transaction.set_rollback(True)
        is_html = page["Content-Type"].startswith("text/html")
        why = REFUSAL.search(page.text) if is_html else None
        if page.status_code != 200 or why:
            refused.append(f"{origin} offers {address}: {why[0] if why else page.status_code}")
        elif is_html and method == "get":
            # A list's filters can be combined in too many ways.
            offers = (one for one in offers_on(page, address) if kind_of(one[1])[0] != path)
            waiting += [(*offer, address) for offer in offers]
    return {path for _, (path, _) in seen}, refused


@pytest.mark.parametrize("role", ["viewer", "controller", "operator", "maintainer", "root"])
@pytest.mark.slow
def test_every_offer_on_every_page_can_be_taken(pool_with_alerts, browser, role):
    client = browser(role)
    dashboard = text_of(client.get("/admin/"))
    for problem in ("could not go on", "has changed", "differs", "build failed", "gave up"):
        assert problem in dashboard
    seen, refused = refusals(client)
    assert refused == []
    rows = [*Run.objects.all(), *Engine.objects.all(), Match.objects.faulty().first()]
    assert {links.page_of(row) for row in rows} <= seen


def test_a_way_out_is_a_link_only_for_a_role_that_may_take_it(pool, browser):
    run = start(pool, "run --games 2")
    way_out = f"“Abort” on the page of run {run.pk}"
    assert way_out in links_in(browser("operator").get(links.page_of(run)))
    page = browser("viewer").get(links.page_of(run))
    assert way_out not in links_in(page)
    assert f"{way_out} (for the operator role)." in text_of(page)


def test_a_way_out_that_is_no_longer_open_is_left_out(pool, browser):
    run = start(pool, "gate a --against b --sprt 0 5")
    pool("disable", "a")
    play_out()
    client = browser("operator")
    assert "“Enable”" in text_of(client.get(links.page_of(run)))
    pool("enable", "a")
    assert "“Enable”" not in text_of(client.get(links.page_of(run)))
