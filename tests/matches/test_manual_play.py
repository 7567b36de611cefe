"""Tests scheduling, reporting and finalizing games by hand, through the commands."""

from collections import Counter

import pytest
from django.db import IntegrityError, transaction

from matches.models import Batch, Match, RatingChange
from registry.models import Event
from tests.recorded import recorded
from tests.support import assert_ledger_consistent, slow

SCENARIOS = recorded("ledger-scenarios.json")

EVEN = {"a": 1500, "b": 1500, "c": 1500}


@pytest.mark.parametrize("scenario", [*SCENARIOS[:3], *map(slow, SCENARIOS[3:])])
@pytest.mark.slow
def test_recorded_histories_replay_through_the_commands(arena, scenario):
    for e in scenario["engines"]:
        flags = [f"--{name}" for name in ("training", "stateful") if e.get(name)]
        flags += ["--max-parallel", e["max_parallel"]] if "max_parallel" in e else []
        arena("register", e["id"], "--command", "x", "--rating", e["rating"], *flags)
    for wave in scenario["waves"]:
        flags = (
            ["--engine", wave["engine"], "--strategy", wave["strategy"]] if wave["engine"] else []
        )
        flags += [] if wave["rated"] else ["--unrated"]
        matches = arena.schedule(wave["count"], "--k-factor", wave["k_factor"], *flags)
        pairs = [sorted((match["white_id"], match["black_id"])) for match in matches]
        assert pairs == [game["pair"] for game in wave["games"]]
        for match, game in zip(matches, wave["games"], strict=True):
            if game["outcome"] == "abort":
                arena("abort", "match", match["match_id"])
            else:
                arena.win(match, game["outcome"])
        assert arena.ratings() == pytest.approx(wave["ratings"], abs=1e-5)
    arena("verify")


def test_suggest_writes_nothing_and_foretells_schedule(trio):
    suggested = trio("suggest", 5, "--seed", 7, "--format", "json").json
    assert not Batch.objects.exists()
    assert {suggested[0][key] for key in ("match_id", "batch_id", "ordinal")} == {None}
    colours = [
        [(m["white_id"], m["black_id"]) for m in ms]
        for ms in (suggested, trio.schedule(5, "--seed", 7))
    ]
    assert colours[0] == colours[1]


def test_tsv_gives_commands_verbatim_and_formulas_as_text(arena):
    arena("register", "a", "--command", './a "x y"')
    arena("register", "=cmd", "--command", "b")
    header, row = (
        line.split("\t") for line in arena("schedule", 1, "--format", "tsv").out.splitlines()
    )
    assert header == [
        "match_id",
        "batch_id",
        "white_id",
        "black_id",
        "white_command",
        "black_command",
    ]
    assert set(row[2:]) == {"a", "'=cmd", './a "x y"', "b"}


def test_a_strategy_without_an_engine_is_a_usage_error(trio):
    assert "--engine" in trio("suggest", 1, "--strategy", "coverage", code=2).err


def test_fewer_than_two_engines_cannot_play(arena):
    arena("register", "a", "--command", "a")
    arena("register", "t", "--command", "t", "--training")
    assert "two enabled, non-training engines" in arena.refused("run", "--games", 2)
    assert len(arena.schedule(1, "--unrated")) == 1


def test_caps_shorten_a_batch_and_say_so(trio):
    trio("update", "a", "--max-parallel", 2)
    done = trio("schedule", 5, "--engine", "a", "--format", "json")
    assert len(done.json) == 2
    assert "Only 2 of 5" in done.err


def test_a_batch_past_the_limit_is_refused(trio):
    assert "100,000" in trio.refused("schedule", 100_001)


def test_the_rated_lock_names_the_way_out_and_spares_unrated_batches(trio):
    first, _ = trio.schedule(2)
    trio.win(first, "draw")
    batch = first["batch_id"]
    message = (
        f"Rated batch {batch} is still open (1 of 2 games left). Finish it with `resume {batch}`"
    )
    assert message in trio.refused("schedule", 1)
    assert message in trio.refused("run", "--games", 1)
    trio.schedule(1, "--unrated")
    trio.schedule(1, "--unrated")


def test_ratings_move_only_with_the_last_report(trio):
    first, second = trio.schedule(2, "--engine", "a")
    trio.win(first, "a")
    assert trio.ratings() == EVEN
    assert "1 unfinished match" in trio.refused("finalize", first["batch_id"])
    assert "1532.0" in trio.win(second, "a").out
    assert trio.ratings() == {"a": 1532, "b": 1484, "c": 1484}
    whites = [first["white_id"], second["white_id"]].count("a")
    counts = {"games": 2, "wins": 2, "white_games": whites, "black_games": 2 - whites}
    assert trio.json("leaderboard")[0].items() >= counts.items()


def test_no_auto_finalize_holds_the_batch_against_every_other_process(trio):
    [match] = trio.schedule(1, "--engine", "a")
    trio.win(match, "a", "--no-auto-finalize")
    trio.win(match, "a")
    trio.win(trio.schedule(1, "--unrated")[0], "draw")
    assert trio.ratings() == EVEN
    trio("finalize", match["batch_id"])
    assert trio.ratings()["a"] == 1516
    assert "is finalized" in trio.refused("finalize", match["batch_id"])


