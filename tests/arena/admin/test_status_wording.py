"""Tests that what the site and the other interfaces say about runs, tests and tokens is true."""

import pytest
from django.contrib.auth.models import User

from arena import models
from arena.admin import links, run_rows
from arena.services.roles import Role, grant
from matches.models import Run
from registry.models import Engine, Event
from tests.arena.admin.pages import text_of
from tests.arena.api.conftest import api  # noqa: F401 (a fixture)
from tests.matches.play import finish, play_out, strength_tests, take


@pytest.fixture
def read(browser):
    """Return a function that gives the text of a row's page or of a URL, as a superuser sees it."""
    client = browser("root")
    return lambda what: text_of(client.get(what if isinstance(what, str) else links.page_of(what)))


def start_gate(arena, played, games=400):
    """Start a gate of a against b, let a win the first `played` games, and return the gate."""
    arena("gate", "a", "--against", "b", "--games", games, "--detach")
    for _ in range(played):
        finish(take(), "a")
    return strength_tests().first()


def test_a_message_that_begins_with_an_id_keeps_its_case(pool, act):
    pool("register", "up4", "--command", "x")
    page = act(Engine.objects.get(pk="up4"), "accept_changes", reason="rebuilt")
    assert ">up4 goes on with its files" in page


def test_only_a_run_that_is_over_has_ended(pool, read):
    gate = start_gate(pool, 2)
    pool("pause", gate.pk)
    assert "Ended" not in read(gate)
    assert "Paused" in read(gate)
    pool("stop", gate.pk)
    assert "Ended" in read(gate)


@pytest.mark.slow
def test_a_tests_progress_counts_the_games_of_its_score(pool, read):
    gate = start_gate(pool, 21)
    pool("stop", gate.pk)
    for page in ("/admin/", links.listing("test"), links.listing("run")):
        assert " 20 / 400 " in read(page)
    pool("extend", gate.pk, "--games", 380, "--detach")
    for page in ("/admin/", links.listing("test"), links.listing("run")):
        assert " 20 / 400 " in read(page)


@pytest.fixture
def stopped(pool):
    """Return a gate of 400 games that was stopped after 20 games."""
    gate = start_gate(pool, 20)
    pool("stop", gate.pk)
    return gate


LONGER = "gets 380 more games, not 2"


def test_the_command_says_that_a_fixed_gate_gets_all_its_games(pool, stopped):
    assert LONGER in pool("extend", stopped.pk, "--games", 2, "--detach").err


def test_the_api_says_that_a_fixed_gate_gets_all_its_games(stopped, api):  # noqa: F811
    assert LONGER in api(f"POST runs/{stopped.pk}/extend/", {"games": 2})["notes"][-1]


def test_the_site_says_beforehand_that_a_fixed_gate_gets_all_its_games(stopped, show):
    form = show(stopped, "extend")
    assert "at least 380 more games" in text_of(form)
    assert form.fields["games"] == ["380"]
    assert LONGER in text_of(form.send(games=2))


def test_an_extension_by_what_was_asked_needs_no_note(pool, stopped):
    assert "more games" not in pool("extend", stopped.pk, "--games", 380, "--detach").err


def test_a_token_is_listed_with_the_role_that_it_has_now(pool, read):
    pool("token", "kim", "--role", "maintainer")
    kim, tokens = User.objects.get(username="kim"), links.listing("authtoken")
    assert " kim maintainer " in read(tokens)
    kim.groups.clear()
    grant(kim, Role.VIEWER)
    assert " kim viewer (made as maintainer) " in read(tokens)
    User.objects.filter(pk=kim.pk).update(is_active=False)
    assert " kim none (made as maintainer) " in read(tokens)


def test_an_aborted_test_has_no_score_in_any_interface(pool, read, api):  # noqa: F811
    gate = start_gate(pool, 6)
    assert "+6 =0 -0" in read(gate)
    pool("abort", "run", gate.pk, "--reason", "wrong net")
    watched = pool("watch", gate.pk, code=1)
    pages = [read(page) for page in (gate, gate, "/admin/", links.listing("test"))]
    for text in (*pages, pool("gates").out, watched.out + watched.err):
        assert "aborted" in text.lower()
        assert [
            one for one in (" =0 -0", "Penta", "100.0%", "none yet Normal") if one in text
        ] == []
    found = api(f"GET gates/{gate.pk}/")
    assert (found["games"], found["elo"], found["stages"][0]["wins"]) == (0, None, 0)


def test_an_aborted_test_has_no_commit_block_for_the_stages_that_it_passed(pool, read):
    pool("gate", "a", "--against", "b", "--games", 2, "--then", "--depth 2", "--detach")
    for _ in range(2):
        finish(take(), "a")
    gate = strength_tests().get()
    assert "For a commit message" in read(gate)
    pool("abort", "run", gate.pk, "--reason", "wrong net")
    assert "For a commit message" not in read(gate)


def test_a_run_that_has_played_is_not_said_to_be_unable_to_start(pool, read):
    pool("run", "--games", 4, "--detach")
    finish(take())
    assert "1 run waits: no worker serves pool default." in read("/admin/")


def test_the_fresh_games_after_a_gate_are_not_called_unrated(pool, read):
    start_gate(pool, 4, games=4)
    play_out()
    run = Run.objects.first()
    for page in (run, run.batches.first(), run.batches.first().matches.first()):
        assert "unrated" not in read(page).lower()
    assert "Fitted now" in read(run)
    assert "count in the fitted ratings" in read(run)


