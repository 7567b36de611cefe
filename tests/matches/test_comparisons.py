"""Tests comparisons, stages, and stopping and extending a test."""

import pytest

from matches.models import Match, ResultTally, Run
from matches.selectors import standings
from matches.services.queue.claiming import Claimant
from tests.matches.play import finish, fresh, play_out, start, strength_tests, take, take_all
from tests.support import assert_ledger_consistent

SPRT = ("--sprt", 0, 200)


def start_test(pool, *flags, command=("compare", "a", "b")):
    """Start a detached test, by default a comparison of a with b, and return its JSON."""
    return pool.json(*command, *flags, "--detach")


def final_json(pool, test, code=0):
    """Return the final JSON of `test` from `watch`, which must exit with `code`."""
    return pool("watch", test["run_id"], "--json", code=code).json


def win_games(winner, games):
    for _ in range(games):
        finish(take(), winner)


@pytest.mark.parametrize(("winner", "verdict", "code"), [("a", "passed", 0), ("b", "failed", 3)])
def test_a_verdict_moves_no_title_and_no_elo_but_the_list(pool, winner, verdict, code):
    test = start_test(pool, *SPRT, "--tc", "8+0.08", "--note", "an idea")
    play_out(winner)
    found = final_json(pool, test, code)
    assert (found["verdict"], found["crowned"], found["note"]) == (verdict, False, "an idea")
    assert set(pool.ratings().values()) == {1500}
    assert pool.json("pool", "list")[0]["champion"] is None
    in_lists = found["games"] if verdict == "failed" else 0
    assert sum(one.games for one in standings.rating_lists(Run.objects.get().pool)) == in_lists
    assert (pool.json("gates"), len(pool.json("comparisons"))) == ([], 1)
    assert_ledger_consistent()


def test_a_count_of_games_has_no_verdict_and_exits_0(pool):
    test = start_test(pool, "--games", 4)
    play_out("b")
    found = final_json(pool, test)
    assert (found["verdict"], found["status"], found["losses"]) == (None, "finished", 4)
    assert found.keys() == start_test(pool, "--against", "b", command=("gate", "a")).keys()


def test_a_comparisons_bounds_are_normalized_and_a_gates_logistic(pool):
    assert start_test(pool, *SPRT)["sprt"]["model"] == "normalized"
    assert start_test(pool, *SPRT, "--model", "logistic")["sprt"]["model"] == "logistic"
    assert (
        start_test(pool, *SPRT, "--against", "b", command=("gate", "a"))["sprt"]["model"]
        == "logistic"
    )


def test_the_block_for_a_commit_has_every_stage(pool):
    test = start_test(pool, *SPRT, "--tc", "8+0.08", "--then", "--tc 40+0.4 --sprt 0 220")
    play_out("a")
    text = pool("watch", test["run_id"]).out
    assert "Test  | a against b: stage 1 of 2, passed\nAt    | tc 8+0.08" in text
    assert "(-2.94, 2.94) [0, 220] normalized" in text.partition("stage 2 of 2")[2]
    assert text.count("nElo  | +") == 2


def test_the_title_and_the_elo_move_only_after_the_last_stage(pool):
    stages = ("--games", 4, "--tc", "1+0", "--then", "--tc=2+0", "--then", "--games 2")
    gate = start_test(pool, "--against", "b", *stages, command=("gate", "a"))
    win_games("a", 8)
    [now] = pool.json("gates")
    assert (now["verdict"], now["stage"], now["games"], now["status"]) == (None, 3, 0, "active")
    assert (pool.json("pool", "list")[0]["champion"], pool.ratings()["a"]) == (None, 1500)
    win_games("a", 2)
    found = final_json(pool, gate)
    assert [(s["conditions"]["tc"], s["games"]) for s in found["stages"]] == [
        ("1", 4),
        ("2", 4),
        ("2", 2),
    ]
    assert (found["verdict"], found["crowned"], pool.ratings()["a"]) == ("promoted", True, 1516)
    assert pool.json("crosstable", "--unrated", "--tc", 2)[0]["games"] == 6
    assert_ledger_consistent()