def test_a_repeated_report_changes_nothing_and_another_result_is_refused(trio):
    [match] = trio.schedule(1, "--engine", "a")
    trio.win(match, "a")
    assert "Nothing changed" in trio.win(match, "a").out
    assert "already" in trio.refused("report", match["match_id"], "draw")
    assert trio.ratings()["a"] == 1516


def test_a_pgn_that_contradicts_the_result_is_refused(trio, tmp_path):
    (tmp_path / "g.pgn").write_bytes(b'\xef\xbb\xbf[Result "0-1"]\r\n\r\n1. f3 e5 0-1\r\n')
    [match] = trio.schedule(1)
    assert "contradicts" in trio.refused("report", match["match_id"], "white", "--pgn", "g.pgn")
    trio("report", match["match_id"], "black", "--pgn", "g.pgn")
    assert trio.json("history")[0]["pgn"] == '[Result "0-1"]\n\n1. f3 e5 0-1\n'


def test_moves_that_end_in_another_result_are_refused(trio, tmp_path):
    (tmp_path / "g.pgn").write_text("1. f3 e5 2. g4 Qh4# 0-1")
    match = trio.schedule(1)[0]["match_id"]
    assert "contradicts" in trio.refused("report", match, "white", "--pgn", "g.pgn")


def test_a_record_past_the_limit_is_refused(trio, tmp_path):
    (tmp_path / "g.pgn").write_bytes(b"x" * (16 * 1024**2 + 1))
    assert "16 MB" in trio.refused(
        "report", trio.schedule(1)[0]["match_id"], "draw", "--pgn", "g.pgn"
    )


@pytest.mark.parametrize(
    ("flags", "k", "message"), [([], 8, "K is lowered"), (["--k-factor", 32], 32, "diverge")]
)
def test_a_large_batch_lowers_k_or_warns(trio, flags, k, message):
    assert message in trio("schedule", 64, "--engine", "a", *flags).err
    assert Batch.objects.get().k_factor == k


def test_a_failure_half_way_through_finalize_moves_nothing_and_loses_no_result(trio, monkeypatch):
    [match] = trio.schedule(1, "--engine", "a")

    def failing(_changes, **_):
        raise OSError("the disk is full")

    with monkeypatch.context() as patch:
        patch.setattr(RatingChange.objects, "bulk_create", failing)
        assert "disk is full" in trio.refused("report", match["match_id"], "draw")
    assert (Match.objects.get().status, Batch.objects.get().status) == ("reported", "open")
    assert trio.json("leaderboard")[0]["games"] == 0
    assert_ledger_consistent()
    trio("finalize", match["batch_id"])
    assert_ledger_consistent()


def test_both_colours_share_each_opening_and_none_repeats_until_the_book_is_used_up(trio, tmp_path):
    (tmp_path / "b.pgn").write_text("1. e4\n1. d4\n1. c4\n")
    trio("disable", "c")
    played = []
    for outcome in ["draw", "void", "draw", "abort", "draw", "draw", "draw", "draw"]:
        [match] = trio.schedule(1, "--openings", "b.pgn")
        if outcome == "abort":
            trio("abort", "batch")
        else:
            trio.win(match, outcome)
        played += [(match["white_id"], match["opening"])] * (outcome == "draw")
    assert len(set(played)) == 6
    assert [o for white, o in played if white == "a"] == [o for white, o in played if white == "b"]


def test_history_and_pending_have_the_promised_keys(trio):
    promised = """id batch_id ordinal white_id black_id white_name black_name white_command
    black_command white_rating_before black_rating_before white_delta black_delta status result
    termination reason summary pgn output_log metrics_csv worker scheduled_at started_at reported_at
    completed_at aborted_at rated strategy batch_status"""
    first, second = trio.schedule(2)
    trio.win(first, "draw")
    assert [m["id"] for m in trio.json("history")] == [second["match_id"], first["match_id"]]
    [waiting] = trio.json("pending")
    assert waiting.keys() >= set(promised.split())
    assert (waiting["id"], waiting["result"]) == (second["match_id"], None)


def test_every_operator_action_is_in_the_audit_log(trio):
    first, second = trio.schedule(2)
    trio.win(first, "draw")
    trio("abort", "match", second["match_id"], "--reason", "bad opening")
    trio("disable", "a")
    trio("clone", "a", "d")
    assert Counter(Event.objects.values_list("action", flat=True)) == Counter(
        ["register"] * 3
        + ["schedule", "report", "abort match", "batch finalized", "disable", "clone"]
    )
    event = Event.objects.get(action="abort match")
    assert (event.interface, event.reason, bool(event.actor)) == ("command", "bad opening", True)


@pytest.mark.parametrize(
    "change",
    [{"status": "reported"}, {"result": "white"}, {"white": "a", "black": "a"}, {"ordinal": 1}],
)
def test_the_database_itself_refuses_an_impossible_match(trio, change):
    trio.schedule(2)
    with pytest.raises(IntegrityError), transaction.atomic():
        Match.objects.update(**change)


def test_the_database_itself_refuses_a_second_open_rated_batch(trio):
    trio.schedule(1)
    trio.schedule(1, "--unrated")
    with pytest.raises(IntegrityError), transaction.atomic():
        Batch.objects.update(rated=True)
