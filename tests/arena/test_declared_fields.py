"""Tests that a request's declared field gets a flag and a form field with no other edit."""

from dataclasses import dataclass

import pytest

from matches.experiments.strength_requests import GateRequest
from matches.models import Batch
from matches.services.runs import experiment_runs
from registry.inputs.fields import declare


@pytest.fixture
def requests(monkeypatch):
    """Add fields to `GateRequest`, and return a list of their values in each started request."""

    @dataclass(frozen=True)
    class ExtendedRequest(GateRequest):
        weight: int = declare(5, int, "N", "higher goes first, 100% of the time")
        announce: bool = declare(True, bool, "", "tell everybody")
        referee: str | None = declare(None, str, "ID", "who judges", names="engine")
        odds: tuple | None = declare(None, float, "", "factors", parts=("ours", "theirs"))
        build: str = declare("", str, "CMD", "runs on workers", trusted=True)

    for name in ("__dataclass_fields__", "__init__", *ExtendedRequest.__annotations__):
        monkeypatch.setattr(GateRequest, name, getattr(ExtendedRequest, name), raising=False)
    seen, start = [], experiment_runs.start

    def recording(request, *arguments, **options):
        seen.append((request.weight, request.announce, request.referee, request.odds))
        assert not request.build
        return start(request, *arguments, **options)

    monkeypatch.setattr(experiment_runs, "start", recording)
    return seen


def test_a_new_gate_field_is_a_flag(pool, requests):
    assert "higher goes first, 100% of the time (5)" in pool("gate", "--help").out
    gate = ("gate", "a", "--against", "b", "--games", 2, "--manual")
    pool(*gate)
    pool(*gate, "--weight", 0, "--no-announce", "--referee", "c", "--odds", 1, 2)
    assert requests == [(5, True, None, None), (0, False, "c", (1, 2))]


def test_a_new_gate_field_is_in_the_form_unless_it_names_code(pool, browser, requests):
    client, url = browser("operator"), "/admin/arena/test/actions/start_gate/"
    page = client.get(url)
    assert "Higher goes first" in page.text
    assert "build" not in page.context["form"].fields
    gate = {"apply": "", "candidate": "a", "against": "b", "games": 2, "build": "make"}
    client.post(url, gate | {"announce": "on"})
    client.post(url, gate | {"weight": 0, "referee": "c", "ours": 1, "theirs": 2})
    assert requests == [(5, True, None, None), (0, False, "c", (1, 2))]


def test_the_schedule_form_gives_what_its_flags_give(pool, browser):
    typed = {"games": 3, "engine": "b", "strategy": "coverage", "seed": 7, "k_factor": 8}
    url = "/admin/matches/batch/actions/schedule/"
    browser("operator").post(url, typed | {"apply": "", "pool": "default", "unrated": "on"})
    flags = "--engine b --strategy coverage --seed 7 --k-factor 8 --unrated"
    pool("schedule", 3, *flags.split())
    made = Batch.objects.values_list("focus", "strategy", "seed", "k_factor", "rated")
    assert list(made) == [("b", "coverage", 7, 8, False)] * 2
