"""Tests that waves are paired on demand, and that a game's cost does not grow with the queue."""

import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from matches import pairing
from matches.models import Batch, Match, Run
from matches.services.ledger import matchmaking
from matches.services.queue.ordering import Turn
from matches.services.runs import in_waves, playing, progress, stages
from tests.matches.play import WORKER, finish, play_out, start, take, take_all
from tests.support import assert_ledger_consistent


def batch_statuses():
    return list(Batch.objects.order_by("id").values_list("status", flat=True))


def test_a_further_wave_is_paired_only_for_a_worker_that_would_wait(pool):
    pool("run", "--games", 1000, "--batch-size", 2, "--detach")
    first, _ = take(), take()
    finish(first)
    progress.advance_all()
    assert playing.has_work(WORKER)
    assert batch_statuses() == ["open"]
    take()
    assert batch_statuses() == ["open", "queued"]
    assert len(take_all()) == 2 * in_waves.MOST_QUEUED_WAVES - 1
    assert not playing.has_work(WORKER)


@pytest.mark.parametrize("flags", [["run", "--no-overlap"], ["pool", "update", "default"]])
def test_strict_waves_can_be_asked_for(pool, flags):
    if flags[0] == "pool":
        pool(*flags, "--no-overlap")
        flags = ["run"]
    pool(*flags, "--games", 10, "--batch-size", 2, "--detach")
    assert len(take_all()) == 2


@pytest.mark.slow
def test_one_job_plays_the_same_games_with_and_without_overlap(arena):
    def history(name, overlap):
        arena("pool", "create", name, "--game", "chess")
        for id in "abcd":
            arena("register", f"{name}{id}", "--command", f"./{id}", "--pool", name)
        run = start(24, size=3, overlap=overlap, pool=name)
        while match := take():
            progress.advance_all()
            finish(match, min(match.white_id, match.black_id))
        games = Match.objects.filter(run=run).order_by("id")
        return [(m.white_id[1], m.black_id[1], m.white_delta) for m in games]

    assert history("x", overlap=True) == history("y", overlap=False)


@pytest.mark.parametrize(
    "command",
    [("gate", "a", "--against", "b", "--sprt", 0, 1), ("run", "--games", 100, "--batch-size", 2)],
)
@pytest.mark.slow
def test_a_game_takes_no_more_queries_with_many_runs_queued(pool, command):
    def queries():
        turn = Turn()
        with CaptureQueriesContext(connection) as asked:
            for _ in range(16):
                finish(take(WORKER, turn=turn))
        return len(asked)

    pool(*command, "--detach")
    alone = queries()
    for _ in range(20):
        pool(*command, "--detach")
    queries()
    assert queries() < 1.2 * alone


@pytest.mark.slow
def test_a_long_fixed_gate_is_scheduled_in_parts_and_its_verdict_writes_no_match(pool, monkeypatch):
    monkeypatch.setattr(stages, "FIXED_PAIRS_AHEAD", 3)
    pool("gate", "a", "--against", "b", "--games", 30, "--detach")
    assert Match.objects.count() == 6
    for _ in range(29):
        finish(take(), "b")
    last = take()
    assert Match.objects.filter(status="completed").count() == 29
    assert pool.json("leaderboard")[0]["fitted_games"] == 0
    assert_ledger_consistent()
    with CaptureQueriesContext(connection) as queries:
        finish(last, "b")
    writes = [
        query
        for query in queries
        if re.match("(UPDATE|INSERT INTO) \\W?matches_match", query["sql"])
    ]
    assert len(writes) == 1
    assert (Run.objects.get().verdict, Run.objects.get().played) == ("rejected", 30)
    assert pool.json("leaderboard")[0]["fitted_games"] == 30
    assert_ledger_consistent()


def test_pairing_among_many_reads_the_history_of_few():
    class RecordingHistory(dict):
        def get(self, pair, default):
            asked.add(pair[0])
            return default

    asked, players = set(), [pairing.Player(f"e{n}", n**1.1) for n in range(2000)]
    games = pairing.plan(players, RecordingHistory(), 2)
    assert [{game.white, game.black} for game in games] == [{"e0", "e1"}, {"e2", "e3"}]
    assert len(asked) == 4


def test_history_that_is_read_in_bulk_pairs_as_history_read_one_by_one(pool, monkeypatch):
    start(7, size=1)
    play_out("white")
    monkeypatch.setattr(matchmaking, "ROWS_FOR_A_GAME", 0)
    one_by_one = pool("suggest", 9).out
    monkeypatch.setattr(matchmaking, "READS_ONE_BY_ONE", 0)
    assert pool("suggest", 9).out == one_by_one
