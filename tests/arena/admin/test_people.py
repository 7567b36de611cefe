"""Tests of managing users and tokens on the site, and of the audit log's wording."""

import pytest
from django.contrib.auth.models import Group, User
from django.test import Client
from knox.models import AuthToken

from arena.admin import links
from arena.services.roles import Role, grant
from registry.models import Event
from tests.arena.admin.pages import Page, links_in, text_of
from tests.matches.play import start


def user_page(client, name):
    url = links.page_of(User.objects.get(username=name))
    return Page(client, url, client.get(url))


@pytest.mark.parametrize("taken", ["is_superuser", "is_active"])
def test_the_last_superuser_stays_one(db, browser, taken):
    page = user_page(browser("root"), "the-root")
    User.objects.create_superuser("without-a-password")
    assert "last superuser" in page.send(**{taken: ""}).text
    assert getattr(User.objects.get(username="the-root"), taken)
    User.objects.create(username="second", password="hash", is_superuser=True)
    page.send(**{taken: ""})
    assert not getattr(User.objects.get(username="the-root"), taken)


def test_the_last_superuser_keeps_a_password(db, browser):
    client = browser("root")
    User.objects.update(password="")
    url = f"/admin/auth/user/{User.objects.get().pk}/password/"
    assert (
        "last superuser"
        in client.post(url, {"usable_password": "false", "unset-password": ""}).text
    )
    assert User.objects.get().has_usable_password()


def test_a_superuser_lifts_a_lockout(db, browser):
    grant(User.objects.create_user("kim", password="right"), Role.VIEWER)

    def log_in(password):
        return Client().post("/admin/login/", {"username": "kim", "password": password}).status_code

    assert [log_in(password) for password in [*["wrong"] * 5, "right"]][-1] == 429
    assert not browser("maintainer").get("/admin/").context["attention"]
    client = browser("root")
    assert "kim locked" in text_of(client.get(links.listing("user")))
    assert "Lift the lockout" in user_page(client, "kim").text
    [line] = client.get("/admin/").context["attention"]
    client.post(line.buttons[0].url, {"apply": ""})
    assert log_in("right") == 302
    assert str(Event.objects.get()) == "lift lockout user kim"


def test_the_log_names_roles_given_and_taken_and_skips_a_save_without_change(arena, browser):
    arena("token", "kim", "--role", "operator")
    client, events = browser("root"), Event.objects.count()
    user_page(client, "kim").send()
    assert Event.objects.count() == events
    user_page(client, "kim").send(groups=Group.objects.get(name="viewer").pk, is_superuser="on")
    expected = "superuser from no to yes; role given: viewer; role taken: operator"
    assert Event.objects.first().detail == expected


def test_the_log_has_old_and_new_values_in_words(pool):
    pool("update", "a", "--name", "Alpha", "--max-parallel", 2)
    assert Event.objects.first().detail == "name from a to Alpha; cap from not set to 2"
    pool("pool", "update", "default", "--champion", "a", "--max-actions", 80)
    assert (
        Event.objects.first().detail == "champion from not set to a; max actions from not set to 80"
    )


def test_an_action_that_changed_nothing_is_not_logged(pool, act):
    run = start(2)
    pool("update", "a", "--untracked", "log")
    events = Event.objects.count()
    pool("enable", "a")
    pool("update", "a", "--name", "a", "--untracked", "log")
    pool("pool", "update", "default", "--game", "chess")
    pool("prioritize", run.pk, 0)
    act(run, "resume")
    assert Event.objects.count() == events


def test_the_logs_search_covers_the_action_and_its_rows_open(pool, browser):
    pool("disable", "b", "--reason", "slow")
    client = browser("viewer")
    found = client.get(links.listing("event", q="disable"))
    assert found.context["cl"].result_count == 1
    page = client.get(links_in(found)["Disable: engine b"])
    assert "enabled from yes to no Why slow" in text_of(page)
    assert links_in(page)["engine b"] == links.page("engine", "b")


def test_revoking_shows_and_logs_which_token(pool, show):
    kept, revoked = (pool("token", "kim", "--role", "operator").out.strip() for _ in range(2))
    page = show([AuthToken.objects.get(token_key__startswith=revoked[:15])], "revoke")
    assert f"The token {revoked[:11]}… of kim" in page.text
    page.send()
    assert kept.startswith(AuthToken.objects.get().token_key)
    assert Event.objects.first().detail == f"the operator token {revoked[:11]}…"


def test_a_name_that_differs_only_in_case_makes_no_second_user(arena):
    for name in ("Jürgen", "jürgen", "JÜRGEN"):
        arena("token", name, "--role", "viewer")
    assert User.objects.get().auth_token_set.count() == 3
    assert "3 tokens" in arena("token", "jÜrgen", "--revoke").out
