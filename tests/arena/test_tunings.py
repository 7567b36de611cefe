"""Tests of tunings in the API and on the site."""

from threading import Thread

import pytest
from django.db import connection

from arena import models
from arena.admin import links
from matches.models import Run
from tests.arena.admin.pages import text_of
from tests.arena.api.conftest import api  # noqa: F401 (a fixture)
from tests.runner.test_tuning_runs import play
from tests.support import mock

# ruff: noqa: F811


def test_an_outside_controller_plays_a_manual_tuning_with_its_values(api):
    body = {"engine": "a", "games": 24, "parameters": "Skill Level, int, 6, 0, 20", "manual": True}
    run = api("POST tunings/", body | {"then": [{"games": 2}]}, 201)["id"]
    for _ in range(26):
        claim = api("POST matches/claim/", {"worker": "gpu", "run": run})
        white, black = (int(dict(claim[f"{s}_options"])["Skill Level"]) for s in ("white", "black"))
        result = "white" if white > black else "black"
        api(f"POST matches/{claim['id']}/report/", {"lease": claim["lease"], "result": result})
    found = api(f"GET tunings/{run}/", role="viewer")
    assert (found["status"], found["method"], found["test"]["wins"]) == ("finished", "model", 2)
    [parameter], last = found["parameters"], found["path"][-1]
    assert parameter["value"] > 6
    assert [*last["lows"], *last["highs"]] == parameter["ci95"]


@pytest.mark.django_db(transaction=True)
def test_a_tuning_whose_test_begins_between_two_queries_is_read_as_it_was(api, arena):
    arena("register", "weak", "--command", mock(), "--option", "Skill Level=6")
    arena("tune", "weak", "--parameter", "skill*", "--games", 24, "--then", "--games 2", "--detach")
    route = f"GET tunings/{Run.objects.get().pk}/"

    def play_on_another_connection():
        play()
        connection.close()

    worker = Thread(target=play_on_another_connection)

    def play_before_the_stages_are_read(execute, sql, *arguments):
        if 'FROM "matches_stage"' in sql and not worker.ident:
            worker.start()
            worker.join()
        return execute(sql, *arguments)

    with connection.execute_wrapper(play_before_the_stages_are_read):
        found = api(route, role="viewer")
    assert (found["status"], found["games"], found["test"]) == ("active", 0, None)
    assert api(route, role="viewer")["test"]["games"] == 2


def test_a_tuning_is_started_by_names_from_the_form_and_followed_on_its_page(pool, act, browser):
    pool("register", "weak", "--command", mock(), "--option", "Skill Level=6")
    typed = {"engine": "weak", "parameters": "skill*", "games": 24, "test": True, "then_games": 2}
    assert "Started tuning" in act(models.Test, "tune", **typed)
    run, viewer = Run.objects.get(), browser("viewer")
    assert "could not tell anything about Skill Level" in text_of(viewer.get(links.page_of(run)))
    play()
    page = viewer.get(links.page_of(run))
    assert "toself" in page.text, "the chart has its band"
    for expected in ("Measured: the tuned values", "That is not a measured gain", "weak (tuned)"):
        assert expected in text_of(page)
    assert "weak (tuned)" in text_of(viewer.get(links.listing("test")))
    again = browser("maintainer").get(links.action(run, "tune_again")).context["form"]
    assert [again[name].value() for name in ("parameters", "test", "then_games")] == [
        "Skill Level, int, 6, 0, 20",
        True,
        2,
    ]
