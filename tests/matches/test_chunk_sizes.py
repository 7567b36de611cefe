"""Tests that verdicts and ratings do not depend on how many games a worker takes at once."""

import random
from dataclasses import replace

import pytest
from django.db import connection

from matches.models import Batch, Match, RatingChange, Run
from matches.services.ledger import matchmaking, results
from matches.services.ledger.matchmaking import GamesRequest
from matches.services.queue.ordering import Turn
from matches.services.runs import playing, progress, scheduling
from registry.models import Pool
from tests.matches.play import WORKER, finish, start
from tests.support import TESTER, assert_ledger_consistent, mock


def play(games, result_of, *, slots=3, seed=0, leases=None):
    """Let `slots` workers claim chunks of up to `games` games, and report them in random order.

    `result_of` returns the `Report` for a match. Stop when no games are left, or after `leases`
    chunks have been reported.
    """
    rng, turns, held = random.Random(seed), [Turn() for _ in range(slots)], {}
    claimant = replace(WORKER, games=games, slots=slots)
    while leases is None or (leases := leases - 1) >= 0:
        for number, turn in enumerate(turns):
            if number not in held and (matches := playing.claim(claimant, turn=turn)):
                held[number] = matches
        if not held:
            return
        matches = held.pop(rng.choice(list(held)))
        first, reports = matches[0], {match.pk: result_of(match) for match in matches}
        results.accept_all(first.run, reports, first.lease, first.worker)
        progress.advance(first.pool_id, first.run_id)


def report_by_slot(match):
    """Return a report that depends only on the slot of `match`.

    The first engine scores 65%, and one game in five gets moves that make it a repeat.
    """
    rng = random.Random(match.slot)
    first, second = ("black", "white") if match.slot % 2 else ("white", "black")
    result = rng.choices([first, "draw", second], [5, 3, 2])[0]
    pawn = 0 if rng.random() < 0.2 else match.slot
    return results.Report(result, f"1. e4 {result[0]}{pawn}a1")


def test_a_verdict_is_the_same_for_any_size_of_chunk_and_any_order(pool):
    found = set()
    for seed, games in enumerate((1, 6, 64)):
        pool("compare", "a", "b", "--sprt", 0, 30, "--detach")
        play(games, report_by_slot, seed=seed)
        run = Run.objects.first()
        found.add((run.verdict, run.stage.counted, repr(run.stage.state)))
    [(verdict, counted, _)] = found
    assert (verdict, counted > 64) == ("passed", True)
    assert_ledger_consistent()


def new_pool(arena, name, engines):
    arena("pool", "create", name, "--game", "chess")
    for id in engines:
        arena("register", f"{name}{id}", "--command", f"./{id}", "--pool", name)


def report_by_place(match):
    """Return a report that depends only on the wave of `match` and its place in that wave."""
    rng = random.Random(f"{match.batch.note.partition('wave')[2]} {match.ordinal}")
    return results.Report(rng.choice(["white", "draw", "black"]))


@pytest.mark.parametrize(("engines", "slots"), [("ab", 1), ("ab", 3), ("abcd", 1)])
@pytest.mark.slow
def test_waves_that_are_played_in_chunks_give_the_ratings_of_strict_waves(arena, engines, slots):
    def history(name, games, **how):
        new_pool(arena, name, engines)
        run = start(60, size=3, pool=name, **how)
        play(games, report_by_place, slots=slots)
        matches = Match.objects.filter(run=run).order_by("id")
        changes = RatingChange.objects.filter(batch__run=run).values_list("engine", "rating_after")
        return (
            [
                (m.white_id[1], m.opening_number, m.white_rating_before, m.white_delta)
                for m in matches
            ],
            [(engine[1], rating) for engine, rating in changes],
        )

    for one, other in zip(
        history("x", 16, overlap=True), history("y", 1, overlap=False), strict=True
    ):
        assert one == other
    leases = Match.objects.filter(pool__name="x").values("lease").distinct().count()
    assert (leases < 15) == (engines == "ab")
    assert_ledger_consistent()


@pytest.mark.parametrize("focus", [None, "xb"])
def test_waves_that_are_paired_together_are_those_paired_one_by_one(arena, focus):
    new_pool(arena, "x", "abcdefg")
    requests = [GamesRequest(2, "x", focus, seed=seed, rated=False) for seed in range(9)]
    together = matchmaking.propose_waves(Pool.objects.get(name="x"), requests)
    alone = [scheduling.schedule(request, {}, actor=TESTER).matches for request in requests]
    assert together == [[(match.white, match.black) for match in wave] for wave in alone]


