"""Tests of holding a batch open and correcting its results on the site, and of a match's page."""

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from arena.admin import links
from arena.admin.boards import steps
from arena.admin.move_charts import Moves
from arena.wording.remedies import word
from matches.models import Batch, GameRecord, Match, RatingChange, Run
from matches.models.match import MatchQuerySet
from matches.services.runs import lifecycle
from registry.models import Event
from tests.arena.admin.pages import buttons_of, text_of
from tests.matches.play import finish, fresh, play_out, start, strength_tests, take
from tests.support import assert_ledger_consistent


@pytest.mark.parametrize("ending", ["report", "command", "abort", "workers"])
def test_a_hold_lasts_however_the_last_match_ends(pool, act, ending):
    pool.schedule(2)
    first, last = Match.objects.order_by("id")
    act(first, "report", result="white", hold="on")
    if ending == "command":
        pool("report", last.pk, "draw")
    elif ending == "workers":
        act(last.batch, "play")
        play_out()
    else:
        act(last, ending, result="draw", reason="why")
    assert not Match.objects.unfinished().exists()
    assert (Batch.objects.get().status, RatingChange.objects.count()) == ("open", 0)
    assert "ratings will move" in act(last.batch, "release", button=None)
    act(last.batch, "release")
    assert Batch.objects.get().status == "finalized"
    assert_ledger_consistent()


def test_stopping_a_run_ends_the_hold_on_its_wave(pool, act):
    run = start(4)
    finish(take(), "white")
    act(Batch.objects.get(), "hold")
    act(run, "stop")
    assert Batch.objects.get().status == "finalized"


@pytest.mark.parametrize("wrong", ["black", "void"])
def test_a_corrected_result_is_the_one_that_is_rated(pool, act, browser, wrong):
    act(Batch, "schedule", games=1, pool="default", keep_open="on")
    match = Match.objects.get()
    act(match, "report", result=wrong)
    assert f'href="{links.action(match, "correct")}"' in act(match, "report", result="white")
    assert "required" in act(match, "correct", result="white")
    act(match, "correct", result="white", reason="a slip")
    event = Event.objects.first()
    assert (event.action, event.reason) == ("correct result", "a slip")
    assert event.detail.endswith(" to White wins")
    act(match.batch, "finalize")
    assert pool.ratings()[match.white_id] == 1516
    assert "Correct the result" not in buttons_of(browser("root").get(links.page_of(match)))
    assert "is finalized" in act(match, "correct", result="draw", reason="too late")
    assert Match.objects.get().result == "white"
    assert_ledger_consistent()


def test_a_record_that_contradicts_the_correction_is_replaced_or_dropped_on_request(pool, act):
    pool.schedule(2, "--unrated")
    match = Match.objects.first()
    act(match, "report", result="white", pgn=SimpleUploadedFile("g", b"1. e4 1-0"))
    assert "“Drop its record”" in act(match, "correct", result="black", reason="x")
    assert Match.objects.get(pk=match.pk).result == "white"
    act(match, "correct", result="black", reason="x", pgn=SimpleUploadedFile("g", b"1. d4 0-1"))
    assert Match.objects.get(pk=match.pk).record.pgn == "1. d4 0-1"
    act(match, "correct", result="draw", reason="x", drop_record="on")
    assert Match.objects.values_list("result", "record__given_pgn").get(pk=match.pk) == ("draw", "")
    assert_ledger_consistent()


@pytest.mark.parametrize(("result", "score"), [("draw", (1, 1, 0)), ("void", (0, 0, 0))])
def test_a_gate_counts_a_correction(pool, act, result, score):
    pool("gate", "a", "--against", "b", "--games", 4, "--manual")
    first, second, *_ = pool.json("pending")
    for match in (first, second):
        pool.win(match, "a")
    act(Match.objects.get(pk=first["id"]), "correct", result=result, reason="a slip")
    counted = strength_tests().get().test.state
    assert (counted.wins, counted.draws, counted.losses) == score
    for match in pool.json("pending"):
        if not match["result"]:
            pool.win(match, "a")
    assert strength_tests().get().verdict == "promoted"
    assert_ledger_consistent()


def test_a_game_of_a_tuning_cannot_be_corrected(pool, act, tmp_path):
    (tmp_path / "spsa.txt").write_text("Hash,2,1,9,1,0.1")
    pool("tune", "a", "--parameters", "spsa.txt", "--games", 4, "--detach")
    finish(match := take(), "white")
    assert "whose values have moved with it" in act(match, "correct", result="draw", reason="x")


