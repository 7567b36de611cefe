"""Tests how many games a worker gets in one lease, and how each of those games is settled."""

import os
import time
from collections import Counter
from dataclasses import replace

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from matches.models import GameRecord, Match, Run
from registry.errors import TooLargeError
from runner.messages import Death, Failed, Game, Lease
from runner.worker import chunk
from runner.worker.chunk import Chunk
from runner.worker.watcher import Watcher
from tests.runner.in_process import work  # noqa: F401 (a fixture)
from tests.runner.test_sources import WHITE_WINS
from tests.support import (
    assert_ledger_consistent,
    expire_leases,
    mock,
    run_housekeeping,
    wait_until,
)


@pytest.mark.parametrize(
    ("games", "seconds", "size"),
    [
        (0, 0, 1),
        (1, 60, 1),
        (1, 1.4, 2),
        (2, 1.1, 2),
        (1, 0.001, 2),
        (2, 0.001, 8),
        (16, 0.8, 20),
        (64, 0.1, 64),
    ],
)
def test_a_worker_asks_for_about_a_second_of_play(games, seconds, size):
    assert chunk.next_size(games, seconds) == size


def match_ids(lease):
    return [game.match for game in lease.games]


def finish(source, lease):
    """Report every game of `lease` as a win for White, each with a different record."""
    source.settle(lease, {id: replace(WHITE_WINS, record=f"1. a{id}") for id in match_ids(lease)})


@pytest.fixture
def warmed_up(source, arena):
    """Return the source of a worker that gets chunks, having played a long test's first pair."""
    arena("abort", "run", Run.objects.get().pk)
    arena("compare", "a", "b", "--sprt", 0, 1, "--depth", 1, "--detach")
    for _ in range(2):
        finish(source, source.claim())
    return source


def test_the_first_lease_in_a_run_has_one_game_and_later_ones_whole_pairs(source, arena):
    arena("abort", "run", Run.objects.get().pk)
    arena("compare", "a", "b", "--sprt", 0, 1, "--depth", 1, "--detach")
    slots = []
    for wanted in (64, 64, 7, 64):
        lease = source.claim(wanted)
        slots.append(
            sorted(Match.objects.filter(pk__in=match_ids(lease)).values_list("slot", flat=True))
        )
        finish(source, lease)
    assert slots == [[0], [1], list(range(2, 8)), list(range(8, 72))]
    assert len(lease.jobs) == 2
    assert Run.objects.first().stage.counted == 72
    assert_ledger_consistent()


def test_a_whole_chunk_takes_fewer_than_a_hundred_statements(warmed_up):
    with CaptureQueriesContext(connection) as queries:
        finish(warmed_up, lease := warmed_up.claim(64))
    assert (len(lease.games), len(queries) < 100) == (64, True)


def test_a_chunk_counts_once_and_passes_over_its_aborted_game(warmed_up, arena):
    lease = warmed_up.claim(8)
    arena("abort", "match", match_ids(lease)[3])
    assert warmed_up.renew(lease, match_ids(lease)) == [
        *match_ids(lease)[:3],
        *match_ids(lease)[4:],
    ]
    for _ in range(2):
        finish(warmed_up, lease)
    assert (Run.objects.first().played, GameRecord.objects.count()) == (9, 9)
    assert_ledger_consistent()


@pytest.mark.parametrize("how", ["dies", "falls silent"])
def test_a_lost_chunk_costs_its_first_game_a_failure_and_that_one_is_played_alone(
    warmed_up, monkeypatch, how
):
    lease = warmed_up.claim(8)
    warmed_up.settle(lease, dict.fromkeys(match_ids(lease)[:2], WHITE_WINS), more_to_come=True)
    if how == "dies":
        warmed_up.heartbeat(Death(os.getpid(), "It died."))
    else:
        monkeypatch.setattr(time, "sleep", lambda _seconds: None)
        expire_leases()
        run_housekeeping()
    own = (
        Match.objects.filter(pk__in=match_ids(lease))
        .order_by("id")
        .values_list("status", "failures")
    )
    assert list(own) == [("completed", 0)] * 2 + [("scheduled", 1)] + [("scheduled", 0)] * 5
    assert match_ids(warmed_up.claim(8)) == match_ids(lease)[2:3]


