"""Tests of what the audit log records, and of its search and filters."""

import getpass

import pytest
from django.contrib.auth.models import User

from arena.admin import links
from registry.models import Engine, Event
from registry.services.audit import ARENA, Actor
from tests.arena.admin.pages import links_in
from tests.arena.api.conftest import api  # noqa: F401 (a fixture)
from tests.matches.play import play_out, start

# ruff: noqa: F811 (a fixture is imported, and used)

KIM, KIMBERLY = Actor("kim", "admin"), Actor("kimberly", "api")


@pytest.fixture
def listed(browser):
    """Return a function that gives the events that the site lists for a query, oldest first."""
    client = browser("viewer")

    def listed(**query):
        page = client.get(links.listing("event", **query))
        return [str(event) for event in page.context["cl"].result_list][::-1]

    return listed


def test_each_title_finds_its_own_row_and_no_other(db, browser, listed):
    for subject in ("engine b", "engine b2", 'engine Ü: "1" (50%)', "engine " + "1" * 200):
        KIM.log("disable", subject)
    KIM.log("enable", "engine b", reason="disable: engine b was a slip")
    ARENA.log("batch finalized", "batch 1")
    shown = links_in(browser("viewer").get(links.listing("event", routine="shown")))
    titles = {address.partition("?")[0]: title for title, address in shown.items()}
    for event in Event.objects.all():
        assert listed(q=titles[links.page_of(event)]) == [str(event)]


def test_a_number_finds_only_that_number(api, listed):
    Event.objects.all().delete()
    for number in (1, 10, 11, 21):
        KIM.log("start comparison", f"comparison {number}", "a against b, 1 stage")
    KIM.log("abort run", "run 7", reason="Comparison 1, again")
    KIM.log("abort run", "run 70", reason="too hot")
    expected = {
        "comparison 1": ["start comparison comparison 1", "abort run run 7"],
        "start  Comparison 1": ["start comparison comparison 1"],
        "abort 7": ["abort run run 7"],
        "hot abo": ["abort run run 70"],
        '"hot too"': [],
        '"too hot" KIM': ["abort run run 70"],
        "(": [],
    }
    assert {text: listed(q=text) for text in expected} == expected
    found = api("GET events/?search=comparison+1")["results"]
    assert [event["subject"] for event in found] == ["run 7", "comparison 1"]


def test_the_log_is_filtered_by_actor(api, browser, listed):
    KIM.log("disable", "engine a")
    KIMBERLY.log("enable", "engine a", reason="kim asked")
    offered = links_in(browser("viewer").get(links.listing("event")))
    assert (offered["kim"], offered["kimberly"]) == ("?actor=kim", "?actor=kimberly")
    assert listed(actor="kim") == ["disable engine a"]
    assert [one["action"] for one in api("GET events/?actor=kim")["results"]] == ["disable"]


def test_waves_are_listed_only_when_they_are_asked_for(api, listed):
    Event.objects.all().delete()
    run = start(3, size=1)
    play_out()
    news = [f"start run run {run.pk}", f"run finished run {run.pk}"]
    waves = [f"batch finalized batch {batch.pk}" for batch in run.batches.order_by("id")]
    assert len(waves) == 3
    assert listed() == news
    assert listed(actor="arena") == news[1:]
    assert sorted(listed(routine="shown")) == sorted(news + waves)
    assert listed(action="batch finalized") == listed(q="finalized") == waves
    counts = [api(f"GET events/{query}")["count"] for query in ("", "?routine=false")]
    assert counts == [5, 2]


def test_a_users_own_password_change_is_logged(db, browser, client):
    browser("viewer")
    user = User.objects.get()
    user.set_password("old")
    user.save()
    client.force_login(user, "django.contrib.auth.backends.ModelBackend")
    new = dict.fromkeys(("new_password1", "new_password2"), "a long new phrase")
    client.get("/admin/password_change/")
    client.post("/admin/password_change/", new | {"old_password": "wrong"})
    assert not Event.objects.exists()
    client.post("/admin/password_change/", new | {"old_password": "old"})
    assert Event.objects.values_list("actor", "action", "subject", "detail").get() == (
        "the-viewer",
        "change password",
        "user the-viewer",
        "",
    )


def test_the_command_that_changes_a_password_is_logged(arena, monkeypatch):
    User.objects.create_user("kim")
    monkeypatch.setattr(getpass, "getpass", lambda prompt: "a long new phrase")
    arena("changepassword", "kim")
    assert User.objects.get().check_password("a long new phrase")
    logged = Event.objects.values_list("interface", "action", "subject").get()
    assert logged == ("command", "change password", "user kim")


def test_the_enable_command_takes_a_reason(pool):
    pool("disable", "a")
    pool("enable", "a", "--reason", "mended")
    assert Event.objects.values_list("action", "reason").first() == ("enable", "mended")


def test_the_site_and_the_api_take_a_reason_for_enabling(api, pool, act):
    for reason, enable in {
        "site": lambda why: act(Engine.objects.get(pk="a"), "enable", reason=why),
        "post": lambda why: api("POST engines/a/enable/", {"reason": why}),
        "patch": lambda why: api("PATCH engines/a/", {"enabled": True, "reason": why}),
    }.items():
        pool("disable", "a")
        enable(reason)
        assert Event.objects.values_list("action", "reason").first() == ("enable", reason)
