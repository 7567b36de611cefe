"""Tests that nothing private reaches a public page.

The tests put the marker `MARK` into private data, and then search all public pages for it.
"""

# ruff: noqa: F811
import re

import pytest
from django.apps import apps
from django.db import models

from arena.public import games
from matches.models import Match, Run, Stage
from registry.models import Build, Engine, Pool
from tests.arena.api.conftest import api  # noqa: F401 (a fixture)
from tests.arena.public.conftest import HOME, pgn
from tests.matches.play import finish, play_out, start, take
from tests.support import mock

MARK = "zq7secret"
PUBLIC_TEXT = {
    "Pool": "name game anchors conditions",
    "Engine": "name given_family series limit",
    "Build": "subject commit",
    "Match": "rating_list setup",
    "ResultTally": "rating_list",
    "DayTally": "white black rating_list",
    "Stage": "method conditions engines settings state trace",
}
"""By model, the text and JSON fields that public pages show in part or use for lookups."""
PLANTED_BY_PLAY = {"GameRecord": "sheet given_pgn boards"}
"""By model, the fields that keep their content, because the test puts the marker into its games."""


def marker_for(field, number):
    """Return a value for `field` that contains the marker. `number` keeps text values unique."""
    if isinstance(field, models.JSONField):
        return [MARK] if field.get_default() == [] else {MARK: MARK}
    return f"{MARK}{number}"[: field.max_length]


def plant_in_every_text_field():
    """Overwrite the private text and JSON fields of all the product's rows with the marker."""
    for model in apps.get_models():
        if model._meta.app_label not in ("arena", "registry", "matches", "runner"):
            continue
        spared = (PUBLIC_TEXT | PLANTED_BY_PLAY).get(model._meta.concrete_model.__name__, "")
        fields = [
            field
            for field in model._meta.concrete_fields
            if isinstance(field, models.TextField | models.CharField | models.JSONField)
            and not (field.choices or field.primary_key or field.name in spared.split())
        ]
        rows = model._base_manager
        for number, key in enumerate(rows.values_list("pk", flat=True) if fields else ()):
            rows.filter(pk=key).update(**{one.name: marker_for(one, number) for one in fields})


def assert_unmarked(visitor, arena, folder):
    """Assert that the marker is on no public page and in no published file.

    The files are published to `folder`. Return the pages' responses by URL.
    """
    pages = visitor.crawl()
    arena("publish", folder, "--pool", "default")
    files = {path: path.read_text() for path in folder.rglob("*") if path.is_file()}
    missing = ("games/999.html", "tests/999.html", "engines/nobody.html", "lists/x/index.html", "x")
    pages |= {path: visitor.get(path, 404) for path in missing}
    texts = {path: f"{page.headers}{page.text}" for path, page in pages.items()} | files
    for path, text in texts.items():
        assert re.findall(f"(?i).{{0,60}}{MARK}", f"{path} {text}") == []
    return pages


