"""Tests of the admin's actions: who may use each action, and what it does."""

import hashlib
from pathlib import Path

import pytest
from django.contrib import admin
from django.contrib.auth.models import User
from django.core.files.uploadedfile import SimpleUploadedFile
from knox.models import AuthToken

import arena.admin  # noqa: F401 (registers the models)
from arena import models
from matches.models import Batch, Match, Run
from matches.services.runs.kinds.tune import TuningRun
from registry.models import Book, BookOrder, Engine, Event, Pool, Preset, Recipient, Source
from runner.models import Worker
from runner.services import workers
from tests.arena.admin.pages import listing
from tests.matches.play import play_out, strength_tests, take, tunings
from tests.support import TESTER

RUN_ACTIONS = "pause resume hand_over prioritize stop abort dismiss"
# By model and role, the names of the actions that need that role.
ROLE_FOR = {
    "engine": {
        "maintainer": "register clone freeze accept_changes untrack remove tune screen reset_bench "
        "play_on merge unmerge",
        "operator": "edit enable disable abort_open start_run start_gate compare rate tournament "
        "probe strict_probe dismiss speed selfplay",
    },
    "pool": {"maintainer": "create edit import aliases", "operator": "start_run rate tournament"},
    "book": {"maintainer": "upload make use edit"},
    "bookorder": {"maintainer": "cancel"},
    "run": {
        "operator": f"start_run rate tournament speed selfplay delete_shards extend {RUN_ACTIONS}"
    },
    "test": {
        "maintainer": "tune tune_again register screen",
        "operator": f"start_gate compare again extend test {RUN_ACTIONS}",
    },
    "source": {"maintainer": "add_source register add_networks edit remove"},
    "preset": {"maintainer": "add_preset remove"},
    "recipient": {"maintainer": "add_recipient test remove"},
    "batch": {"operator": "schedule play finalize hold release abort"},
    "match": {"operator": "report correct exclude_game include_game reset abort"},
    "worker": {"operator": "drain undrain exclude_games dismiss"},
    "user": {"root": "unlock"},
    "authtoken": {"viewer": "make revoke"},
}
# The next weaker role, which must be refused.
BELOW = {
    "root": "maintainer",
    "maintainer": "operator",
    "operator": "controller",
    "viewer": "nobody",
}
ACTIONS = [
    (model, action, action in getattr(page, "row_actions", ()))
    for model, page in admin.site._registry.items()
    for action in (*getattr(page, "row_actions", ()), *getattr(page, "new_actions", ()))
]


def create_row_for(arena, model, action):
    """Create a row that `action` of `model` can be applied to."""
    test = ("--games", 2, "--detach", "-m", "1. e4")
    Path("spsa.txt").write_text("Hash,2,1,9,1,0.1")
    if model is Source:
        Source.objects.create(name="mine", pool=Pool.objects.get())
    elif model is Preset:
        Preset.objects.create(name="quick")
    elif model is BookOrder:
        BookOrder.objects.create(request={"engine": "a", "count": 1})
    elif model is Recipient:
        Recipient.objects.create(address="json://127.0.0.1:9")
    elif action.__module__.endswith("tunings"):
        arena("tune", "a", "--parameters", "spsa.txt", *test)
    else:
        arena("gate", "a", "--against", "b", *test)


@pytest.mark.parametrize(
    ("model", "action", "on_row"), ACTIONS, ids=lambda v: getattr(v, "__name__", "")
)
def test_each_action_needs_its_role_and_a_csrf_token(pool, browser, model, action, on_row):
    [role] = [
        r for r, names in ROLE_FOR[model._meta.model_name].items() if action.name in names.split()
    ]
    create_row_for(pool, model, action)
    if model is Batch:
        pool("schedule", 2)
    if action.name == "extend":
        pool("stop", Run.objects.get().pk)
    if model is models.Test and action.name in ("register", "test"):
        play_out()
    if model is models.Test and action.name == "test":
        TuningRun(tunings().get()).register("tuned", actor=TESTER)
    if action.name == "correct":
        pool("report", Match.objects.first().pk, "draw")
    workers.sign_on(workers.WorkerConfig("w", 1))
    allowed, refused, forged = (
        browser(role),
        browser(BELOW[role]),
        browser(role, enforce_csrf_checks=True),
    )
    pool("token", f"the-{role}", "--role", "viewer")
    row, events = model.objects.first(), Event.objects.count()
    fields = {"apply": "", "reason": "why"}
    menu = fields | {"action": action.name, "_selected_action": [row.pk]}
    url = f"{listing(model)}{f'{row.pk}/' * on_row}actions/{action.name}/"
    if model is AuthToken and on_row:
        assert allowed.post(url, fields).status_code == 404
    else:
        assert allowed.get(url).status_code == 200
        assert refused.post(url, fields).status_code == (302 if role == "viewer" else 403)
        assert forged.post(url, fields).status_code == 403
    refused.post(listing(model), menu)
    assert Event.objects.count() == events


