"""Tests a run's life cycle in the ledger. tests/runner/test_runs.py uses real workers."""

import random
from datetime import timedelta

import pytest
from django.utils import timezone

from arena.wording.remedies import word
from matches.models import Batch, Match, Run
from matches.rating import elo
from matches.services.queue.claiming import Claimant
from matches.services.runs import lifecycle
from runner.services import workers
from tests.matches.play import finish, fresh, play_out, start, take, take_all
from tests.support import TESTER, assert_ledger_consistent, run_housekeeping


def batch_statuses():
    return list(Batch.objects.order_by("id").values_list("status", flat=True))


def test_each_wave_is_paired_from_the_ratings_after_the_last(pool):
    run = start(3, engine="a")
    play_out("a")
    assert (fresh(run).status, batch_statuses()) == ("finished", ["finalized", "finalized"])
    assert 1532 in Match.objects.values_list("white_rating_before", "black_rating_before").last()


def test_void_and_aborted_games_do_not_count_toward_the_run(pool):
    run = start(2)
    first, second = take_all()
    finish(first, "void")
    pool("abort", "match", second.pk)
    play_out()
    assert (fresh(run).played, Match.objects.count()) == (2, 4)


def test_two_runs_take_turns_wave_by_wave(pool):
    first, second = start(6, overlap=False), start(4)
    assert f"Waiting for run {first.pk}" in lifecycle.waiting_for(second)
    play_out()
    owners = list(Batch.objects.order_by("id").values_list("run", flat=True))
    assert owners == [first.pk, second.pk, first.pk, second.pk, first.pk]


def test_a_paused_run_finishes_its_games_and_starts_no_more(pool):
    run, waiting = start(4), start(2)
    match = take()
    pool("pause", run.pk)
    assert take() is None
    finish(match)
    assert "abort batch" in word(fresh(waiting).notice, "command")
    assert "still open" in pool.refused("run", "--games", 1, "--detach")
    pool("resume", "--detach")
    play_out()
    assert (fresh(run).status, fresh(waiting).status) == ("finished", "finished")


@pytest.mark.parametrize("stop", ["pause", "interrupt"])
def test_a_foreground_run_waits_for_a_stopped_one_and_says_so(pool, stop):
    first, second = start(4, owner="one"), start(2, owner="two")
    finish(take(Claimant("one", run=first.pk)))
    if stop == "pause":
        pool("pause", first.pk)
    else:
        lifecycle.interrupt(first.pk, "one", actor=TESTER)
    batch = Batch.objects.get().pk
    assert (fresh(second).status, fresh(second).owner) == ("active", "two")
    assert f"`resume {batch}`" in word(lifecycle.waiting_for(fresh(second)), "command")
    pool("abort", "batch", batch)
    assert take(Claimant("two", run=second.pk))
    assert fresh(second).message == ""


@pytest.mark.parametrize("stop", ["paused", "interrupted"])
def test_a_waiting_run_that_its_user_stopped_stays_stopped(pool, stop):
    first, second = start(2), start(2, owner="two")
    pool("pause", first.pk)
    if stop == "paused":
        pool("pause", second.pk)
    lifecycle.interrupt(second.pk, "two", actor=TESTER)
    pool("resume", "--run", first.pk, "--detach")
    play_out()
    lifecycle.take_back(second.pk, "two")
    run_housekeeping()
    assert (fresh(first).status, fresh(second).status) == ("finished", stop)


def test_a_run_whose_command_is_gone_stops_blocking_others(pool):
    run = start(2, owner="dead:1")
    Run.objects.update(owner_until=timezone.now() - timedelta(seconds=5))
    run_housekeeping()
    assert (fresh(run).status, batch_statuses()) == ("interrupted", ["cancelled"])


def test_a_live_foreground_run_is_not_resumed_by_accident(pool):
    start(2, owner="elsewhere:1")
    assert "is being played by elsewhere:1" in pool.refused("resume", "--detach")
    pool("resume", "--detach", "--recover-running")
    assert take()


