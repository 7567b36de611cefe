"""Tests how workers divide their time among several runs."""

from collections import Counter
from datetime import timedelta
from itertools import groupby

import pytest
from django.utils import timezone

from matches.models import Match, Run
from matches.services.queue.ordering import Turn
from runner.services import workers
from tests.matches.play import WORKER, finish, take


def queue(pool, *flags):
    """Start a detached SPRT that is too long to end during a test, and return its run's ID."""
    return pool.json("compare", "a", "b", "--sprt", 0, 1, "--detach", *flags)["run_id"]


def play(turns, games, seconds=lambda run: 1):
    """Let one simulated process for each of `turns` finish games in rotation, `games` in all.

    `seconds` returns how long a game of a run takes. Return each process's games as (run, slot).
    """
    played = [[] for _ in turns]
    held = [take(WORKER, turn=turn) for turn in turns]
    for number in range(games):
        match = held[own := number % len(turns)]
        played[own].append((match.run_id, match.slot))
        began = timezone.now() - timedelta(seconds=seconds(match.run_id))
        Match.objects.filter(pk=match.pk).update(started_at=began)
        finish(match)
        if number < games - len(turns):
            held[own] = take(WORKER, turn=turns[own])
    return played


@pytest.mark.slow
def test_one_worker_serves_three_tests_evenly_in_turns_of_whole_pairs(pool):
    runs = [queue(pool) for _ in range(3)]
    [played] = play([Turn()], 72)
    assert Counter(run for run, _ in played) == dict.fromkeys(runs, 24)
    assert {len(list(turn)) for _, turn in groupby(run for run, _ in played)} <= {8, 16}


@pytest.mark.slow
def test_each_worker_plays_both_games_of_its_pairs(pool):
    for _ in range(3):
        queue(pool)
    for played in play([Turn(), Turn()], 64):
        firsts, seconds = played[::2], played[1::2]
        assert [(run, slot + 1) for run, slot in firsts] == seconds


@pytest.mark.slow
def test_shares_are_of_time_and_not_of_games(pool):
    short, long = queue(pool), queue(pool)
    [played] = play([Turn()], 96, lambda run: 5 if run == long else 1)
    assert Counter(run for run, _ in played) == {short: 80, long: 16}


@pytest.mark.slow
def test_a_latecomer_shares_from_now_on_and_does_not_catch_up(pool):
    turn, early = Turn(), [queue(pool), queue(pool)]
    play([turn], 64)
    late = queue(pool)
    [played] = play([turn], 24)
    assert {run for run, _ in played} == {*early, late}


@pytest.mark.slow
def test_a_higher_priority_takes_over_once_the_pair_is_complete(pool):
    turn, low = Turn(), queue(pool)
    play([turn], 1)
    high = queue(pool, "--priority", 1)
    assert [run for run, _ in play([turn], 21)[0]] == [low] + [high] * 20
    pool("prioritize", high, -1)
    assert {run for run, _ in play([turn], 20)[0]} == {low}


def test_an_urgent_rated_run_is_not_starved_behind_a_low_one_that_holds_the_lock(pool):
    low = pool.json("run", "--games", 9, "--priority", -5, "--detach")["id"]
    queue(pool)
    high = pool.json("run", "--games", 3, "--priority", 5, "--detach")["id"]
    assert [run for run, _ in play([Turn()], 4)[0]] == [low, high, high, high]


def test_a_detached_runs_waves_follow_the_standing_workers_unless_it_names_a_size(pool):
    def sizes():
        return list(Run.objects.order_by("id").values_list("batch_size", flat=True))

    workers.sign_on(workers.WorkerConfig("one", 6))
    for flags in ((), ("--jobs", 2), ("--batch-size", 3)):
        pool("run", "--games", 50, "--unrated", "--detach", *flags)
    assert sizes() == [6, 2, 3]
    workers.sign_on(workers.WorkerConfig("two", 4))
    assert sizes() == [10, 2, 3]
