"""Tests of sources, comparisons, tunings and notifications on the site."""

import pytest

from arena import models
from arena.admin import links
from matches.models import Run
from registry.models import Engine, Recipient, Source
from tests.matches.play import finish, play_out, strength_tests, take, tunings


@pytest.mark.slow
def test_a_patch_goes_from_its_repository_through_two_stages(act, tiny, browser):
    act(Source, "add_source", name="mine", repo=tiny, build="make EXE={out}", pool="default")
    sides = {"new": "mine@patch", "base": "mine@main", "elo0": 0, "elo1": 200}
    address = "/admin/arena/test/actions/compare/"
    refused = browser("operator").post(address, sides | {"apply": ""})
    assert "needs the maintainer role" in refused.text
    assert not {"options", "then_options"} & refused.context["form"].fields.keys()
    act(models.Test, "compare", **sides, tc="8+0.08", then_tc="40+0.4", options="Depth=2")
    play_out(tiny.id("patch"))
    test = strength_tests().get()
    page = browser("viewer").get(links.page_of(test)).text
    assert "stage 2 of 2, passed" in page
    assert "tc 40+0.4, Depth=2" in page
    assert "Search deeper" in browser("viewer").get(links.page_of(Source.objects.get())).text


def test_the_abort_confirmation_offers_to_stop_which_keeps_the_games(act, pool, browser):
    pool("compare", "a", "b", "--sprt", 0, 5, "--detach")
    for _ in range(2):
        finish(take(), "a")
    test = strength_tests().get()
    assert f'href="{links.action(test, "stop")}"' in act(test, "abort", button="")
    assert "2 results will be kept" in act(test, "stop", button="")
    assert Run.objects.get().is_active
    assert "Inconclusive" in act(test, "stop")
    act(test, "extend", games=10)
    act(test, "prioritize", priority=4)
    assert Run.objects.values_list("status", "played", "priority").get() == ("active", 2, 4)


def test_a_tuning_is_started_and_shown(act, browser):
    typed = {"engine": "a", "games": 2, "register": "tuned"}
    assert "line 1" in act(models.Test, "tune", **typed, parameters="<b>Hash</b>, 2")
    act(models.Test, "tune", **typed, parameters="<b>Hash</b>,2,1,9,1,0.1")
    play_out("white")
    page = browser("viewer").get(links.page_of(tunings().get())).text
    assert "&lt;b&gt;Hash" in page
    assert "<b>Hash" not in page
    assert Engine.objects.get(pk="tuned").parent_id == "a"


def test_an_address_does_not_come_back_with_a_refused_form(act, listener):
    assert "s3cr3t" not in act(Recipient, "add_recipient", address="nothing://s3cr3t")
    act(Recipient, "add_recipient", address=listener.url)
    assert "was notified" in act(Recipient.objects.get(), "test")


def test_a_lists_address_cannot_spell_out_a_secret(pool, browser):
    pool("notify", "add", "json://127.0.0.1:9/s3cr3t")
    viewer = browser("viewer")
    for query in (
        "registry/recipient/?address__contains=s3",
        "registry/source/?repo__contains=s3",
        "matches/match/?lease__startswith=a",
    ):
        assert viewer.get(f"/admin/{query}").status_code == 400
