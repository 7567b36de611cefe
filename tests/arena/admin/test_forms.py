"""Tests that a form does what its page announced, does it once, and does nothing else."""

import pytest
from django.contrib.auth.models import Group, User
from django.contrib.sessions.models import Session
from knox.models import AuthToken

from arena import models
from arena.models import Reply
from matches.models import Batch, Match, RatingChange, Run
from registry.models import Engine, Event, Pool
from tests.arena.admin.pages import Page
from tests.matches.play import finish, start, take_all
from tests.support import assert_ledger_consistent


def engines(ids):
    return list(Engine.objects.filter(pk__in=ids))


def test_aborting_an_open_batch_with_those_behind_it_moves_no_rating(show):
    start(6, overlap=True)
    for match in take_all()[::2]:
        finish(match, "white")
    events, page = Event.objects.count(), show(list(Batch.objects.all()), "abort")
    assert "No rating moves" in page.text
    assert page.text.count("1 result will be cleared") == 3
    assert (Batch.objects.live().count(), Event.objects.count()) == (3, events)
    assert "Done for 3 of 3" in page.send(reason="wrong book").text
    assert (Batch.objects.live().count(), RatingChange.objects.count()) == (0, 0)
    assert_ledger_consistent()


def test_aborting_a_queued_batch_says_what_becomes_of_the_earlier_one(show):
    start(10, overlap=True)
    first, _, third, *_ = take_all()
    finish(first, "white")
    page = show(third.batch, "abort")
    assert f"{first.batch} will be left unrated" in page.text
    page.send(reason="enough")
    assert (Match.objects.valid().count(), RatingChange.objects.count()) == (1, 0)


@pytest.mark.parametrize("action", ["abort", "abort_open", "disable"])
def test_an_abort_that_completes_a_batch_names_the_ratings_that_move(show, pool, action):
    [won] = [m for m in pool.schedule(3) if "c" not in (m["white_id"], m["black_id"])]
    pool.win(won, "a")
    page = show(list(Match.objects.unfinished()) if action == "abort" else engines("c"), action)
    assert "finalized for good, and 2 ratings will move: a +16.0, b -16.0" in page.text
    assert not RatingChange.objects.exists()
    page.send(reason="slow", abort_open="on")
    assert pool.ratings() == {"a": 1516, "b": 1484, "c": 1500}


@pytest.mark.parametrize("action", ["abort_open", "disable"])
@pytest.mark.parametrize("loser", "bc")
def test_no_result_of_a_selected_engine_is_rated(show, pool, action, loser):
    [won] = [m for m in pool.schedule(3) if {m["white_id"], m["black_id"]} == {"a", loser}]
    pool.win(won, "a")
    show(engines("bc"), action).send(reason="bad builds", abort_open="on")
    assert (Batch.objects.get().status, RatingChange.objects.count()) == ("cancelled", 0)


def test_a_confirmation_that_play_has_overtaken_is_shown_again(show, pool):
    played, dropped = pool.schedule(2)
    page = show(Match.objects.get(pk=dropped["match_id"]), "abort")
    pool.win(played, "white")
    page = page.send(reason="slow")
    assert "2 ratings will move" in page.text
    assert Match.objects.unfinished().count() == 1
    page.send()
    assert RatingChange.objects.count() == 2


def test_finalizing_names_the_complete_waves_that_follow(show, pool):
    start(4, overlap=True)
    first, last, *queued = take_all()
    for match in (first, *queued):
        finish(match, "white")
    pool("report", last.pk, "draw", "--no-auto-finalize")
    page = show(first.batch, "finalize")
    assert page.text.count("will be finalized for good") == 2
    assert page.send().text.count("is finalized, and") == 2


@pytest.mark.parametrize("action", ["start_run", "start_gate"])
def test_a_form_for_a_disabled_engine_starts_nothing_for_another(show, pool, action):
    pool("pool", "update", "default", "--champion", "b")
    page = show(Engine.objects.get(pk="c"), action)
    pool("disable", "c")
    assert "c is disabled" in page.send().text
    page = show(Engine.objects.get(pk="c"), action)
    assert "c is disabled" in page.text
    page.send()
    assert not Run.objects.exists()


