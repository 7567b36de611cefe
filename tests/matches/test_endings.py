"""Tests which changes of status a run may make, and which events its ending logs."""

from itertools import product

import pytest
from django.db import transaction

from arena.wording.remedies import word
from matches.experiments.strength_requests import GateRequest
from matches.models import Batch, Run
from matches.services.runs import aborting, experiment_runs, lifecycle, removal
from matches.services.runs.lifecycle import RunOwner
from registry.errors import ConflictError
from registry.models import Event
from registry.services.audit import Actor
from tests.matches.play import finish, fresh, play_out, start, strength_tests, take
from tests.support import TESTER

# A run with each status may change to these statuses.
ALLOWED = {
    "active": "active paused interrupted failed finished aborted",
    "paused": "active finished aborted",
    "interrupted": "active finished aborted",
    "failed": "active finished aborted",
    "finished": "",
    "aborted": "",
}


def endings():
    """Return the events that the arena logged by itself, as text and the oldest first."""
    return [str(event) for event in Event.objects.filter(actor="arena").order_by("id")]


def start_gate():
    return experiment_runs.start(
        GateRequest("a", "b", games=2, again=True, no_rating_games=True),
        {},
        RunOwner(),
        actor=TESTER,
    )


def test_a_run_changes_status_only_as_the_table_allows(pool):
    run, made = start(2), set()
    for before, after in product(Run.Status, repeat=2):
        run.status = before
        try:
            if after == "active":
                run.activate()
            else:
                run.stop(after)
        except ConflictError:
            assert run.status == before
        else:
            made.add((before, run.status))
    assert made == {(before, after) for before in ALLOWED for after in ALLOWED[before].split()}


def test_a_run_logs_each_wave_and_its_end(pool):
    run = start(4)
    play_out()
    waves = [f"batch finalized batch {batch.pk}" for batch in run.batches.order_by("id")]
    assert endings() == [*waves, f"run finished run {run.pk}"]
    assert Event.objects.first().detail == "4 of 4 games played"


def test_a_failure_is_logged_with_its_cause(pool):
    start(4)
    play_out("void")
    assert "no engine at fault" in Event.objects.get(action="run failed").reason


def test_a_gate_logs_its_verdict_or_its_abort(pool):
    won = start_gate()
    play_out("a")
    dropped = start_gate()
    aborting.abort_run(dropped.pk, reason="wrong book", actor=TESTER)
    assert endings() == [
        f"run finished run {won.pk}",
        f"verdict gate {won.pk}",
        f"run aborted run {dropped.pk}",
        f"gate aborted gate {dropped.pk}",
    ]


def test_a_gate_whose_opponent_is_removed_logs_its_end(pool):
    gate = start_gate()
    removal.remove("b", actor=TESTER)
    assert f"gate aborted gate {gate.pk}" in endings()
    assert not strength_tests().exists()


def test_an_ending_that_is_rolled_back_leaves_no_event(pool):
    run = start(2)
    aborting.abort_runs([run.pk], mode=aborting.Mode.PREVIEW, actor=TESTER)
    with transaction.atomic():
        lifecycle.pause(run.pk, actor=TESTER)
        assert endings() == [f"run paused run {run.pk}"]
        transaction.set_rollback(True)
    assert (endings(), Batch.objects.live().count()) == ([], 1)


def test_endings_do_not_take_a_requests_idempotency_key(pool):
    run, subjects = start(2), []
    aborting.abort_run(run.pk, actor=Actor("script", "api", subjects.append))
    assert subjects == [f"run {run.pk}"]


def test_waves_stay_out_of_the_dashboards_recent_events(pool, admin_client):
    run = start(10, size=1)
    play_out()
    shown = admin_client.get("/admin/").context["events"]
    assert [event.action for event in shown[:2]] == ["run finished", "start run"]
    assert run.batches.count() == 10


@pytest.mark.parametrize(
    ("interface", "way_out"),
    [("command", "`resume --run {}`"), ("api", "POST runs/{}/resume/"), ("admin", "“Resume”")],
)
def test_a_failed_run_keeps_its_ways_out_for_each_interface(pool, interface, way_out):
    run = start(4, engine="c")
    while match := take():
        finish(match, "void", fault="white" if match.white_id == "c" else "black")
    assert "`" not in fresh(run).message
    assert way_out.format(run.pk) in word(fresh(run).notice, interface)