def test_only_the_game_in_play_is_shown_as_running(warmed_up):
    lease = warmed_up.claim(8)
    warmed_up.renew(lease, match_ids(lease), "startpos moves e2e4")
    [shown] = Match.objects.in_play()
    assert (shown.pk, shown.position) == (match_ids(lease)[0], "startpos moves e2e4")
    assert Match.objects.exclude(position="").count() == 1


def test_a_capped_engine_gets_one_game_at_a_time(warmed_up, arena):
    arena("update", "a", "--max-parallel", 2)
    assert len(warmed_up.claim(8).games) == 1


@pytest.mark.parametrize(("flags", "sizes"), [([], [16, 16]), (["--no-overlap"], [8, 4])])
def test_workers_share_the_games_that_can_be_had(source, connect, arena, flags, sizes):
    arena("abort", "run", Run.objects.get().pk)
    arena("run", "--games", 900, "--batch-size", 18, "--detach", *flags)
    both = (source, connect("second"))
    for one in both:
        finish(one, one.claim())
    assert [len(one.claim(16).games) for one in both] == sizes


def test_a_higher_priority_takes_over_with_the_next_lease(warmed_up, arena):
    finish(warmed_up, warmed_up.claim(4))
    flags = ("--games", 8, "--depth", 1, "--priority", 1, "--detach")
    urgent = arena.json("compare", "b", "a", *flags)["run_id"]
    lease = warmed_up.claim(64)
    assert (lease.run, len(lease.games)) == (urgent, 1)


class Recorder:
    """A fake job source that records in `calls` what was settled.

    It refuses a result for the matches in `refused`, and does not renew the matches in `lost`.
    """

    look_seconds = 0

    def __init__(self, refused=(), lost=()):
        self.calls, self.refused, self.lost = [], set(refused), set(lost)

    def renew(self, _lease, matches, _position):
        return [match for match in matches if match not in self.lost]

    def settle(self, _lease, endings, **_how):
        if any(endings.get(match) is WHITE_WINS for match in self.refused):
            raise TooLargeError("It is too large.")
        self.calls.append(dict(endings))

    def close(self):
        pass


def chunk_of(games, source):
    """Return a `Chunk` of `games` dummy games, whose match IDs count from 0."""
    return Chunk(Lease("t", 1, 30, [Game(n, 0, "", {}, 0, 0, 0) for n in range(games)], []), source)


def test_a_long_game_holds_up_neither_earlier_results_nor_later_games(monkeypatch):
    monkeypatch.setattr(chunk, "LAST_START_SECONDS", 0.5)
    games = chunk_of(4, source := Recorder())
    watcher = Watcher(source, str)
    with watcher, watcher.watching(games):
        games.next_game()
        games.end(WHITE_WINS)
        games.next_game()
        wait_until(lambda: sum(map(len, source.calls)) == 3, "the watcher to settle")
    settled = {match: ending for call in source.calls for match, ending in call.items()}
    assert (settled, games.unsettled()) == ({0: WHITE_WINS, 2: None, 3: None}, [1])


def test_an_aborted_game_is_stopped_or_skipped_and_the_others_go_on():
    games = chunk_of(3, source := Recorder(lost=[0, 1]))
    watcher = Watcher(source, str)
    with watcher, watcher.watching(games):
        games.next_game()
        wait_until(watcher.lost, "the abort to be noticed")
        assert (games.next_game().match, watcher.lost()) == (2, False)


def test_a_refused_report_does_not_cost_the_others():
    games = chunk_of(3, source := Recorder(refused=[1]))
    while games.next_game():
        games.end(WHITE_WINS)
    games.send()
    assert source.calls == [{0: WHITE_WINS}, {1: Failed("It is too large.")}, {2: WHITE_WINS}]


def test_quick_games_are_played_in_chunks_and_leave_no_files(work, arena, home):  # noqa: F811
    for id in "ab":
        arena("register", id, "--command", mock())
    arena("pool", "update", "default", "--game", "chess", "--no-book", "--depth", 1)
    arena("run", "--games", 40, "--detach")
    work()
    games = arena.json("history", "--limit", 40)
    assert Counter(game["termination"] for game in games) == {"checkmate": 40}
    assert all(f'[Matchid "{game["id"]}"]' in game["pgn"] for game in games)
    assert Match.objects.values("lease").distinct().count() < 20
    assert not (home / "logs").exists()
    assert_ledger_consistent()
