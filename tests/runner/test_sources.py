"""Tests the contract of `JobSource`, for each source in `SOURCES` in conftest.py."""

import json
import os
from dataclasses import replace

import pytest

from matches.models import Match, Run
from registry.formats.scoresheet import Scoresheet
from registry.games.outcomes import Termination
from registry.models import Engine, Pool
from runner.games.protocols import PROTOCOLS
from runner.job import GameText, Job, Limit, Outcome, Played
from runner.messages import (
    Answer,
    Death,
    Declined,
    Failed,
    FilesFinding,
    GameFinding,
    NodeLimitFinding,
    Report,
)
from runner.models import Worker
from runner.services import workers
from tests.runner.conftest import settle
from tests.support import TESTER, assert_ledger_consistent, expire_leases, run_housekeeping

MATE = Played(Outcome("white", Termination.CHECKMATE, "White mates."), GameText("1. e4 1-0"))

WHITE_WINS = Report.of(MATE)


def is_held(source, lease):
    """Try to renew `lease`, and return whether the worker still holds its first game."""
    return bool(source.renew(lease, [lease.games[0].match], position=None))


def job_of(lease):
    """Return the job of the only game of `lease`, after a round trip through JSON."""
    [game] = lease.games
    return game.fill(Job.from_json(json.loads(json.dumps(lease.jobs[game.job])), PROTOCOLS))


def sheet_with(**cells):
    """Return a scoresheet of one move, with `cells` as its columns."""
    return Scoresheet(list(cells), {}, {**cells, "microseconds": "1"}, None)


def seat_of(job, engine):
    return job.white if job.white.engine == engine else job.black


def match_state():
    """Return the status of the first match, and its number of failures."""
    return Match.objects.values_list("status", "failures").earliest("id")


def test_a_claim_gives_a_whole_job_as_json_to_one_worker(source, connect):
    job, match = job_of(source.claim()), Match.objects.get()
    assert (job.game, job.match, job.checks_files) == ("chess", match.pk, True)
    assert (job.white.engine, job.white.seed) == (match.white_id, match.side("white")["seed"])
    a = seat_of(job, "a")
    assert (a.protocol, a.limit, a.options) == ("uci", Limit(tc="10+0.1"), (("Hash", "1"),))
    assert source.fetch(next(f for f in a.files if f.name == "net")).read_text() == "weights"
    assert connect("second").claim() is None


def test_a_draining_worker_gets_nothing_and_is_told_so(source):
    assert (bool(source.poll()), source.heartbeat()) == (True, "")
    workers.drain(Worker.objects.get(), actor=TESTER)
    assert (bool(source.poll()), source.heartbeat(), source.claim()) == (
        False,
        "It is drained.",
        None,
    )


def test_a_renewal_extends_the_lease_and_shows_the_position(source):
    lease = source.claim()
    expire_leases()
    lapsed = Match.objects.get().lease_until
    source.renew(lease, [lease.games[0].match], "startpos moves e2e4")
    match = Match.objects.get()
    assert (match.lease_until - lapsed).total_seconds() > lease.seconds
    assert (match.position, is_held(source, lease)) == ("startpos moves e2e4", True)


def test_a_report_counts_once_however_often_it_is_sent(source, arena):
    lease = source.claim()
    settle(source, lease, WHITE_WINS)
    ratings = arena.ratings()
    settle(source, lease, WHITE_WINS)
    [match] = arena.json("history")
    assert (match["result"], match["pgn"]) == ("white", "1. e4 1-0")
    assert ratings[match["white_id"]] > ratings[match["black_id"]]
    assert arena.ratings() == ratings
    assert_ledger_consistent()


def test_a_released_match_goes_to_another_and_the_old_lease_is_worthless(source, connect):
    lease = source.claim()
    settle(source, lease, None)
    assert connect("second").claim().games[0].match == lease.games[0].match
    assert not is_held(source, lease)
    assert source.renew(lease, [lease.games[0].match]) == []
    for ending in (None, WHITE_WINS, Failed("Too late."), Declined("it has no GPU")):
        settle(source, lease, ending)
    assert match_state() == ("running", 0)


def test_the_third_failure_voids_the_match(source):
    for expected in [("scheduled", 1), ("scheduled", 2), ("void", 3)]:
        settle(source, source.claim(), Failed("The disk is full."))
        assert match_state() == expected
    assert "The disk is full." in Match.objects.earliest("id").reason