@pytest.mark.parametrize(
    ("model", "action", "field"),
    [(Run, "start_run", "engine"), (models.Test, "start_gate", "candidate")],
)
def test_a_returned_form_keeps_the_engine_that_was_chosen(show, pool, model, action, field):
    pool("pool", "update", "default", "--champion", "b")
    page = show(model, action)
    pool("disable", "c")
    assert "c is disabled" in page.send(**{field: "c"}).send().text
    assert not Run.objects.exists()


def test_saving_a_pool_changes_only_what_was_touched(show, pool):
    pool("pool", "update", "default", "--nodes", 5, "--event", "old", "--timeout", 9)
    page = show(Pool.objects.get(), "edit")
    pool("pool", "update", "default", "--depth", 3, "--anchor", "a", "--overlap")
    assert "Nothing was changed" in page.send().text
    page.send(max_actions="many", event="").send(max_actions=80)
    saved = Pool.objects.get()
    assert saved.conditions == {"no_book": True, "depth": 3, "timeout": 9, "max_actions": 80}
    assert (saved.anchors, saved.overlap) == ([["a", 1500]], True)


def test_renaming_an_engine_keeps_a_newer_cap(show, pool):
    page = show(Engine.objects.get(pk="a"), "edit")
    pool("update", "a", "--max-parallel", 3)
    page.send(name="Alpha")
    assert Engine.objects.values_list("name", "max_parallel").get(pk="a") == ("Alpha", 3)


def test_saving_a_user_gives_back_nothing_that_was_taken_meanwhile(pool, browser):
    pool("token", "kim", "--role", "operator")
    client, kim = browser("root"), User.objects.get(username="kim")
    url = f"/admin/auth/user/{kim.pk}/change/"
    page = Page(client, url, client.get(url))
    kim.groups.clear()
    User.objects.filter(pk=kim.pk).update(is_active=False)
    viewer = Group.objects.get(name="viewer")
    page.send(username="kit", groups=[*page.fields["groups"], viewer.pk])
    kim.refresh_from_db()
    assert (kim.username, kim.is_active, list(kim.groups.all())) == ("kit", False, [viewer])


@pytest.mark.parametrize(
    ("model", "action", "typed"),
    [
        (Run, "start_run", {}),
        (models.Test, "start_gate", {"candidate": "a", "against": "b", "games": 2}),
        (Batch, "schedule", {"unrated": "on"}),
        (Engine, "register", {"id": "d", "command": "./d", "apply": "regardless"}),
        (Pool, "create", {"name": "blitz"}),
        (AuthToken, "make", {}),
    ],
)
def test_a_form_that_is_sent_twice_acts_once(show, model, action, typed):
    page, before = show(model, action), model.objects.count()
    page.send(**typed)
    assert "was sent twice" in page.send(**typed).text
    assert model.objects.count() == before + 1


def test_a_form_that_is_opened_anew_or_changed_acts_again(show):
    page = show(Run, "start_run")
    page.send()
    page.send(games=7)
    show(Run, "start_run").send()
    assert Run.objects.count() == 3


def test_a_tokens_secret_is_shown_once_and_stored_nowhere(show):
    page = show(AuthToken, "make")
    secret = page.send().text.partition('id="secret">')[2].partition("<")[0]
    kept = [*Reply.objects.values(), *(s.get_decoded() for s in Session.objects.all())]
    assert secret.startswith("view_")
    assert secret not in f"{kept} {page.client.cookies} {page.send().text}"


def test_resume_says_that_a_run_stays_failed(show, pool):
    run = start(2, engine="a", size=1)
    pool("disable", "a", "--abort-open")
    assert "stays broken" in show(run, "resume").send().text


def test_waves_overlap_unless_a_form_says_no(show):
    show(Pool, "create").send(name="blitz")
    assert Pool.objects.get(name="blitz").overlap
    show(Run, "start_run").send()
    show(Run, "start_run").send(overlap="False")
    assert list(Run.objects.order_by("id").values_list("overlap", flat=True)) == [True, False]
