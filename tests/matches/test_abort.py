"""Tests aborting matches, batches, runs and the games of an engine."""

import pytest

from matches.models import Batch, Match
from tests.matches.play import finish, start, take_all
from tests.support import assert_ledger_consistent


def match_statuses():
    return list(Match.objects.order_by("id").values_list("status", flat=True))


def test_aborting_a_batch_clears_results_keeps_records_and_frees_the_lock(trio, tmp_path):
    (tmp_path / "g.pgn").write_text("1. e4 1-0")
    before = trio("suggest", 3).out
    first, second, _ = trio.schedule(3)
    trio("report", first["match_id"], "white", "--pgn", "g.pgn")
    trio.win(second, "void", "--reason", "power cut")
    trio("abort", "batch", "--reason", "wrong weights")
    _, void, played = trio.json("history")
    assert (played["status"], played["result"], played["pgn"]) == ("aborted", None, "1. e4 1-0")
    assert void["reason"] == "wrong weights (before that: power cut)"
    assert set(trio.ratings().values()) == {1500}
    assert trio("suggest", 3).out == before
    trio.schedule(1)
    assert_ledger_consistent()


def test_several_batches_or_runs_are_aborted_together_or_not_at_all(pool):
    run = start(10, overlap=True)
    for match in take_all()[::2]:
        finish(match, "white")
    other = start(2, rated=False)
    waves = list(run.batches.order_by("-id").values_list("pk", flat=True))
    before = match_statuses()
    pool.refused("abort", "batch", *waves, 999)
    pool.refused("abort", "run", other.pk, 999)
    assert match_statuses() == before
    pool("abort", "batch", *waves)
    assert set(run.batches.values_list("status", flat=True)) == {"cancelled"}
    assert set(pool.ratings().values()) == {1500}
    assert_ledger_consistent()


def test_the_batch_must_be_named_when_several_are_open(trio):
    trio.schedule(1)
    trio.schedule(1, "--unrated")
    assert trio.refused("abort", "batch").endswith("Name a batch with `abort batch BATCH`.")


@pytest.mark.parametrize(
    ("command", "for_test", "for_batch"),
    [
        ("resume", "`resume --run RUN`", "`resume BATCH`"),
        ("abort batch", "`abort run RUN`", "`abort batch BATCH`"),
        ("abort engine a", "`abort run RUN`", "--batch"),
    ],
)
def test_one_of_several_tests_is_named_as_a_run_and_not_as_a_batch(
    pool, command, for_test, for_batch
):
    for opponent in "bc":
        pool("compare", "a", opponent, "--games", 2, "--detach")
    refusal = pool.refused(*command.split())
    assert for_test in refusal
    assert for_batch not in refusal
    pool.schedule(1, "--engine", "a")
    refusal = pool.refused(*command.split())
    assert for_test in refusal
    assert for_batch in refusal


@pytest.mark.parametrize(("result", "ending"), [("draw", "finalized"), ("void", "cancelled")])
def test_aborting_the_last_match_finalizes_on_valid_results_or_cancels(trio, result, ending):
    first, second = trio.schedule(2)
    trio.win(first, result)
    trio("abort", "match", second["match_id"])
    assert Batch.objects.get().status == ending
    assert "was aborted" in trio.refused("report", second["match_id"], "draw")


def test_one_finalized_match_refuses_the_whole_abort(trio):
    [done] = trio.schedule(1)
    trio.win(done, "draw")
    [waiting] = trio.schedule(1)
    assert "exclude" in trio.refused("abort", "match", waiting["match_id"], done["match_id"])
    assert "exclude" in trio.refused("abort", "batch", done["batch_id"])
    assert match_statuses() == ["completed", "scheduled"]


def test_an_engine_in_several_batches_needs_a_choice(trio):
    [rated] = trio.schedule(1, "--engine", "a")
    trio.schedule(1, "--engine", "a", "--unrated")
    trio.schedule(1, "--engine", "a", "--unrated")
    assert "--all-open" in trio.refused("abort", "engine", "a")
    trio("abort", "engine", "a", "--batch", rated["batch_id"])
    assert match_statuses() == ["aborted", "scheduled", "scheduled"]
    trio("abort", "engine", "a", "--all-open")
    assert set(match_statuses()) == {"aborted"}


def test_a_disabled_engine_keeps_its_matches_unless_they_are_aborted(trio):
    trio.schedule(3)
    assert "2 unfinished matches" in trio("disable", "a").err
    assert "is disabled" in trio.refused("suggest", 1, "--engine", "a")
    trio("disable", "a", "--abort-open")
    assert sorted(match_statuses()) == ["aborted", "aborted", "scheduled"]