def test_a_declined_match_is_left_to_another_worker_and_void_when_none_is_left(source, connect):
    second = connect("second")
    settle(source, source.claim(), Declined("it has no GPU", "white"))
    assert (match_state(), source.claim()) == (("scheduled", 0), None)
    settle(second, second.claim(), Declined("it has no GPU either", "white"))
    match = Match.objects.earliest("id")
    assert (match.status, match.termination, match.fault) == ("void", "unavailable", "white")
    assert match.reason == (
        f"Worker second cannot play {match.white_id}: it has no GPU either. "
        f"Worker first cannot play {match.white_id}: it has no GPU."
    )


def test_the_first_pin_stands_and_findings_come_back_in_later_jobs(source):
    first, late = ({"b": {"path": "/b", "sha256": sha, "signature": ""}} for sha in "12")
    lease = source.claim()
    assert (
        source.tell(FilesFinding("b", first)).files
        == source.tell(FilesFinding("b", late)).files
        == first
    )
    source.tell(NodeLimitFinding("b", honoured=False))
    settle(source, lease, None)
    b = seat_of(job_of(source.claim()), "b")
    assert (b.pinned, b.pin_used, b.honours_nodes) == (first, True, False)
    assert Engine.objects.get(pk="a").honours_nodes is None


def test_all_that_was_played_is_stored(source):
    diagnostics = {"exit_code": None, "signal": 9, "stderr": [" oops"], "protocol": ["> x"]}
    diagnostics["overtime"] = {"white": {"seconds": 2.5, "allowed": 1.0}}
    played = replace(
        MATE,
        record=GameText("1. e4 1-0\n", ([0, 1, True, "8/8"],)),
        log="bad \0 byte\n",
        sheet=sheet_with(score="-35", name="=x"),
        diagnostics=diagnostics,
        time_factor=1.25,
    )
    settle(source, source.claim(), Report.of(played))
    match = Match.objects.earliest("id")
    record = match.record
    assert (match.time_factor, match.worker, record.diagnostics) == (1.25, "first", diagnostics)
    assert (record.pgn, record.boards) == ("1. e4 1-0\n", [[0, 1, True, "8/8"]])
    assert (record.log, record.metrics) == ("bad \ufffd byte\n", "score,name\r\n-35,'=x\r\n")


def test_a_dead_process_fails_its_match_and_signing_off_gives_one_back(source):
    source.claim()
    source.heartbeat(Death(os.getpid() + 1, "Another died."))
    assert match_state() == ("running", 0)
    source.heartbeat(Death(os.getpid(), "It died."))
    assert match_state() == ("scheduled", 1)
    source.claim()
    source.sign_off()
    assert (match_state(), Worker.objects.get().stopped) == (("scheduled", 1), True)


def test_an_engines_answer_tells_a_pool_its_game(source, arena):
    arena("pool", "create", "new")
    for id in "xy":
        arena("register", id, "--command", f"./{id}", "--pool", "new")
    run = arena.json("run", "--games", 1, "--detach", "--pool", "new")
    [question] = source.poll().questions
    assert [seat.command for seat in question.seats] == ["./x", "./y"]
    for unasked in ([], [Answer("a", "5dchess")], [Answer("x", "", Answer.SILENT, "is mute")]):
        source.tell(GameFinding(question.run, unasked))
    source.tell(
        GameFinding(question.run, [Answer("x", "", Answer.SILENT, "is mute"), Answer("y", "chess")])
    )
    assert (Pool.objects.get(name="new").game, source.poll().questions) == ("chess", [])
    assert "Pool new plays chess, as y does." in Run.objects.get(pk=run["id"]).notes


def test_a_match_that_failed_twice_has_its_last_try_on_another_worker(source, connect):
    second = connect("second")
    for _ in range(2):
        settle(source, source.claim(), Failed("The machine is overloaded."))
    assert source.claim() is None
    assert second.claim()


@pytest.mark.slow
def test_a_worker_whose_failures_void_games_is_paused(source, connect, arena):
    arena("run", "--games", 40, "--tc", "10+0.1", "--detach")
    good = connect("good")
    for _ in range(24):
        settle(good, good.claim(), WHITE_WINS)
    Worker.objects.filter(name="good").update(draining=True)
    for _ in range(3):
        while lease := source.claim():
            settle(source, lease, Failed("The machine is overloaded."))
        Run.objects.filter(status="failed").update(status="active", void_streaks={})
        run_housekeeping()
    assert source.heartbeat().startswith("It is paused")