def test_a_stage_that_fails_is_the_last(pool):
    test = start_test(pool, *SPRT, "--then", "--movetime 5")
    play_out("b")
    assert [stage["verdict"] for stage in final_json(pool, test, 3)["stages"]] == ["failed", None]


@pytest.mark.parametrize(
    ("flags", "code", "message"),
    [
        ((), 1, "Say when it ends"),
        (("--games", 3), 1, "even number"),
        (("--games", 2, "--then", "--tc 1"), 1, "cannot pass"),
        ((*SPRT, "--then", "--tc fast"), 1, "Stage 2: --tc fast is not a time control"),
        ((*SPRT, "--then", "--sprt 5 0"), 1, "Stage 2: elo0"),
        ((*SPRT, "--then", "--jobs 2"), 2, "in --then '--jobs 2': unrecognized"),
        ((*SPRT, "--then", "'"), 2, "No closing quotation"),
        ((*SPRT, "--odds", 2, "--depth", 3), 1, "not --depth"),
        ((*SPRT, "--odds", 0), 1, "--odds must be"),
        ((*SPRT, "--option", "Net={artifact:x}"), 1, "has no artifact x"),
    ],
)
def test_a_bad_request_makes_no_run(pool, flags, code, message):
    assert message in pool("compare", "a", "b", *flags, "--detach", code=code).err
    assert not Run.objects.exists()


def test_options_and_odds_hold_for_the_test_alone(pool):
    pool("clone", "a", "d", "--option", "Hash=1", "--option", "Style=x")
    changes = ("--option", "hash=8", "--new-option", "Style=y", "--odds", 2, "--tc", "40/8+0.08")
    test = start_test(pool, "--games", 2, *changes, command=("compare", "d", "d"))
    finish(take(), "void")
    games = take_all()
    for match in games:
        new, base = ("white", "black") if match.slot == 0 else ("black", "white")
        assert match.side(new)["options"] == [["hash", "8"], ["Style", "y"]]
        assert match.side(base)["options"] == [["hash", "8"], ["Style", "x"]]
        assert (match.side(new)["limit"], match.side(base)["limit"]) == ({"tc": "40/16+0.16"}, {})
        finish(match, new, record="1. e4 e5 2. d4 *")
    found = final_json(pool, test)
    assert (found["wins"], found["repeats"], found["odds"]) == (2, 0, 2)
    assert len(pool.json("history", "--run", test["run_id"], "--result", "win")) == 2
    assert pool.json("history", "--run", test["run_id"], "--result", "loss") == []
    assert (len(pool.json("list")), ResultTally.objects.count()) == (4, 0)
    assert {row["voids"] for row in pool.json("leaderboard")} == {0}
    assert_ledger_consistent()


def test_controllers_get_unequal_limits_only_where_the_games_are_meant_for_them(pool):
    controller = Claimant("outside", controller=True)
    pool("clone", "a", "anchor", "--nodes", 250)
    start_test(pool, "--games", 2, "--odds", 2)
    start_test(pool, "--games", 2, command=("compare", "anchor", "b"))
    assert take(controller) is None
    pool("compare", "anchor", "b", "--games", 2, "--manual")
    assert take(controller).side("white")["limit"] == {"nodes": 250}


def test_a_stopped_test_keeps_its_games_and_goes_on_from_its_score(pool):
    gate = start_test(pool, *SPRT, "--against", "b", "--no-rating-games", command=("gate", "a"))
    first, second, third, fourth = (take() for _ in range(4))
    for match in (first, second, fourth):
        finish(match, "a")
    assert "extend" in pool("stop", gate["run_id"], "--reason", "lunch").err
    found = final_json(pool, gate, 4)
    assert (found["verdict"], found["games"]) == ("inconclusive", 2)
    assert "lunch" in found["reason"]
    assert Match.objects.get(pk=third.pk).status == "aborted"
    assert pool.json("leaderboard")[0]["fitted_games"] == 3
    assert pool.json("extend", gate["run_id"], "--games", 100, "--detach")["max_games"] == 102
    play_out("a")
    found = final_json(pool, gate)
    assert (found["verdict"], found["wins"]) == ("promoted", Match.objects.valid().count() - 1)
    assert "is over" in pool.refused("extend", gate["run_id"], "--games", 2, "--detach")
    assert_ledger_consistent()