def test_a_marker_in_every_private_field_is_on_no_page(visitor, arena, api, load, tmp_path):
    (folder := tmp_path / MARK).mkdir()
    (net := folder / f"{MARK}.nnue").write_text("weights")
    (book := folder / f"{MARK}.epd").write_text("4k3/8/8/8/8/8/4P3/4K3 w - -\n")
    flags = ("--option", f"{MARK}={MARK}", "--artifact", net, "--meta", f"{MARK}={MARK}")
    arena("register", "d", "--command", f"./{MARK}-engine --key {MARK}", *flags, "--step", 1)
    arena("pool", "update", "default", "--event", MARK, "--champion", "a")
    stderr = f"Traceback: /home/{MARK}"
    tags = dict.fromkeys(("Event", "Site", "Date", "Round", "ECO", "Termination", MARK), MARK)
    moves = (
        f"{{{MARK}}} 1. e4 {{+0.10/3 {MARK}}} e5 ; {MARK}\n(1... c5 {{{MARK}}}) 2. Nf3 {{{stderr}}}"
    )
    load(pgn("X", "Y", moves=moves, TimeControl=MARK, **tags), pgn("X", "Y", "0-1", Annotator=MARK))
    start(2)
    first, second = take(), take()
    record = pgn(first.white_id, first.black_id, moves=moves, **tags)
    finish(
        first,
        "white",
        record=record,
        termination=MARK,
        reason=stderr,
        log=stderr,
        summary=stderr,
    )
    finish(second, "white", fault="black", termination="crash", diagnostics={"stderr": [stderr]})
    arena("exclude", first.pk, "--reason", MARK)
    options = {"new_options": [["EvalFile", str(net)], ["Hash", "64"]], "options": [["P", MARK]]}
    stored = arena("book", "add", book) and arena.json("book", "list")[-1]["id"]
    sides = {"new": "d", "base": "a", "games": 2, "note": MARK, "conditions": {"book": stored}}
    compared = api("POST comparisons/", sides | options, 201)["id"]
    tries = [["EvalFile", f"/{MARK}"], ["Hash", "2"]]
    screen = {"base": "a", "tries": tries, "sprt": [0, 200], "model": "logistic"}
    screened = api("POST screens/", screen, 201)["id"]
    tuning = {"engine": "b", "games": 24, "parameters": f"{MARK}, int, 6, 0, 20", "manual": True}
    tuned = api("POST tunings/", tuning, 201)["id"]
    for _ in range(8):
        finish(take(), "white")
    for id in "ad":
        build = Build.objects.create(commit=id * 40, subject="Prune more")
        Engine.objects.filter(pk=id).update(build=build)
    private = dict.fromkeys(("module_dir", "rules_python", "event"), MARK)
    for row in (*Pool.objects.all(), *Stage.objects.all()):
        row.conditions |= private
        row.save(update_fields=["conditions"])
    plant_in_every_text_field()
    Build.objects.update(web_url=f"https://git.{MARK}.example/team/engine")

    pages = assert_unmarked(visitor, arena, tmp_path / "site")
    assert "EvalFile=…, Hash=64" in pages[f"{HOME}tests/{compared}.html"].text
    assert "Prune more" in pages[f"{HOME}tests/{compared}.html"].text
    assert "Hash=2" in pages[f"{HOME}tests/{screened}.html"].text
    assert "Tuning of b" in pages[f"{HOME}tests/{tuned}.html"].text
    assert "1. e4 e5 2. Nf3 1-0" in pages[f"{HOME}games/{first.pk}.pgn"].text
    assert {HOME + games.path_of(one.pk) for one in Match.objects.decided()} <= pages.keys()


@pytest.mark.parametrize(
    "subject",
    [
        f"Merge branch 'main' of git.{MARK}.example:team/engine",
        f'Revert "Merge pull request #7 from {MARK}/idea"',
        f"Uncommitted changes to {MARK}.c, on 0123456789",
    ],
)
def test_a_subject_that_git_or_the_arena_wrote_is_on_no_page(
    visitor, arena, api, tmp_path, subject
):
    screen = {"base": "a", "tries": [["Hash", "2"], ["Hash", "4"]], "sprt": [0, 200]}
    screened = api("POST screens/", screen | {"model": "logistic"}, 201)["id"]
    stage = Run.objects.get(pk=screened).stages[0]
    for patch, text in zip(stage.settings["patches"], (subject, "Prune more"), strict=True):
        patch["subject"] = text
    stage.save()
    arena("compare", "b", "a", "--games", 2, "--detach")
    Engine.objects.filter(pk="b").update(build=Build.objects.create(commit="b", subject=subject))
    pages = assert_unmarked(visitor, arena, tmp_path / "site")
    assert "Prune more" in pages[f"{HOME}tests/{screened}.html"].text


@pytest.mark.slow
def test_a_path_that_has_passed_a_screen_is_on_no_page_of_its_confirmation(
    visitor, arena, tmp_path
):
    tries = ("--try", f"EvalFile=/home/{MARK}", "--try", "Hash=2")
    arena("screen", "--base", "a", *tries, "--sprt", 0, 200, "--model", "logistic", "--detach")
    while match := take():
        white, black = (len(match.options(side)) for side in ("white", "black"))
        finish(match, "white" if white > black else "black" if black > white else "draw")
    run = Run.objects.get()
    assert (len(run.stages), run.verdict) == (2, "passed")
    assert MARK in str(run.gate.new.options)
    pages = assert_unmarked(visitor, arena, tmp_path / "site")
    assert "Stage 2 of 2" in pages[f"{HOME}tests/{run.pk}.html"].text