def test_resume_takes_conditions_only_to_fill_or_repeat_them(pool):
    pool.schedule(2)
    pool("resume", "--detach", "--nodes", 50, "-m", "1. d4")
    assert {match.opening for match in Match.objects.all()} == {"startpos moves d2d4"}
    assert "--nodes is 50, not 60" in pool.refused("resume", "--detach", "--nodes", 60)
    assert "--movetime is not set" in pool.refused("resume", "--detach", "--movetime", 60)
    assert "opening book" in pool.refused("resume", "--detach", "-m", "1. e4")
    pool("resume", "--detach", "--nodes", 50, "-m", "1. d4")


def test_a_pool_learns_its_search_limit_once_and_nothing_else(pool):
    pool("run", "--games", 1, "--detach", "--unrated", "--depth", 9)
    assert (
        "takes --nodes 50"
        in pool("run", "--games", 1, "--detach", "--nodes", 50, "--event", "x").err
    )
    assert "own is at --nodes 50" in pool("run", "--games", 1, "--detach", "--depth", 2).err
    assert pool.json("pool", "list")[0]["conditions"] == {"no_book": True, "nodes": 50}


def void_all_games_of(engine):
    """Finish every match: as void by the fault of `engine` if it plays, and otherwise as a draw."""
    while match := take():
        side = {match.white_id: "white", match.black_id: "black"}.get(engine)
        if side:
            finish(match, "void", fault=side, reason="no net", diagnostics={"stderr": ["boom"]})
        else:
            finish(match)


def test_a_dead_engine_is_left_out_after_three_voids(pool):
    run = start(10)
    void_all_games_of("c")
    run = fresh(run)
    assert (run.status, run.played, run.left_out) == ("finished", 10, ["c"])
    assert "no net\n  stderr: boom" in run.notes[-1]
    assert {row["id"]: row["voids"] for row in pool.json("leaderboard")} == {"a": 0, "b": 0, "c": 3}
    assert_ledger_consistent()


def test_a_run_fails_without_its_focus_engine_and_can_be_resumed(pool):
    run = start(4, engine="c")
    void_all_games_of("c")
    assert fresh(run).status == "failed"
    assert not Batch.objects.live()
    pool("resume", "--run", run.pk, "--detach")
    play_out()
    assert fresh(run).status == "finished"


def test_a_run_that_cannot_go_on_stays_failed_and_keeps_its_cause(pool):
    run = start(4, engine="c")
    void_all_games_of("c")
    cause = fresh(run).message
    pool("disable", "c")
    assert "stays broken. c is disabled" in pool.refused("resume", "--run", run.pk, "--detach")
    assert (fresh(run).status, fresh(run).message) == ("failed", cause)


def test_a_gate_that_cannot_go_on_stays_failed_and_keeps_its_cause(pool):
    pool("gate", "a", "--against", "b", "--sprt", 0, 5, "--detach", "-m", "1. e4")
    pool("disable", "a")
    play_out()
    run = Run.objects.get()
    pool("enable", "a")
    pool("disable", "b")
    assert "still cannot go on. b is disabled" in pool.refused(
        "resume", "--run", run.pk, "--detach"
    )
    assert (fresh(run).status, fresh(run).message) == ("failed", run.message)


def test_three_voids_with_no_culprit_fail_the_run(pool):
    run = start(4)
    play_out("void")
    assert "no engine at fault" in fresh(run).message


def test_a_wave_that_cannot_be_scheduled_fails_the_run_and_keeps_the_result(pool):
    run = start(4, engine="a", size=1)
    match = take()
    pool("disable", "a")
    finish(match, "a")
    assert (fresh(run).status, pool.ratings()["a"]) == ("failed", 1516)


