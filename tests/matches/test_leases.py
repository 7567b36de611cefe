"""Tests who may claim a match, and what happens when a lease lapses or is released."""

import pytest

from matches.models import Match
from matches.services.queue import leases
from matches.services.queue.claiming import Claimant
from matches.services.runs import expiry
from registry.errors import LostLeaseError
from registry.models import Pool
from tests.matches.play import finish, start, take, take_all
from tests.support import assert_ledger_consistent, expire_leases, run_housekeeping

CONTROLLER = Claimant("script", controller=True)


def test_workers_leave_a_scheduled_batch_to_controllers(pool):
    pool.schedule(2)
    assert take() is None
    assert take(CONTROLLER)
    pool("resume", "--detach")
    assert take()


def test_a_foreground_runs_matches_go_to_its_own_workers_alone(pool):
    run = start(2, owner="terminal")
    assert (take(), take(CONTROLLER), take(Claimant("other", run=run.pk))) == (None, None, None)
    assert take(Claimant("terminal", run=run.pk))


def test_a_late_result_from_the_old_owner_is_refused(pool):
    start(1)
    old = take()
    expire_leases()
    run_housekeeping()
    new = take()
    assert (new.pk, new.lease != old.lease) == (old.pk, True)
    for late in (lambda: finish(old), lambda: leases.renew(old.pk, old.lease)):
        with pytest.raises(LostLeaseError):
            late()
    finish(new)
    assert finish(new).repeated
    with pytest.raises(LostLeaseError):
        finish(old)
    assert_ledger_consistent()


def test_a_renewed_lease_does_not_run_out(pool):
    start(1)
    match = take()
    expire_leases()
    leases.renew(match.pk, match.lease)
    run_housekeeping()
    assert Match.objects.get().status == "running"


def test_three_failures_void_a_match_and_releases_are_no_failures(pool):
    start(1)
    for _ in range(4):
        match = take()
        leases.release(match.pk, match.lease)
    for _ in range(3):
        assert take().pk == match.pk
        expire_leases()
        run_housekeeping()
    match.refresh_from_db()
    assert (match.status, match.termination) == ("void", "worker_failure")
    assert take().pk != match.pk


def test_reset_running_fences_off_the_worker(pool):
    start(1)
    match = take()
    pool("reset-running", match.pk)
    with pytest.raises(LostLeaseError):
        finish(match)
    assert "not running" in pool.refused("reset-running", match.pk)


def test_a_cap_holds_across_batches_and_until_an_aborted_game_has_closed(pool):
    pool("update", "a", "--max-parallel", 1)
    for _ in range(3):
        pool.schedule(1, "--engine", "a", "--unrated")
    [first] = take_all(CONTROLLER)
    finish(first)
    [second] = take_all(CONTROLLER)
    pool("abort", "match", second.pk)
    assert take(CONTROLLER) is None
    expire_leases()
    run_housekeeping()
    assert take(CONTROLLER)


def test_a_match_scheduled_before_the_game_was_known_gets_its_opening_when_claimed(trio):
    assert trio.schedule(1)[0]["opening"] == ""
    trio("pool", "update", "default", "--game", "chess", "-m", "1. e4")
    assert take(CONTROLLER).opening == "startpos moves e2e4"


def test_runs_share_standing_workers(pool):
    first, second = start(8, size=8, rated=False), start(8, size=8, rated=False)
    assert [take().run_id for _ in range(4)] == [first.pk, second.pk] * 2


def test_several_games_are_given_back_under_their_pools_lock(pool, monkeypatch):
    """Without the lock, PostgreSQL may lock rows in another order than `stop`, and deadlock."""
    start(4, size=4)
    ids, locked = [take(Claimant("w", token="t" * 32)).pk for _ in range(3)], []
    monkeypatch.setattr(type(Pool.objects), "lock", lambda _self, pool_id: locked.append(pool_id))
    assert (leases.release_all("t" * 32, ids[:1]), locked) == (1, [])
    assert (leases.release_all("t" * 32, ids[1:]), len(locked)) == (2, 1)


def test_the_leases_of_aborted_games_end_under_their_pools_lock(pool, monkeypatch):
    run, locked = start(2, size=2), []
    take_all()
    pool("abort", "run", run.pk)
    expire_leases()
    monkeypatch.setattr(type(Pool.objects), "lock", lambda _self, pool_id: locked.append(pool_id))
    expiry.expire()
    assert (Match.objects.leased().count(), locked) == (0, [run.pool_id])