def test_a_rating_run_that_gave_up_says_why_and_has_no_full_bar(pool, browser):
    pool("rate", "--error", 20, "--detach")
    while match := take():
        finish(match, record="1. e4 e5 *")
    run, client = Run.objects.get(), browser("viewer")
    assert run.rating_plan.unreachable
    for address in ("/admin/", links.page_of(run)):
        page = client.get(address)
        assert run.message[:60] in text_of(page)
        assert "<progress" not in page.text
    assert "gave up" in pool("runs").out


def test_a_gain_that_forfeits_made_is_not_shown_as_a_gain(pool, browser):
    pool("gate", "a", "--against", "b", "--games", 20, "--detach")
    while match := take():
        finish(match, "a", fault="white" if match.white_id == "b" else "black", termination="crash")
    gate, client = strength_tests().get(), browser("viewer")
    assert gate.verdict == "inconclusive"
    for address in (links.page_of(gate), links.listing("test")):
        assert 'class="gain"' not in client.get(address).text
    assert "20 forfeited" in text_of(client.get(links.listing("test")))


def test_a_champion_without_fitted_games_has_no_place(pool, read):
    pool("tournament", "b", "c", "--rounds", 1, "--detach")
    play_out()
    pool("pool", "update", "default", "--champion", "a")
    leaderboard = read(Engine.objects.first().pool)
    assert " 3 a champion" not in leaderboard
    assert " a champion not fitted " in leaderboard


def test_no_page_shows_a_limit_that_neither_side_plays_at(pool, read):
    pool("pool", "update", "default", "--movetime", 77)
    for id, nodes in (("x", 100), ("y", 200)):
        pool("clone", "a", id, "--nodes", nodes)
    pool("compare", "x", "y", "--games", 2, "--detach")
    test = strength_tests().get()
    assert "77 ms" not in read(test)


def test_a_gate_that_was_asked_for_before_is_not_called_started(pool, act):
    asked = {"candidate": "a", "against": "b", "games": 4}
    assert "Started gate" in act(models.Test, "start_gate", **asked)
    assert "was asked for before" in act(models.Test, "start_gate", **asked)


@pytest.mark.parametrize("command", ["run", "rate", "compare a b"])
def test_a_stopped_run_does_not_look_complete(pool, read, command):
    pool(*command.split(), "--games", 40, "--detach")
    for _ in range(2):
        finish(take())
    run = Run.objects.get()
    pool("stop", run.pk)
    for page in ("/admin/", links.listing("run")):
        assert " 2 / 40 " in read(page)
        assert " stopped " in read(page)
    assert Event.objects.get(action="run finished").detail == "2 of 40 games played"


def test_a_stopped_test_that_was_extended_to_its_end_is_finished(pool, read):
    pool("compare", "a", "b", "--games", 4, "--detach")
    run = Run.objects.get()
    pool("stop", run.pk)
    pool("extend", run.pk, "--games", 2, "--detach")
    play_out()
    assert " finished Comparison" in read(links.listing("test"))


def crash(match, engine):
    """Finish `match` as a forfeit by a crash of `engine`."""
    side = "white" if match.white_id == engine else "black"
    finish(match, "black" if side == "white" else "white", termination="crash", fault=side)


def test_a_gain_from_forfeits_is_doubted_before_any_verdict(pool):
    gate = start_gate(pool, 0)
    for _ in range(10):
        crash(take(), "b")
    assert run_rows.Row(Run.objects.get(pk=gate.pk)).is_doubtful


def test_the_list_has_the_forfeits_of_all_stages(pool, read):
    flags = ("--games", 2, "--then=--games=4", "--allow-forfeits", "--detach")
    pool("gate", "a", "--against", "b", *flags)
    for _ in range(2):
        crash(take(), "b")
    assert "2 forfeited" in read(links.listing("test"))


def test_a_paused_test_says_how_many_games_are_behind_a_gap(pool, read):
    gate = start_gate(pool, 0)
    take()
    for _ in range(5):
        finish(take(), "a")
    pool("pause", gate.pk)
    assert "5 more games have a result" in read(gate)


def test_a_rating_run_without_its_engine_offers_enable_and_not_resume(pool, browser):
    pool("rate", "c", "--games", 100, "--detach")
    pool("disable", "c")
    play_out()
    run, client = Run.objects.get(), browser("root")
    assert run.status == "failed"
    page = client.get(links.page_of(run)).text
    assert links.action(Engine.objects.get(pk="c"), "enable") in page
    assert links.action(run, "resume") not in page
    pool("enable", "c")
    assert links.action(run, "resume") in client.get(links.page_of(run)).text


def test_an_engine_with_a_changed_file_names_the_role_that_can_mend_it(pool, browser, tmp_path):
    (tmp_path / "net").write_text("one")
    pool("register", "d", "--command", "cat net")
    (tmp_path / "net").write_text("another")
    text = text_of(browser("operator").get(links.page_of(Engine.objects.get(pk="d"))))
    assert "(for the maintainer role)" in text


def test_an_overtaken_gate_runs_again_against_the_present_champion(pool, show):
    for champion in "bc":
        pool("pool", "update", "default", "--champion", champion)
    gate = start_gate(pool, 2, games=2)
    assert "so a pass cannot win it" in gate.notes[-1]
    page = show(gate, "again")
    assert "c holds the title now" in text_of(page)
    page.send()
    assert strength_tests().first().gate.base_id == "c"