def test_an_unrated_run_never_waits_for_a_wave(pool):
    start(10, rated=False)
    slow, quick = take_all()
    finish(quick)
    assert take().batch_id != slow.batch_id
    assert sum(row["draws"] for row in pool.json("crosstable", "--unrated")) == 2


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow
def test_overlapped_waves_rate_as_if_finalized_one_after_another(pool, seed):
    rng, playing = random.Random(seed), []
    run = start(30, overlap=True)
    while playing := playing + take_all():
        finish(playing.pop(rng.randrange(len(playing))), rng.choice(["white", "black", "draw"]))
    ratings = dict.fromkeys("abc", 1500.0)
    for batch in Batch.objects.order_by("id"):
        games = [
            elo.ScoredGame(
                m.white_id,
                m.black_id,
                ratings[m.white_id],
                ratings[m.black_id],
                m.scored().white_score,
            )
            for m in batch.matches.all()
        ]
        ratings = {id: r + elo.period_deltas(games, 32).get(id, 0) for id, r in ratings.items()}
    assert (fresh(run).played, pool.ratings()) == (30, ratings)
    assert_ledger_consistent()


def test_an_interrupt_keeps_queued_waves_up_to_the_last_with_a_result(pool):
    run = start(10, overlap=True, owner="terminal")
    finish([take(Claimant("terminal", run=run.pk)) for _ in range(6)][2])
    lifecycle.interrupt(run.pk, "terminal", actor=TESTER)
    assert batch_statuses() == ["open", "queued", "cancelled"]
    assert "is queued" in pool.refused("finalize", Batch.objects.live().last().pk)
    pool("resume", "--detach")
    play_out()
    assert (fresh(run).status, Match.objects.valid().count()) == ("finished", 10)
    assert_ledger_consistent()


def test_aborting_a_queued_wave_cancels_those_behind_it_and_holds_earlier_results(pool):
    run = start(10, overlap=True)
    first, _, third, *_ = [take() for _ in range(6)]
    finish(first, "white")
    finish(third, "white")
    output = pool("abort", "batch", third.batch_id).out
    run_housekeeping()
    assert (fresh(run).status, batch_statuses()) == ("aborted", ["open", "cancelled", "cancelled"])
    assert set(pool.ratings().values()) == {1500}
    assert "1 result cleared" in output
    assert f"`finalize {first.batch_id}`" in output
    pool("finalize", first.batch_id)
    assert sorted(pool.ratings().values()) == [1484, 1500, 1516]
    assert_ledger_consistent()


@pytest.mark.parametrize("command", ["abort batch", "abort run {}", "disable a --abort-open"])
def test_every_abort_covers_queued_waves(pool, command):
    run = start(10, overlap=True, engine="a")
    assert all(take() for _ in range(6))
    pool(*command.format(run.pk).split())
    assert batch_statuses() == ["cancelled"] * 3
    assert fresh(run).status in ("aborted", "failed")
    assert_ledger_consistent()


def test_a_scheduled_batch_goes_on_without_a_dead_engine(pool):
    pool.schedule(12)
    pool("resume", "--detach")
    void_all_games_of("c")
    assert (Run.objects.get().status, batch_statuses()) == ("finished", ["finalized"])
    assert Match.objects.valid().count() == 4


def test_an_opening_that_voids_a_game_is_not_given_to_that_pair_again(pool):
    pool("pool", "update", "default", "-m", "1. e4\n1. d4\n1. c4\n1. b4")
    pool("disable", "c")
    run, bad = start(4, size=1), Match.objects.get().opening
    while match := take():
        finish(match, "void" if match.opening == bad else "draw", termination="crash")
    assert fresh(run).status == "finished"


def test_a_run_behind_one_that_nobody_plays_is_told_the_way_out(pool):
    detached = start(2)
    notice = workers.unserved(start(2, owner="terminal"))[0]
    assert f"abort run {detached.pk}" in word(notice, "command")
