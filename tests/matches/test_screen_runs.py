"""Tests screens of options through the commands and the ledger, without real workers."""

import random

import pytest

from matches.models import Match, Run
from matches.services.ledger import results
from matches.services.queue.claiming import Claimant
from matches.services.queue.ordering import Turn
from matches.services.runs import playing, progress
from registry.models import Engine
from tests.support import assert_ledger_consistent

BOUNDS = ("--sprt", 0, 200, "--model", "logistic")
# Each option adds this much to a side's strength. Other options add nothing.
GAINS = {"Good=1": 0.6, "Good=2": 0.3, "Fine=1": 0.45, "Bad=1": -0.4}


@pytest.fixture(autouse=True)
def fixed_seed(monkeypatch):
    """Fix the screen's random seed, so that its pairings are the same in every test."""
    monkeypatch.setattr("secrets.randbits", lambda _bits: 7)


def screen(arena, *tries, flags=()):
    """Start a detached screen of the options `tries` on engine a, and return the output."""
    words = [word for one in tries for word in ("--try", one)]
    return arena("screen", "--base", "a", *words, *BOUNDS, "--detach", "--json", *flags)


def options_of(match, side):
    return {"=".join(option) for option in match.side(side)["options"]}


def report_by_gains(match):
    """Return a report that depends only on the stage, the slot and the sides' `GAINS`."""
    white, black = (sum(GAINS.get(o, 0) for o in options_of(match, s)) for s in ("white", "black"))
    luck = random.Random(f"{match.stage.number} {match.slot}").gauss(0, 0.4)
    return results.Report("white" if white - black + luck > 0 else "black")


def play(report_of=report_by_gains, chunk=16, most=10_000):
    """Report chunks with `report_of`, until no game is left or `most` games are played."""
    claimant, turn = Claimant("worker", games=chunk, slots=2), Turn()
    while most > 0 and (matches := playing.claim(claimant, turn=turn)):
        first, reports = matches[0], {match.pk: report_of(match) for match in matches}
        results.accept_all(first.run, reports, first.lease, first.worker)
        progress.advance(first.pool_id, first.run_id)
        most -= len(matches)


def latest_run_id():
    return Run.objects.latest("pk").pk


def outcome(arena, code):
    """Return the JSON of the latest run, which must have stopped with the exit code `code`."""
    assert not Run.objects.get(pk=latest_run_id()).is_active
    return arena("watch", latest_run_id(), "--json", code=code).json


def verdicts(found):
    return {patch["name"]: patch["verdict"] for patch in found["patches"]}


def test_options_that_pass_become_an_engine_that_is_confirmed(pool):
    started = screen(pool, "Good=2", "Good=1", "Fine=1", "Bad=1", "Idle=1")
    assert "Good=2 and Good=1 take turns, because they set the same option." in started.err
    assert (started.json["engine"], started.json["confirmation"]) == (None, None)
    play()
    found = outcome(pool, 0)
    assert verdicts(found) == {
        **dict.fromkeys(["Good=2", "Good=1", "Fine=1"], "passed"),
        **dict.fromkeys(["Bad=1", "Idle=1"], "failed"),
    }
    assert "does not go with Good=1" in found["patches"][0]["reason"]
    assert Engine.objects.get(pk=found["engine"]).options == [["Good", "1"], ["Fine", "1"]]
    confirmed = found["confirmation"]
    assert (confirmed["candidate"], confirmed["champion"]) == (found["engine"], "a")
    assert (confirmed["verdict"], confirmed["stage"], len(confirmed["stages"])) == ("passed", 1, 1)
    assert found["games"] == Match.objects.valid().count()
    assert [row["id"] for row in pool.json("list")] == ["a", f"a+screen{latest_run_id()}", "b", "c"]
    assert not any(row["games"] for row in pool.json("leaderboard"))
    text = pool("watch", latest_run_id()).out
    assert "Test  | Fine=1 against a: passed in a screen of 5 patches" in text
    assert "each of the other patches is in half the time" in text
    assert_ledger_consistent()


def test_the_size_of_chunks_changes_no_figure(pool):
    found = []
    for chunk in (1, 64):
        screen(pool, "Good=1", "Bad=1", "Idle=1", flags=("--register", f"merged{chunk}"))
        play(chunk=chunk)
        found.append(outcome(pool, 0))
    assert found[0]["patches"] == found[1]["patches"]
    assert found[1]["engine"] == "merged64"


def test_without_a_pass_there_is_no_engine(pool):
    screen(pool, "Bad=1", "Idle=1")
    play()
    found = outcome(pool, 3)
    assert (found["verdict"], found["engine"], found["confirmation"]) == ("failed", None, None)


@pytest.mark.parametrize(("result", "code"), [("a", 3), ("draw", 4)])
def test_the_confirmation_has_the_last_word(pool, result, code):
    def report_of(match):
        if match.stage.number == 1:
            return report_by_gains(match)
        return results.Report(
            {match.white_id: "white", match.black_id: "black"}.get(result, result)
        )

    flags = ("--option", "Good=0", "--then", "--nodes 77 --games 8" if code == 4 else "--nodes 77")
    screen(pool, "Good=1", "Bad=1", flags=flags)
    play(report_of)
    assert verdicts(outcome(pool, code)) == {"Good=1": "passed", "Bad=1": "failed"}
    first = Match.objects.get(stage__number=2, slot=0)
    assert (options_of(first, "white"), options_of(first, "black")) == ({"Good=1"}, {"Good=0"})
    assert (first.conditions["nodes"], Run.objects.get().stage_set.count()) == (77, 2)


