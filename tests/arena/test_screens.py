"""Tests of screens in the API and on the site."""

from arena import models
from arena.admin import links
from matches.models import Run
from tests.arena.admin.pages import text_of
from tests.arena.api.conftest import api  # noqa: F401 (a fixture)
from tests.matches.test_screen_runs import fixed_seed, play  # noqa: F401 (a fixture)

# ruff: noqa: F811

TRIES = [["Good", "1"], ["<b>Bad", "1"]]
BODY = {"base": "a", "tries": TRIES, "sprt": [0, 200], "model": "logistic"}


def test_only_a_maintainer_starts_a_screen_and_anyone_reads_it(api):
    api("POST screens/", {"base": "a", "patches": ["mine@x"], "sprt": [0, 5]}, 403, "operator")
    api("POST screens/", BODY | {"sprt": None}, 400)
    started = api("POST screens/", BODY | {"then": [{"conditions": {"nodes": 9}}]}, 201)
    assert "Its patches need no builds." in started["notes"]
    play()
    [found] = api("GET screens/", role="viewer")["results"]
    assert [patch["verdict"] for patch in found["patches"]] == ["passed", "failed"]
    assert found["confirmation"]["stages"][0]["conditions"]["nodes"] == 9
    compared = api("POST comparisons/", {"new": "b", "base": "a", "games": 2}, 201)
    assert found["confirmation"].keys() == compared.keys()
    assert api(f"GET screens/{found['id']}/summary/").text.count("Test  | ") == 2


def test_a_screen_is_started_from_the_form_and_followed_on_its_page(act, browser):
    tries = "Good=1\r\n<b>Bad=1"
    act(models.Test, "screen", base="a", tries=tries, elo0=0, elo1=200, model="logistic")
    viewer, address = browser("viewer"), links.page_of(Run.objects.get())
    play(chunk=1, most=12)
    page = viewer.get(address)
    assert (page.text.count('role="meter"'), "data-live" in page.text) == (2, True)
    assert "<b>Bad" not in page.text
    assert "0 of 2 patches decided" in text_of(viewer.get(links.listing("test")))
    play()
    text = text_of(viewer.get(address))
    for expected in ("The merge against the base", "a+screen", "passed in a screen of 2 patches"):
        assert expected in text
    assert "a+screen" in text_of(viewer.get("/admin/"))