def test_the_largest_swing_is_one_engines_change_of_mind_and_leads_to_its_move():
    # Each side's first move comes from the book. The engines disagree about the score throughout,
    # and White's last search fails.
    scores = [("white", 2, 200), ("black", 2, 200), ("white", 3, 210), ("black", 3, -100)]
    rows = [f"{side},{number},{score},bestmove" for side, number, score in scores]
    metrics = "\n".join(["color,move_number,engine_score,status", *rows, "white,4,,crash"])
    moves = Moves(metrics, steps("1. e4 e5 2. Nf3 Nc6 3. Bb5 a6"), chess=True)
    swing = moves.swing
    assert (swing.label, swing.before.score, swing.after.score) == ("3… a6", -2, 1)
    assert [trace.get("customdata") for trace in moves.score_chart()["data"]] == [
        [3, 5, 6],
        [4, 6],
        None,
    ]


def test_a_match_shows_options_fens_its_speed_factor_and_plain_output(pool, browser):
    pool("clone", "a", "d", "--option", "Hash=64", "--option", "Skill Level=3")
    start(1, engine="d")
    finish(match := take(), record="1. e4 *", log="d > \x1b[32mready\x1b[0m")
    Match.objects.update(time_factor=1.25)
    page = browser("viewer").get(links.page_of(match))
    assert ">Hash=64\nSkill Level=3</pre>" in page.text
    assert "rnbqkbnr/pppppppp/8/8/4P3/8/PPPP1PPP/RNBQKBNR b KQkq - 0 1" in page.text
    assert "d > ready" in text_of(page)
    assert "multiplied by 1.25" in page.text


@pytest.mark.parametrize("rated", [True, False])
@pytest.mark.parametrize("ending", ["report", "abort", "resume"])
def test_a_complete_held_wave_is_what_its_run_waits_for(pool, act, rated, ending):
    run, batch = start(2, rated=rated), Batch.objects.get()
    act(batch, "hold")
    finish(take(), "white")
    assert lifecycle.waiting_for(run) == ""
    if ending == "abort":
        act(take(), "abort", reason="why")
    play_out()
    if ending == "resume":
        pool("resume", batch.pk, "--detach")
    advice = f"`finalize {batch.pk}`"
    assert advice in word(lifecycle.waiting_for(fresh(run)), "command")
    assert advice in pool("pending").out
    if rated:
        assert advice in pool.refused("schedule", 1)
        assert advice in word(lifecycle.waiting_for(start(2)), "command")


@pytest.mark.parametrize("results", ["void white", "white void", "white void draw void"])
def test_a_corrected_game_uses_up_its_opening_unless_it_is_void(pool, act, tmp_path, results):
    (tmp_path / "book.pgn").write_text("1. e4\n1. d4\n1. c4\n1. Nf3")
    pool("disable", "c")
    flags = ("--unrated", "--openings", "book.pgn")
    pool.schedule(2, *flags)
    match = Match.objects.earliest("id")
    reported, *corrected = results.split()
    act(match, "report", result=reported)
    for result in corrected:
        act(match, "correct", result=result, reason="a slip")
    pool.schedule(4, *flags)
    same_opening = Match.objects.filter(white=match.white_id, opening=match.opening)
    assert same_opening.exclude(result="void").count() == 1
    assert_ledger_consistent()


def test_a_void_in_a_batch_that_workers_play_can_be_corrected(pool, act):
    pool.schedule(3)
    act(before := Match.objects.earliest("id"), "report", result="void")
    act(before.batch, "play")
    finish(after := take(), "void")
    for match in (before, after):
        act(match, "correct", result="white", reason="a slip")
    assert Run.objects.values_list("played", "games", "void_streaks").get() == (2, 3, {})
    play_out()
    assert Match.objects.filter(status="completed").count() == 3
    assert_ledger_consistent()


def test_a_correction_keeps_a_record_that_came_while_it_waited_for_the_lock(pool, act, monkeypatch):
    pool.schedule(2)
    act(match := Match.objects.first(), "report", result="white")
    lock = MatchQuerySet.lock

    def lock_after_a_record(matches, number):
        GameRecord.objects.filter(match=number).update(given_pgn="1. e4 *")
        return lock(matches, number)

    monkeypatch.setattr(MatchQuerySet, "lock", lock_after_a_record)
    act(match, "correct", result="draw", reason="a slip")
    stored = Match.objects.values_list("result", "record__given_pgn").get(pk=match.pk)
    assert stored == ("draw", "1. e4 *")
