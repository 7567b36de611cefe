"""Tests that after an outage, when every lease looks lapsed, only dead workers lose theirs."""

from datetime import timedelta
from types import SimpleNamespace

import pytest
from django.utils import timezone

from matches.models import Match, Run
from matches.services.queue import leases
from matches.services.queue.claiming import Claimant
from matches.services.runs import expiry, lifecycle
from tests.matches.play import finish, fresh, start, take, take_all
from tests.support import assert_ledger_consistent, expire_leases, run_housekeeping


@pytest.fixture
def run(pool):
    return start(2, owner="terminal")


def outage():
    """Age the leases as if nothing could be written to the database for forty seconds."""
    now = timezone.now()
    Match.objects.update(started_at=now - timedelta(seconds=40))
    Run.objects.update(owner_until=now - timedelta(seconds=10))
    expire_leases()


def sweep_while(monkeypatch, meanwhile):
    """Run the housekeeping with `meanwhile` in place of each sleep, and return the sleep times."""
    waits = []

    def sleep(seconds):
        waits.append(seconds)
        meanwhile()

    monkeypatch.setattr(expiry, "time", SimpleNamespace(sleep=sleep, monotonic=lambda: 0))
    run_housekeeping()
    return waits


def test_the_first_sweep_lets_the_living_renew_and_frees_the_rest(run, monkeypatch):
    living, dead = take_all(Claimant("terminal", run=run.pk))
    outage()

    def renew():
        lifecycle.renew(run.pk, "terminal")
        leases.renew(living.pk, living.lease)

    assert sweep_while(monkeypatch, renew) == [expiry.GRACE_SECONDS]
    assert not finish(living).repeated
    assert (fresh(run).status, Match.objects.get(pk=dead.pk).status) == ("active", "scheduled")
    assert_ledger_consistent()


def test_a_living_command_takes_back_a_run_that_was_given_up(run, monkeypatch):
    take(Claimant("terminal", run=run.pk))
    outage()
    sweep_while(monkeypatch, lambda: None)
    lifecycle.take_back(run.pk, "another terminal")
    assert fresh(run).status == "interrupted"
    lifecycle.take_back(run.pk, "terminal")
    assert take(Claimant("terminal", run=run.pk))