@pytest.mark.slow
def test_what_a_real_engine_says_as_it_fails_is_on_no_page(shell, visitor, arena, tmp_path):
    arena("register", "good", "--command", mock())
    arena("register", "bad", "--command", mock("--script", f"e2e4 e7e5 {MARK} {MARK}"))
    shell("compare", "bad", "good", "--games", 2, "--event", MARK, "--jobs", 1, code=None)
    assert all(MARK in match.record.pgn.partition("\n\n")[2] for match in Match.objects.all())
    pages = assert_unmarked(visitor, arena, tmp_path / "site")
    assert "1. e4 {0.00/" in pages[f"{HOME}games/{Match.objects.first().pk}.pgn"].text


def test_a_controllers_record_is_shown_only_as_far_as_it_is_chess(visitor, arena, tmp_path):
    Pool.objects.update(game="custom", controller=f"./{MARK} {{white}} {{black}}")
    start(2)
    finish(text := take(), "white", record=f"e4 by {MARK}, then e4 and {MARK}")
    finish(chess := take(), "draw", record=pgn("?", "?", "1/2-1/2", "1. d4 d5", Site=MARK))
    pages = assert_unmarked(visitor, arena, tmp_path / "site")
    assert pages[f"{HOME}games/{text.pk}.pgn"].text.endswith("\n\n1-0\n")
    assert "1. d4 d5" in pages[f"{HOME}games/{chess.pk}.pgn"].text


def test_a_private_pool_answers_as_one_that_does_not_exist_even_when_cached(visitor, arena):
    arena("gate", "a", "--against", "b", "--games", 2, "--detach")
    play_out("a")
    paths = [address.removeprefix(HOME) for address in visitor.crawl()]
    etag = visitor.get("index.html")["ETag"]
    visitor.get("index.html", 304, headers={"If-None-Match": etag})
    assert visitor.get("index.html")["Cache-Control"] == "no-cache"
    assert "default" in visitor.get("/public/").text
    arena("pool", "update", "default", "--no-public")
    for path in ("", *paths):
        private = visitor.get(HOME + path, 404, headers={"If-None-Match": etag})
        absent = visitor.get(f"/public/nothing/{path}", 404)
        assert (private.content, private.headers) == (absent.content, absent.headers)
    visitor.get("/public/", 404)


def test_a_private_pools_numbers_are_not_found_under_a_public_pools_address(visitor, arena):
    arena("gate", "a", "--against", "b", "--games", 2, "--detach")
    play_out("a")
    run, game = Run.objects.get(kind="gate").pk, Match.objects.first().pk
    paths = [f"games/{game}.html", f"games/{game}.pgn", f"tests/{run}.html", "engines/a.html"]
    paths += [f"games/test/{run}/latest.html", "games/engine/a/latest.html"]
    for path in paths:
        visitor.get(path)
    arena("pool", "update", "default", "--no-public")
    arena("pool", "create", "open", "--public")
    for path in paths:
        visitor.get(f"/public/open/{path}", 404)
    for path in ("tests/latest.html", "games/all/latest.html"):
        assert "<table" not in visitor.get(f"/public/open/{path}").text


def test_only_the_kinds_of_run_that_are_named_are_public(visitor):
    run = start(2)
    play_out()
    game = games.path_of(Match.objects.first().pk)
    assert HOME + game in visitor.crawl()
    Run.objects.update(kind=Run.Kind.SELFPLAY)
    assert HOME + game not in visitor.crawl()
    visitor.get(game, 404)
    visitor.get(f"tests/{run.pk}.html", 404)


def test_only_a_maintainer_makes_a_pool_public(api, act, client):
    assert client.get(HOME).status_code == 404
    api("PATCH pools/default/", {"public": True}, 403, "operator")
    assert api("PATCH pools/default/", {"public": True})["public"] is True
    assert api("PATCH pools/default/", {"overlap": False})["public"] is True
    assert client.get(HOME).status_code == 200
    assert client.post(HOME).status_code == 405
    act(Pool, "create", name="shown", public="on")
    act(Pool, "create", name="kept")
    assert [client.get(f"/public/{n}/").status_code for n in ("shown", "kept")] == [200, 404]