@pytest.mark.parametrize(
    "model", [Engine, Pool, Book, Run, models.Test, Batch, Match, Event, Worker]
)
def test_no_stock_form_edits_adds_or_deletes_even_for_a_superuser(pool, browser, model):
    pool("gate", "a", "--against", "b", "--games", 2, "--detach", "-m", "1. e4")
    pool("schedule", 2)
    workers.sign_on(workers.WorkerConfig("w", 1))
    client, row = browser("root"), model.objects.first()
    for page in (f"{row.pk}/change/", f"{row.pk}/delete/", "add/"):
        assert client.post(listing(model) + page, {"rating": 1, "post": "yes"}).status_code == 403
    client.post(
        listing(model), {"action": "delete_selected", "_selected_action": [row.pk], "post": "yes"}
    )
    assert model.objects.filter(pk=row.pk).exists()


def test_an_upload_is_stored_and_a_clone_is_prefilled_and_keeps_it(act, browser):
    upload = SimpleUploadedFile("net.bin", b"weights")
    fields = {"command": "./e {artifact:net.bin}", "pool": "default", "apply": "regardless"}
    act(Engine, "register", id="v1", options="Hash=16\r\nThreads=2\r\n", uploads=upload, **fields)
    form = browser("maintainer").get("/admin/registry/engine/v1/actions/clone/").context["form"]
    assert (form["options"].value(), form["kept"].value()) == ("Hash=16\nThreads=2", ["net.bin"])
    act(Engine.objects.get(pk="v1"), "clone", id="v2", options="Hash=64", kept="net.bin", **fields)
    v2 = Engine.objects.get(pk="v2")
    assert (v2.parent_id, v2.options) == ("v1", [["Hash", "64"]])
    assert v2.artifacts.get().sha256 == hashlib.sha256(b"weights").hexdigest()
    assert Event.objects.values_list("actor", "interface").first() == ("the-maintainer", "admin")


def test_a_refusal_keeps_what_was_typed(act):
    page = act(Engine, "register", id="a", command="./typed --with care", pool="default")
    assert "exists already" in page
    assert "./typed --with care" in page


def test_scheduling_shows_the_pairings_first(act):
    assert "a (1500)" in act(Batch, "schedule", "preview", games=3, pool="default")
    assert not Batch.objects.exists()
    act(Batch, "schedule", games=3, pool="default", nodes=7, reuse_engines="True")
    assert Batch.objects.get().conditions.items() >= {"nodes": 7, "reuse_engines": True}.items()


def test_an_abort_shows_what_is_at_stake_and_needs_a_reason(act, pool):
    pool.win(pool.schedule(3)[0], "draw")
    batch = Batch.objects.get()
    assert "1 result will be cleared" in act([batch], "abort", button=None)
    assert "This field is required" in act(batch, "abort")
    assert Batch.objects.live()
    act([batch], "abort", reason="wrong book")
    assert not Batch.objects.live()


def test_a_mixed_selection_says_what_was_done_and_what_was_not(act, pool):
    pool.win(pool.schedule(1)[0], "draw")
    reported, _ = pool.schedule(2)
    pool.win(reported, "white")
    page = act(list(Match.objects.all()), "abort", reason="mistake")
    assert "Done for 2 of 3" in page
    assert "Not done for 1 of 3" in page
    assert set(pool.ratings().values()) == {1500}


