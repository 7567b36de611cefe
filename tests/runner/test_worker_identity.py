"""Tests what is kept and reported when a worker restarts, is lost, or has its user renamed."""

from datetime import timedelta
from importlib import import_module
from types import SimpleNamespace

import pytest
from django.apps import apps
from django.contrib.auth.models import User
from django.db import connection
from django.utils import timezone

from registry.models import Notification, Pin, Recipient
from runner.messages import (
    FilesFinding,
)
from runner.models import Worker
from runner.services import controllers, lost_workers, workers
from tests.arena.admin.pages import text_of
from tests.runner.test_sources import is_held


def worker_id(name):
    return Worker.objects.get(name=name).pk


def fall_silent(name):
    """Make the worker `name` look as if it had sent no heartbeat for a minute."""
    then = timezone.now() - timedelta(minutes=1)
    Worker.objects.filter(name=name).update(started_at=then, last_seen=then)


@pytest.mark.parametrize("resumed", ["first", "restarted"])
def test_a_drain_outlasts_restarts_until_it_is_lifted(source, connect, arena, resumed):
    arena("workers", "drain", worker_id("first"))
    source.sign_off()
    source.sign_on()
    assert source.claim() is None
    source.sign_off()
    if resumed == "first":
        arena("workers", "resume", worker_id("first"))
    restarted = connect("restarted")
    if resumed == "restarted":
        assert (restarted.claim(), restarted.heartbeat()) == (None, "It is drained.")
        arena("workers", "resume", worker_id("restarted"))
    restarted.sign_off()
    assert connect("third").claim()


def test_a_drain_passes_to_one_successor_and_to_no_neighbour(source, connect, arena):
    arena("workers", "drain", worker_id("first"))
    neighbour = connect("neighbour")
    source.heartbeat()
    source.sign_off()
    Worker.objects.filter(name="neighbour").update(started_at=timezone.now() - timedelta(hours=1))
    assert neighbour.heartbeat() == ""
    assert [connect(name).heartbeat() for name in ("second", "third")] == ["It is drained.", ""]


def test_a_killed_workers_drain_passes_on_once_it_is_found_silent(source, connect, arena):
    arena("workers", "drain", worker_id("first"))
    restarted = connect("restarted")
    fall_silent("first")
    assert restarted.heartbeat() == "It is drained."


def test_the_upgrade_forgets_only_the_drains_of_workers_that_have_ended(source, connect):
    connect("ended").sign_off()
    Worker.objects.update(draining=True)
    migration = import_module("runner.migrations.0005_forget_old_drains")
    migration.forget(apps, SimpleNamespace(connection=connection))
    assert [worker.name for worker in Worker.objects.filter(draining=True)] == ["first"]


def test_a_controllers_drain_passes_to_its_next_name(arena):
    arena("workers", "drain", controllers.row_for("gpu:1", "far").pk)
    fall_silent("gpu:1")
    assert controllers.row_for("gpu:2", "far").draining


@pytest.mark.parametrize("connect", ["http"], indirect=True)
def test_a_worker_plays_on_when_its_tokens_user_is_renamed(source, admin_client):
    lease, user = source.claim(), User.objects.get(username="far")
    source.tell(FilesFinding("b", {}))
    form = {"username": "near", "is_active": "on", "groups": user.groups.get().pk}
    assert admin_client.post(f"/admin/auth/user/{user.pk}/change/", form).status_code == 302
    assert (source.heartbeat(), is_held(source, lease)) == ("", True)
    assert Pin.objects.get(engine="b").host == f"near@{Worker.objects.get().host}"


@pytest.mark.parametrize(
    ("others", "message"),
    [
        ([], "No other worker serves pool default"),
        ([("elsewhere",)], "No other worker serves pool default"),
        ([()], "Other workers take its games."),
    ],
)
def test_a_lost_workers_games_are_said_to_go_on_only_if_they_do(
    trio, admin_client, monkeypatch, others, message
):
    monkeypatch.setattr(lost_workers, "WATCH_SECONDS", 0)
    Recipient.objects.create(address="json://127.0.0.1/")
    workers.sign_on(workers.WorkerConfig("lost", 1))
    for pools in others:
        workers.sign_on(workers.WorkerConfig("other", 1, pools=pools, host="other"))
    fall_silent("lost")
    lost_workers.SilenceTracker().look()
    assert message in text_of(admin_client.get("/admin/"))
    assert message in Notification.objects.get().body
