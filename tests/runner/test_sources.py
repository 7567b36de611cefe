"""What every JobSource does. A new source is added to SOURCES, and needs no other test of this."""

import json

import pytest

from matches.models import Match
from registry.errors import LostLeaseError
from registry.models import Engine
from registry.outcomes import Termination
from runner.games.protocols import PROTOCOLS
from runner.job import GameText, Job, Limit, Outcome, Played
from runner.models import Worker
from runner.services import workers
from runner.sources.database import DatabaseSource
from tests.support import TESTER, assert_sound, lapse

WHITE_WINS = Played(Outcome("white", Termination.CHECKMATE, "White mates."), GameText("1. e4 1-0"))


def database_source(name):
    config = workers.WorkerConfig(name, 1)
    workers.sign_on(config)
    return DatabaseSource(config, lambda: False)


SOURCES = [database_source]


@pytest.fixture(params=SOURCES)
def connect(request, arena, tmp_path):
    """Makes a named worker's source, with one game waiting."""
    (tmp_path / "net").write_text("weights")
    arena("pool", "update", "default", "--game", "chess", "--no-book")
    stored = ["--artifact", "net", "--store", "--option", "Hash=1"]
    arena("register", "a", "--command", "cat {artifact:net}", *stored)
    arena("register", "b", "--command", "./b {seed}")
    arena("run", "--games", 1, "--tc", "10+0.1", "--detach")
    return request.param


@pytest.fixture
def source(connect):
    return connect("first")


def job_of(lease):
    return Job.from_json(json.loads(json.dumps(lease.job)), PROTOCOLS)


def seat_of(job, engine):
    return job.white if job.white.engine == engine else job.black


def state():
    return Match.objects.values_list("status", "failures").earliest("id")


def test_a_claim_gives_a_whole_job_as_json_to_one_worker(source, connect):
    job, match = job_of(source.claim()), Match.objects.get()
    assert (job.game, job.match, job.checks_files) == ("chess", match.pk, True)
    assert (job.white.engine, job.white.seed) == (match.white_id, match.side("white")["seed"])
    a = seat_of(job, "a")
    assert (a.protocol, a.limit, a.options) == ("uci", Limit(tc="10+0.1"), (("Hash", "1"),))
    assert source.fetch(next(f for f in a.files if f.name == "net")).read_text() == "weights"
    assert connect("second").claim() is None


def test_a_draining_worker_gets_nothing(source):
    workers.drain(Worker.objects.get(), actor=TESTER)
    assert source.claim() is None


def test_a_renewal_extends_the_lease_and_shows_the_position(source):
    lease = source.claim()
    lapse()
    lapsed = Match.objects.get().lease_until
    source.renew(lease, "startpos moves e2e4")
    match = Match.objects.get()
    assert (match.lease_until - lapsed).total_seconds() > lease.seconds
    assert (match.position, source.is_held(lease)) == ("startpos moves e2e4", True)


def test_a_report_counts_once_however_often_it_is_sent(source, arena):
    lease = source.claim()
    source.report(lease, WHITE_WINS)
    ratings = arena.ratings()
    source.report(lease, WHITE_WINS)
    [match] = arena.json("history")
    assert (match["result"], match["pgn"]) == ("white", "1. e4 1-0")
    assert ratings[match["white_id"]] > ratings[match["black_id"]]
    assert arena.ratings() == ratings
    assert_sound()


def test_a_released_match_goes_to_another_and_the_old_lease_is_worthless(source, connect):
    lease = source.claim()
    source.release(lease)
    assert connect("second").claim().match == lease.match
    assert not source.is_held(lease)
    for call in (source.renew, source.release, lambda lease: source.report(lease, WHITE_WINS)):
        with pytest.raises(LostLeaseError):
            call(lease)
    source.fail(lease, "Too late.")
    assert state() == ("running", 0)


def test_the_third_failure_voids_the_match(source):
    for expected in [("scheduled", 1), ("scheduled", 2), ("void", 3)]:
        source.fail(source.claim(), "The disk is full.")
        assert state() == expected
    assert "The disk is full." in Match.objects.earliest("id").reason


def test_a_declined_match_is_left_to_another_worker_and_void_when_none_is_left(source, connect):
    second = connect("second")
    source.decline(source.claim(), "it has no GPU", "white")
    assert (state(), source.claim()) == (("scheduled", 0), None)
    second.decline(second.claim(), "it has no GPU either", "white")
    match = Match.objects.earliest("id")
    assert (match.status, match.termination, match.fault) == ("void", "unavailable", "white")
    assert match.reason == f"Worker second cannot play {match.white_id}: it has no GPU either."


def test_the_first_pin_stands_and_findings_come_back_in_later_jobs(source):
    first, late = ({"b": {"path": "/b", "sha256": sha, "signature": ""}} for sha in "12")
    assert source.pin("b", first) == source.pin("b", late) == first
    source.note_node_limit("b", honoured=False)
    b = seat_of(job_of(source.claim()), "b")
    assert (b.pinned, b.pin_used, b.honours_nodes) == (first, True, False)
    assert Engine.objects.get(pk="a").honours_nodes is None
