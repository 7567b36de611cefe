"""Tests that the site and the API check that engines obey a node limit before scheduling games."""

import pytest

from arena import models
from matches.models import Batch, Match, Run
from registry.models import Pool
from tests.support import mock

NODES = {"conditions": {"nodes": 1000}}
SPSA = "Skill Level, int, 6, 0, 20, 2, 0.2"


@pytest.fixture(autouse=True)
def deaf(pool):
    """Register the engine "deaf", which ignores node limits and searches until it is stopped."""
    pool("register", "deaf", "--command", mock("--fault", "until-stop", "--at", 0))


def assert_refused(message):
    assert "deaf ignores" in message
    assert not Run.objects.exists()
    assert "nodes" not in Pool.objects.get().conditions


@pytest.mark.parametrize(
    ("route", "body"),
    [
        ("runs/", {"games": 2}),
        ("batches/", {"games": 2}),
        ("rating-runs/", {}),
        ("tournaments/", {"rounds": 1}),
        ("gates/", {"candidate": "deaf", "against": "a"}),
        ("comparisons/", {"new": "a", "base": "deaf", "games": 2}),
        ("tunings/", {"engine": "deaf", "games": 2, "parameters": SPSA}),
    ],
)
def test_the_api_refuses_a_first_run_at_once(api, route, body):
    assert_refused(api(f"POST {route}", body | NODES, 409)["detail"])
    assert not Match.objects.exists()


def test_a_later_stage_is_refused_at_once(api):
    body = {"new": "a", "base": "deaf", "sprt": [0, 5], "then": [NODES]}
    assert_refused(api("POST comparisons/", body, 409)["detail"])


@pytest.mark.parametrize(
    ("model", "action", "fields"),
    [
        (Run, "start_run", {"games": 2}),
        (Batch, "schedule", {"games": 2}),
        (Run, "rate", {}),
        (models.Test, "compare", {"new": "a", "base": "deaf", "games": 2}),
    ],
)
def test_the_site_refuses_a_first_run_at_once(act, model, action, fields):
    assert_refused(act(model, action, pool="default", nodes=1000, **fields))


def test_a_scheduled_batch_is_refused_when_it_is_handed_to_workers(api, pool):
    api("POST batches/", {"games": 2, "engine": "deaf"}, 201)
    Batch.objects.update(conditions=None)
    assert_refused(api(f"POST batches/{Batch.objects.get().pk}/resume/", NODES, 409)["detail"])