def test_a_result_is_reported_with_its_pgn_finalized_excluded_and_downloaded(act, pool, browser):
    pool.schedule(1)
    match, pgn = Match.objects.get(), b'[Result "1-0"]\n\n1. e4 1-0\n'
    assert "contradicts" in act(match, "report", result="draw", pgn=SimpleUploadedFile("g", pgn))
    act(match, "report", result="white", pgn=SimpleUploadedFile("g", pgn), hold="on")
    assert "2 ratings changed" in act(match.batch, "finalize")
    act(match, "exclude_game", reason="overheated")
    assert pool.json("leaderboard")[0]["fitted"] is None
    assert browser("viewer").get(f"/admin/matches/match/{match.pk}/pgn/").getvalue() == pgn


def test_runs_and_gates_are_started_paused_and_resumed(act):
    assert "none serves pool default" in act(Run, "start_run", games=2, pool="default", depth=1)
    act(Run.objects.get(), "pause")
    assert take() is None
    act(Run.objects.get(), "resume")
    play_out()
    assert "needs both bounds" in act(models.Test, "start_gate", candidate="a", against="b", elo0=0)
    act(Engine.objects.get(pk="a"), "start_gate", candidate="a", against="b", elo0=0, elo1=200)
    play_out("a")
    assert strength_tests().get().verdict == "promoted"


def test_pools_and_books_are_created_and_edited(act, show):
    assert "line 1" in act(Book, "upload", pool="default", file=SimpleUploadedFile("b", b"1. Ke4"))
    act(Book, "upload", pool="default", file=SimpleUploadedFile("b.pgn", b"1. e4\n1. d4"))
    act(Pool, "create", name="blitz", tc="10+0.1", book=Book.objects.get(name="b.pgn").pk)
    show(Pool.objects.get(name="blitz"), "edit").send(tc="", book="", nodes=5, chess960="True")
    assert Pool.objects.get(name="blitz").conditions == {"nodes": 5, "chess960": True}


def test_a_user_makes_tokens_only_for_itself_and_up_to_its_role(pool, browser):
    client, url = browser("controller"), "/admin/knox/authtoken/actions/make/"
    pool("token", "other", "--role", "maintainer")
    client.post(url, {"apply": "", "role": "operator"})
    page = client.post(url, {"apply": "", "role": "viewer", "user": "other"}).content.decode()
    assert AuthToken.objects.get(user__username="the-controller").token_key in page
    everyone = {
        "action": "revoke",
        "apply": "",
        "_selected_action": [t.pk for t in AuthToken.objects.all()],
    }
    client.post("/admin/knox/authtoken/", everyone)
    assert [token.user.username for token in AuthToken.objects.all()] == ["other"]


def test_only_a_superuser_manages_users(pool, browser):
    assert browser("maintainer").get("/admin/auth/user/").status_code == 403
    new = {"username": "kim", "password1": "a long phrase", "password2": "a long phrase"}
    browser("root").post("/admin/auth/user/add/", new)
    assert User.objects.get(username="kim").check_password("a long phrase")
    assert Event.objects.first().action == "add user"


def test_a_refused_clone_does_not_fall_back_to_the_parents_weights(act):
    fields = {"command": "./e {artifact:w}", "pool": "default", "apply": "regardless"}
    act(Engine, "register", id="v1", uploads=SimpleUploadedFile("w", b"old"), **fields)
    new = {"uploads": SimpleUploadedFile("w", b"new"), "kept": "w"}
    page = act(Engine.objects.get(pk="v1"), "clone", id="a", **new, **fields)
    assert page.count(" checked") == page.count(" checked> Keep w<") == 1


def test_a_row_that_leaves_the_filter_before_confirmation_is_still_acted_on(pool, browser):
    first, second = (match["match_id"] for match in pool.schedule(3)[:2])
    pool("report", first, "draw")
    fields = {"action": "abort", "apply": "", "reason": "x", "_selected_action": [first, second]}
    browser("operator").post("/admin/matches/match/?status__exact=scheduled", fields)
    assert Match.objects.filter(status="aborted").count() == 2


def test_a_token_never_promotes_a_user_who_can_log_in(pool):
    User.objects.create(username="vera", password="hash")
    assert "Change the role" in pool.refused("token", "vera", "--role", "maintainer")
