"""Tests of seeing and accepting a host's differing copy of an engine, on the site and by API."""

import pytest

from registry.models import Engine
from registry.services import copies, pins
from runner.models import Worker
from runner.services import workers
from tests.arena.admin.pages import links_in, text_of
from tests.arena.api.conftest import api  # noqa: F401 (a fixture)


@pytest.fixture
def engine(pool):
    """Return engine a, whose program differs on three hosts. Host `far@two` has a live worker."""
    for host, sha256 in (("one", "1"), ("far@two", "2"), ("three", "3")):
        pins.first_use("a", {"./a": {"path": "/<a>", "sha256": sha256, "signature": ""}}, host)
    workers.sign_on(workers.WorkerConfig("two:1", 1, host="two", user="far"))
    return Engine.objects.get(pk="a")


def test_the_site_shows_the_copy_and_a_maintainer_accepts_it(engine, browser, act):
    client, worker = browser("maintainer"), Worker.objects.get()
    pages = ("", f"runner/worker/{worker.pk}/change/", "registry/engine/a/change/")
    for page in pages:
        assert "/&lt;a&gt; differs" in client.get(f"/admin/{page}").text
    assert "Accept changed files" in links_in(client.get("/admin/"))
    assert "Accept changed files" not in links_in(browser("operator").get("/admin/"))
    assert "required" in act(engine, "accept_changes", reason="same source")
    act(engine, "accept_changes", host="far@two", reason="same source")
    assert list(copies.differing(engine)) == ["three"]
    assert "cannot play" not in text_of(client.get("/admin/"))


def test_the_api_shows_the_copy_and_a_maintainer_accepts_it(engine, api):  # noqa: F811
    [worker] = api("GET workers/")["results"]
    [decline] = worker["declines"]
    assert "POST engines/a/accept-changes/" in decline["reason"]
    body = {"host": decline["host"], "reason": "same source"}
    api("POST engines/a/accept-changes/", body, 403, role="operator")
    api("POST engines/a/accept-changes/", body | {"host": "two"}, 404)
    api("POST engines/a/accept-changes/", body)
    assert list(copies.differing(engine)) == ["three"]
