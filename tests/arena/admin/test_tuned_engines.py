"""Tests of the actions on a tuning's page that register the tuned engine and test it."""

from pathlib import Path

import pytest

from matches.models import Match
from registry.models import Engine
from tests.matches.play import play_out, tunings


@pytest.fixture
def tuning(pool):
    Path("spsa.txt").write_text("Skill Level, int, 6, 0, 20, 2, 0.2\n")
    pool("tune", "a", "--parameters", "spsa.txt", "--games", 2, "--detach")
    return tunings().get()


def buttons(browser, tuning, role="maintainer"):
    page = browser(role).get(f"/admin/arena/test/{tuning.pk}/", follow=True).content.decode()
    return [label for label in ("Register these values", "Test the tuned engine") if label in page]


def test_a_finished_tuning_is_registered_and_then_tested(tuning, browser, act):
    assert buttons(browser, tuning) == []
    play_out()
    assert buttons(browser, tuning, "operator") == []
    assert buttons(browser, tuning) == ["Register these values"]
    assert "exists already" in act(tuning, "register", id="b")
    act(tuning, "register", id="tuned")
    engine = Engine.objects.get(pk="tuned")
    assert (engine.parent_id, engine.options) == ("a", [["Skill Level", "6"]])
    assert buttons(browser, tuning, "operator") == ["Test the tuned engine"]
    form = browser("operator").get(f"/admin/arena/test/{tuning.pk}/actions/test/").context["form"]
    assert (form["new"].value(), form["base"].value()) == ("tuned", "a")
    assert "Started comparison" in act(tuning, "test", new="tuned", base="a", games=2)


def test_a_tuning_that_an_earlier_release_finished_with_crashes_is_not_registered(tuning, act):
    play_out()
    Match.objects.update(fault="white")
    assert "forfeited 2 of its 2 games" in act(tuning, "register", id="tuned")
    assert not Engine.objects.filter(pk="tuned").exists()
