"""Tests sending notifications: their text, their retries and the secrecy of their addresses."""

from datetime import timedelta

import pytest
from apprise.plugins.custom_json import NotifyJSON
from django.utils import timezone

from matches.models import Run
from registry.models import Event, Notification, Recipient
from registry.services import notifications
from runner.models import Worker
from runner.services import delivery, lost_workers, workers
from tests.matches.conftest import pool  # noqa: F401 (a fixture)
from tests.matches.play import play_out, start
from tests.support import wait_until

SECRET = "s3cr3t"


@pytest.fixture
def inbox(pool, listener):  # noqa: F811
    """Add the test's HTTP listener as a recipient of notifications, and return the listener."""
    pool("notify", "add", listener.url)
    return listener


def test_a_promotion_tells_of_the_verdict_and_the_champion_before_the_command_exits(arena, inbox):
    arena("gate", "a", "--against", "b", "--games", 2, "--manual", "--note", "<b>bold</b>")
    for match in arena.json("pending"):
        arena.win(match, "a")
    champion, verdict = inbox.messages
    assert champion["title"] == "a is the champion of pool default"
    assert "promoted: a against b: +2 =0 -0" in verdict["title"]
    assert verdict["message"].startswith("<b>bold</b>\n")
    assert "/admin/" not in verdict["message"], "the site has no address"
    assert not Notification.objects.exists()


def test_each_link_leads_to_a_page(arena, inbox, settings, admin_client):
    settings.ARENA_URL = "http://site"
    start(2)
    play_out()
    arena("pool", "update", "default", "--champion", "a")
    assert len(inbox.messages) == 2
    for message in inbox.messages:
        assert admin_client.get(message["message"].split("http://site")[1]).status_code == 200


def test_retries_are_bounded_and_a_result_stands_without_them(arena, inbox, monkeypatch, caplog):
    monkeypatch.setattr(delivery, "RETRY_AFTER", [timedelta(0)] * 2)
    inbox.refusals = 99
    run = start(2)
    done = arena("stop", run.pk)
    assert (inbox.calls, Notification.objects.count()) == (3, 0)
    assert Run.objects.get().status == "finished"
    assert "was not notified" in done.err
    assert "500" in Event.objects.get(action="notification dropped").reason
    assert SECRET not in done.err + caplog.text + str(list(Event.objects.values()))


def test_a_refusal_is_tried_again(arena, inbox, monkeypatch):
    monkeypatch.setattr(delivery, "RETRY_AFTER", [timedelta(0)] * 2)
    inbox.refusals = 1
    assert "not notified" not in arena("stop", start(2).pk).err
    assert (len(inbox.messages), Recipient.objects.get().error) == (1, "")


def test_an_address_is_never_shown(arena, inbox, admin_client):
    inbox.refusals = 1
    shown = [
        arena.refused("notify", "test"),
        arena("notify", "test", Recipient.objects.get().pk).out,
        arena("notify", "add", inbox.url).out,
        arena.refused("notify", "add", f"nothing://{SECRET}"),
        arena("notify", "list").out,
        arena("notify", "list", "--json").out,
    ]
    page = f"registry/recipient/{Recipient.objects.get().pk}/change/"
    pages = ("", "registry/recipient/", page, "registry/event/")
    shown += [admin_client.get(f"/admin/{address}").text for address in pages]
    shown.append(arena("notify", "remove", inbox.url).out)
    assert not [text for text in shown if SECRET in text or str(inbox.server_port) in text]
    assert (len(inbox.messages), Recipient.objects.count()) == (1, 0)


@pytest.mark.slow
def test_a_listener_that_hangs_delays_no_game(shell, arena, register, listener):
    register(a=(), b=())
    arena("notify", "add", listener.url)
    listener.release.clear()
    shell.start("qcluster")
    arena("run", "--games", 1, "--detach")
    wait_until(lambda: listener.calls, "the first notification")
    second = arena.json("run", "--games", 2, "--detach")["id"]
    wait_until(lambda: Run.objects.get(pk=second).status == "finished", "the second run")
    assert not listener.messages
    listener.release.set()
    wait_until(lambda: not Notification.objects.exists(), "the deliveries")
    assert len(set(listener.titles())) == 2


def test_a_worker_is_lost_once_and_only_after_it_has_had_time_to_speak(inbox, monkeypatch):
    now = [0]
    monkeypatch.setattr(lost_workers.time, "monotonic", lambda: now[0])
    for name in ("dead", "back", "done"):
        workers.sign_on(workers.WorkerConfig(name, 1))
    workers.sign_off(workers.WorkerConfig("done", 1))
    Worker.objects.update(last_seen=timezone.now() - timedelta(minutes=1))
    tracker = lost_workers.SilenceTracker()
    for now[0] in (0, 60, 65, 70, 75, 80):
        tracker.look()
        if now[0] == 65:
            workers.heartbeat(workers.WorkerConfig("back", 1))
    assert [one.title for one in Notification.objects.all()] == ["Worker dead is lost"]
    assert Event.objects.get(action="worker lost").subject == "worker dead"


@pytest.mark.parametrize("title_limit", [250, 0])
def test_a_long_message_is_cut_to_its_services_limit_and_keeps_its_link(
    inbox, settings, monkeypatch, title_limit
):
    monkeypatch.setattr(NotifyJSON, "body_maxlen", 1024)
    monkeypatch.setattr(NotifyJSON, "title_maxlen", title_limit)
    settings.ARENA_URL = "http://site"
    recipient = Recipient.objects.get()
    notifications.announce("t" * 300, "error " * 300, recipient)
    delivery.deliver_due()
    [message] = inbox.messages
    assert len(message["title"]) <= title_limit
    assert 900 < len(message["message"]) <= 1024
    assert message["message"].endswith(f"/recipient/{recipient.pk}/change/")


@pytest.mark.parametrize(
    ("address", "message", "shown"),
    [
        ("json://host/fail", "It failed at /fail.", "It failed at /****."),
        ("json://me:word@host", "me%3Aword is no password", "me%3A**** is no password"),
        ("tgram://123456:abc_DEF/7", "GET /bot123456:abc_DEF/", "GET /bot****:****/"),
    ],
)
def test_masking_hides_an_addresss_parts_and_leaves_other_words(address, message, shown):
    assert delivery._without_secrets(message, address) == shown


def test_an_address_that_is_there_already_is_not_said_to_be_added(arena, inbox, admin_client):
    form = {"address": inbox.url, "name": "Another name", "apply": ""}
    page = admin_client.post("/admin/registry/recipient/actions/add_recipient/", form, follow=True)
    for output in (page.text, arena("notify", "add", inbox.url).out):
        assert "was there already" in output
        assert "Added" not in output
