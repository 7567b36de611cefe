"""Tests that an import is a run, and that aborting the run deletes the games that it added."""

from pathlib import Path

import pytest

from matches.models import Batch, Import, Match, Run
from matches.services.runs import aborting
from matches.transfer import any_file, pgn_file
from registry.errors import ConflictError
from registry.models import Engine
from tests.matches.test_import_lists import MOVES, fitted_games, game
from tests.support import TESTER, assert_ledger_consistent


@pytest.fixture
def import_games(arena):
    """Return a function that imports PGN text as a file, and returns the latest run."""

    def import_games(text, name="games.pgn"):
        Path(name).write_text(text)
        arena("import", name)
        return Run.objects.first()

    return import_games


def games(*rounds, white="a"):
    """Return the PGN of one distinct game for each number in `rounds`."""
    return "".join(game("", number, white, f"1. a{number}") for number in rounds)


def test_an_import_is_one_finished_run_without_batches(arena):
    Path("games.pgn").write_text(games(3, 4))
    output = arena("import", "games.pgn").out
    [run] = arena.json("runs")
    assert (run["kind"], run["status"], run["played"]) == ("import", "finished", 2)
    assert f"`abort run {run['id']}`" in output
    assert {(m["run_id"], m["batch_id"]) for m in arena.json("history")} == {(run["id"], None)}
    assert not Batch.objects.exists()


def test_a_file_that_adds_nothing_makes_no_run(import_games):
    assert import_games(games(3, 4)) == import_games(games(3, 4))


def test_undoing_restores_the_leaderboard_and_removes_only_the_idle_players(arena, import_games):
    import_games(games(3, 4))
    before = arena.json("leaderboard")
    wrong = import_games(games(5) + games(6, white="stranger"), "wrong.pgn")
    assert arena.json("leaderboard") != before
    output = arena("abort", "run", wrong.pk).out
    assert f"2 games of import {wrong.pk} and 1 player with no other games are deleted" in output
    assert arena.json("leaderboard") == before
    assert not Engine.objects.filter(pk="stranger").exists()
    assert "aborted already" in arena.refused("abort", "run", wrong.pk)
    assert_ledger_consistent()


@pytest.mark.parametrize("text", [games(3, 4), game("", "") * 2], ids=["games", "bare results"])
def test_an_undone_file_can_be_imported_again(arena, import_games, text):
    arena("abort", "run", import_games(text).pk)
    assert (Match.objects.count(), Import.objects.count()) == (0, 0)
    assert import_games(text).played == 2
    assert fitted_games(arena) == 2
    assert_ledger_consistent()


def test_a_repeat_takes_the_place_of_an_undone_game_in_the_fit(arena, import_games):
    first = import_games(game("", 1, moves=MOVES))
    import_games(game("", 2, moves=MOVES), "later.pgn")
    assert fitted_games(arena) == 1
    arena("abort", "run", first.pk)
    assert fitted_games(arena) == 1
    assert not Match.objects.get().repeat
    assert_ledger_consistent()


def test_a_registered_engine_and_an_anchor_outlast_the_undoing(arena, import_games):
    arena("register", "a", "--command", "./a")
    run = import_games(games(3))
    arena("pool", "update", "default", "--anchor", "b=2000")
    arena("abort", "run", run.pk)
    assert sorted(Engine.objects.values_list("pk", flat=True)) == ["a", "b"]


def test_bare_results_that_a_grown_file_rests_on_are_undone_last(arena, import_games):
    first, grown = import_games(game("", "") * 2), import_games(game("", "") * 3)
    assert f"`abort run {grown.pk}`" in arena.refused("abort", "run", first.pk)
    assert Match.objects.count() == 3
    arena("abort", "run", first.pk, grown.pk)
    assert not Match.objects.exists()
    assert_ledger_consistent()


def test_the_site_shows_what_undoing_would_delete_before_it_does(import_games, admin_client):
    run = import_games(games(3, 4))
    address = f"/admin/matches/run/{run.pk}/actions/abort/"
    assert address in admin_client.get(f"/admin/matches/run/{run.pk}/change/").text
    assert "2 players with no other games will be deleted" in admin_client.get(address).text
    assert Match.objects.count() == 2
    admin_client.post(address, {"apply": "", "reason": "the wrong file"})
    assert not Match.objects.exists()


def import_while(text, meanwhile):
    """Import the PGN `text`, and call `meanwhile` whenever the import reports its progress."""
    Path("slow.pgn").write_text(text)
    details = {"pool": None, "workdir": Path(), "request": pgn_file.ImportRequest()}
    any_file.import_paths(
        [Path("slow.pgn")], progress=lambda *_: meanwhile(), actor=TESTER, **details
    )


def test_an_import_whose_player_is_undone_meanwhile_says_so(import_games, monkeypatch):
    monkeypatch.setattr(pgn_file, "GAMES_PER_WRITE", 2)
    first = import_games(games(1, white="x"))

    def undo_the_first():
        if Run.objects.filter(status="finished").count() == 2:
            aborting.abort_run(first.pk, actor=TESTER)

    text = games(2, 3) + games(4, white="x")
    with pytest.raises(ConflictError, match="Import the file again"):
        import_while(text, undo_the_first)
    import_games(text)
    assert Match.objects.count() == 3


def test_an_import_rests_on_bare_results_that_a_twin_stored_meanwhile(
    arena, import_games, monkeypatch
):
    monkeypatch.setattr(pgn_file, "GAMES_PER_WRITE", 2)
    import_games(games(1))
    twins = []
    import_while(game("", "") * 6, lambda: twins or twins.append(import_games(game("", "") * 2)))
    assert Match.objects.count() == 7
    assert "passed over results" in arena.refused("abort", "run", twins[0].pk)


def test_undoing_says_that_the_games_which_it_moved_stay_moved(arena, import_games):
    import_games(game("60", 1))
    Path("more.pgn").write_text(game("60", 1) + game("60", 2))
    arena("import", "more.pgn", "--one-list")
    assert "stay in their new list" in arena("abort", "run", Run.objects.first().pk).out