def test_an_extension_sees_repeats_of_the_games_before_it_and_its_abort_spares_those(pool):
    test = start_test(pool, "--sprt", 0, 5, "--games", 2)
    for _ in range(2):
        finish(take(), "draw", record="1. e4 e5 *")
    pool("extend", test["run_id"], "--games", 4, "--detach")
    for _ in range(2):
        finish(take(), "draw", record="1. e4 e5 *")
    assert strength_tests().get().test.state.repeats == 2
    pool("abort", "run", test["run_id"])
    assert Match.objects.valid().count() == 2
    assert_ledger_consistent()


def test_stopping_a_rated_run_rates_every_result_of_every_wave(pool):
    run = start(20, overlap=True)
    games = take_all()
    for match in games[1:5]:
        finish(match, "white")
    assert "Leaderboard" in pool("stop", run.pk).out
    assert (fresh(run).status, fresh(run).played) == ("finished", 4)
    assert sum(row["games"] for row in pool.json("leaderboard")) == 8
    assert pool.json("pending") == []
    assert "finished already" in pool.refused("stop", run.pk)
    assert "no test, screen or tuning" in pool.refused("extend", run.pk, "--games", 2)
    assert_ledger_consistent()


def test_an_unrated_run_ends_with_its_own_score(pool):
    for winner in "ba":
        run = start(2, rated=False, engine=winner)
        play_out(winner)
    lines = pool("watch", run.pk).out.splitlines()
    assert lines[2].split() == ["1", "a", "2", "2", "2", "0", "0", "100.0%"]


def test_history_and_export_choose_the_same_games(pool):
    for match in pool.schedule(4, "--engine", "a", "--strategy", "coverage"):
        pool.win(match, "b" if "b" in (match["white_id"], match["black_id"]) else "a")
    test = start_test(pool, "--games", 2)
    finish(take(), "b", termination="crash")
    finish(take(), "draw")
    for flags, games in [
        (("--engine", "a", "--result", "loss"), 3),
        (("--engine", "a", "--result", "win", "--against", "c"), 2),
        (("--engine", "b", "--result", "loss"), 0),
        (("--run", test["run_id"], "--result", "loss"), 1),
        (("--termination", "crash"), 1),
        (("--termination", "time forfeit"), 0),
        (("--result", "draw"), 1),
    ]:
        assert len(pool.json("history", *flags)) == games, flags
        assert pool("export", *flags).out.count("[Result ") == games
    assert "--engine" in pool.refused("history", "--result", "win")
    assert "checkmate" in pool.refused("history", "--termination", "chekmate")
    [crash] = pool.json("history", "--termination", "crash")
    assert "a vs b: 0-1" in pool("show", crash["id"]).out
    assert pool.json("show", crash["id"]) == crash


def test_a_test_that_counted_excluded_games_is_not_extended(pool):
    test = start_test(pool, "--sprt", 0, 5)
    win_games("a", 4)
    pool("stop", test["run_id"])
    pool("exclude", Match.objects.valid().earliest("pk").pk, "--reason", "a bad host")
    assert "excluded" in pool("extend", test["run_id"], "--games", 20, "--detach", code=1).err


def test_a_stop_counts_the_pairs_behind_an_unfinished_game(pool):
    test = start_test(pool, "--games", 12)
    take()
    play_out("a")
    pool("stop", test["run_id"])
    assert final_json(pool, test)["wins"] == 10
    pool("extend", test["run_id"], "--games", 2, "--detach")
    play_out("b")
    assert [final_json(pool, test)[key] for key in ("wins", "losses")] == [10, 2]
    assert_ledger_consistent()


def test_extending_a_stopped_gate_never_makes_it_shorter(pool):
    gate = start_test(pool, "--against", "b", "--games", 400, command=("gate", "a"))
    win_games("a", 2)
    pool("stop", gate["run_id"])
    pool("extend", gate["run_id"], "--games", 2, "--detach")
    win_games("draw", 2)
    assert (strength_tests().get().verdict, strength_tests().get().games) == ("", 400)