def test_one_patch_is_tested_once_as_in_a_comparison(pool):
    assert "this is a comparison" in screen(pool, "Good=1").err
    play()
    found = outcome(pool, 0)
    [patch], confirmed = found["patches"], found["confirmation"]
    assert patch["verdict"] == "passed"
    assert [patch[key] for key in ("games", "llr")] == [confirmed["games"], confirmed["llr"]]
    assert Match.objects.filter(stage__number=1).valid().count() == 6


def test_a_stopped_screen_is_inconclusive_and_can_be_extended(pool):
    assert "With 2 patches, a screen saves little" in screen(pool, "Good=1", "Idle=1").err
    play(chunk=1, most=9)
    pool("stop", latest_run_id())
    assert set(verdicts(outcome(pool, 4)).values()) == {"inconclusive"}
    pool("extend", latest_run_id(), "--games", 2, "--detach")
    play()
    assert outcome(pool, 4)["games"] == 11
    pool("extend", latest_run_id(), "--games", 1000, "--detach")
    play()
    assert verdicts(outcome(pool, 0)) == {"Good=1": "passed", "Idle=1": "failed"}
    assert_ledger_consistent()


@pytest.mark.parametrize("stage", [1, 2])
def test_a_screen_can_be_paused_and_aborted_in_any_stage(pool, stage):
    screen(pool, "Good=1", "Bad=1")
    play(chunk=1, most=8)
    pool("pause", latest_run_id())
    pool("resume", "--run", latest_run_id(), "--detach")
    while Run.objects.get().stage.number < stage:
        play(chunk=1, most=1)
    pool("abort", "run", latest_run_id())
    assert "aborted" in pool("watch", latest_run_id(), code=1).err
    assert not Match.objects.unfinished().exists()
    if stage == 2:
        assert "is the merge of screen" in pool.refused("remove", f"a+screen{latest_run_id()}")
    assert_ledger_consistent()


def test_an_aborted_game_that_was_counted_is_not_played_again(pool):
    screen(pool, "Good=1", "Bad=1")
    play(chunk=1, most=8)
    pool("abort", "match", Match.objects.get(slot=2).pk)
    assert not Match.objects.filter(slot=2).exists()
    play()
    assert verdicts(outcome(pool, 0)) == {"Good=1": "passed", "Bad=1": "failed"}


def failing(option, **how):
    """Return a function for `play` in which a side with `option` is at fault in every game.

    An empty `option` matches every side. `how` overrides fields of the report.
    """

    def report_of(match):
        for side, other in (("white", "black"), ("black", "white")):
            if not option or option in options_of(match, side):
                report = {"result": other, "fault": side, "reason": "It fell over.", **how}
                return results.Report(**report)
        return report_by_gains(match)

    return report_of


@pytest.mark.parametrize(
    "how", [{"termination": "crash"}, {"termination": "start_failure", "result": "void"}]
)
def test_a_patch_that_crashes_fails_with_its_cause_and_the_rest_go_on(pool, how):
    screen(pool, "Fragile=1", "Good=1", "Bad=1")
    play(failing("Fragile=1", **how))
    found = outcome(pool, 0)
    assert verdicts(found) == {"Fragile=1": "failed", "Good=1": "passed", "Bad=1": "failed"}
    assert "It fell over." in found["patches"][0]["reason"]
    assert_ledger_consistent()


def test_a_patch_that_makes_a_controller_fail_is_found_although_no_side_is_at_fault(pool):
    def report_of(match):
        if any("Odd=1" in options_of(match, side) for side in ("white", "black")):
            return results.Report("void", termination="controller_failure", reason="No number.")
        return report_by_gains(match)

    screen(pool, "Odd=1", "Good=1", "Bad=1")
    play(report_of)
    found = outcome(pool, 0)
    assert verdicts(found) == {"Odd=1": "failed", "Good=1": "passed", "Bad=1": "failed"}
    assert "No number." in found["patches"][0]["reason"]


@pytest.mark.slow
def test_failures_that_no_trial_repeats_break_the_run_with_their_cause(pool):
    def report_of(match):
        if all("Good=1" in options_of(match, side) for side in ("white", "black")):
            why = {"termination": "start_failure", "fault": "black", "reason": "The port is taken."}
            return results.Report("void", **why)
        return report_by_gains(match)

    screen(pool, "Good=1", "Idle=1", flags=("--alpha", 0.01, "--beta", 1e-30))
    play(report_of, most=1000)
    assert "The port is taken." in outcome(pool, 1)["message"]
    pool("resume", "--run", latest_run_id(), "--detach")
    play()
    assert verdicts(outcome(pool, 0)) == {"Good=1": "passed", "Idle=1": "failed"}


def test_a_base_that_cannot_start_breaks_the_run_and_no_patch_is_blamed(pool):
    screen(pool, "Good=1", "Bad=1")
    play(failing("", termination="start_failure", result="void"))
    assert set(verdicts(outcome(pool, 1)).values()) == {None}
    pool("resume", "--run", latest_run_id(), "--detach")
    play()
    assert verdicts(outcome(pool, 0)) == {"Good=1": "passed", "Bad=1": "failed"}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ((), "Name the patches"),
        (("b",), "is no commit"),
        (("mine@idea",), "no commit of mine"),
        (("--try", "Net={artifact:x}"), "has no artifact x"),
        (("--try", "X=1", "--option", "x=1"), "No patch can be tested"),
        (("--try", "X=1", "--register", "b"), "exists already"),
        (("--try", "X=1", "--games", 7), "even number"),
        ([word for n in range(101) for word in ("--try", f"X={n}")], "at most 100"),
    ],
)
def test_a_screen_that_could_not_be_played_is_refused(pool, words, message):
    assert message in pool.refused("screen", *words, "--base", "a", *BOUNDS, "--detach")
    assert not Run.objects.exists()