@pytest.mark.parametrize(
    "command", [("tournament", "a", "b", "c", "--rounds", 20), ("rate", "--games", 120)]
)
@pytest.mark.slow
def test_paired_waves_keep_their_size_and_their_pairs(pool, command):
    pool(*command, "--jobs", 2, "--detach")
    play(16, lambda match: results.Report("white", f"1. a{match.pk}"), slots=2)
    assert (Run.objects.get().status, Run.objects.get().played) == ("finished", 120)
    assert {batch.matches.count() for batch in Batch.objects.all()} <= {2, 4}
    games = list(Match.objects.order_by("slot").values_list("slot", "white", "black", "opening"))
    assert [(n + 1, b, w, o) for n, w, b, o in games[::2]] == games[1::2]
    assert Match.objects.values("lease").distinct().count() < 40
    assert_ledger_consistent()


@pytest.mark.parametrize("games", [1, 8])
@pytest.mark.parametrize(
    "command",
    [("compare", "a", "b", "--sprt", -1, 1), ("run", "--games", 9999, "--batch-size", 2)],
)
@pytest.mark.slow
def test_sqlite_does_no_more_work_for_a_game_as_history_grows(pool, command, games):
    """A statement that uses the wrong index scans all of a run's games or batches."""

    def even_report(match):
        """Return a report that keeps the score even, so that an SPRT does not end."""
        return results.Report(("white", "white", "draw", "draw")[match.pk % 4], f"1. a{match.pk}")

    def steps():
        """Play 12 chunks, and return how many hundreds of instructions SQLite executed."""
        counted = []
        database = connection.connection
        database.set_progress_handler(lambda: counted.append(1), 100)
        play(games, even_report, slots=1, leases=12)
        database.set_progress_handler(None, 0)
        return len(counted)

    pool("disable", "c")
    pool(*command, "--detach")
    steps()
    early = steps()
    play(64, even_report, slots=1, leases=20)
    play(games, even_report, slots=1, leases=64 // games)
    assert Match.objects.count() > 1000
    assert steps() < 1.3 * early


# Only SQLite counts its steps, and a test that is skipped would fail CI.
test_sqlite_does_no_more_work_for_a_game_as_history_grows.__test__ = connection.vendor == "sqlite"


def test_a_tuning_fails_when_crashes_begin_within_a_chunk(pool, tmp_path):
    def result_of(match):
        if match.slot >= 420:
            return results.Report("black", fault="white", termination="crash", reason="It died.")
        return results.Report("draw", f"1. a{match.pk}")

    (tmp_path / "spsa.txt").write_text("Skill Level, int, 6, 0, 20, 2, 0.2\n")
    pool("register", "m", "--command", mock())
    pool("tune", "m", "--games", 1000, "--parameters", "spsa.txt", "--jobs", 30, "--detach")
    play(64, result_of, slots=2)
    assert "forfeited 20 of its last 20" in Run.objects.get(status="failed").message
    pool("resume", "--detach")
    play(64, lambda match: results.Report("draw", f"1. a{match.pk}"), slots=2)
    assert Run.objects.get().status == "finished"


@pytest.mark.slow
def test_rating_to_an_error_plays_few_more_games_in_chunks(arena):
    def games_played(name, games):
        new_pool(arena, name, "abc")
        arena("rate", "--error", 40, "--jobs", 2, "--pool", name, "--detach")
        play(
            games, lambda match: replace(report_by_place(match), record=f"1. a{match.pk}"), slots=2
        )
        return Run.objects.first().played

    assert games_played("x", 64) < 1.25 * games_played("y", 1)


@pytest.mark.parametrize("slots", [1, 2])
def test_an_urgent_rated_run_waits_for_no_more_than_a_chunk_for_each_worker(pool, slots):
    pool("disable", "c")
    low, turn = start(500, size=slots, overlap=True), Turn()
    for games in (1, 1, 2, 2):
        matches = playing.claim(replace(WORKER, games=games, slots=slots), turn=turn)
        for match in matches:
            finish(match)
    assert low.matches.unfinished().count() <= 2 * slots
