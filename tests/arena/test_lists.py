"""Tests of rating lists in each interface: leaderboards, charts, anchors and tournaments."""

import csv
import io

import pytest

from arena.admin import links
from matches.models import Run
from registry.models import Engine, Pool
from tests.arena.api.conftest import api  # noqa: F401 (a fixture)
from tests.matches.play import finish, take

# ruff: noqa: F811


@pytest.fixture
def played(pool):
    """Play a tournament of a, v1 and =v2, which get stronger in that order, and return `pool`.

    The stronger engine of each pairing wins three of its four games. The ID "=v2" looks like a
    formula to a spreadsheet.
    """
    pool("clone", "a", "=v2", "--step", 200, "--meta", "loss=0.25", "--meta", "lr = 1e-3")
    pool("clone", "=v2", "v1", "--step", 100)
    pool("pool", "update", "default", "--champion", "v1")
    pool("tournament", "a", "v1", "=v2", "--rounds", 2, "--detach")
    while match := take():
        weaker, stronger = sorted((match.white_id, match.black_id), key=["a", "v1", "=v2"].index)
        finish(match, weaker if match.slot < 6 and match.slot % 2 else stronger)
    return pool


def test_the_leaderboard_has_the_curves_data_and_its_csv_is_safe(played, api, browser):
    rows = played.json("leaderboard")
    assert [(r["id"], r["step"], r["order"], r["was_champion"]) for r in rows[:3]] == [
        ("=v2", 200, 4, False),
        ("v1", 100, 5, True),
        ("a", None, 1, False),
    ]
    assert [row["meta"] for row in rows[:2]] == [{"loss": 0.25, "lr": 0.001}, {}]
    assert [row["los"] and row["los"] > 0.5 for row in rows[:3]] == [True, True, None]
    texts = [
        played("leaderboard", "--format", "csv").out,
        api("GET leaderboard/?format=csv").text,
        browser("viewer").get(f"/admin/registry/pool/{Pool.objects.get().pk}/csv/").text,
    ]
    for text in texts:
        table = list(csv.DictReader(io.StringIO(text)))
        assert [row["id"] for row in table] == ["'=v2", "v1", "a", "b", "c"]
        assert float(table[0]["fitted"]) == rows[0]["fitted"]


def test_an_opponents_line_has_the_elo_difference_of_their_games(played):
    [against] = [r for r in played.json("crosstable", "--engine", "v1") if r["opponent"] == "a"]
    assert against["elo"] == pytest.approx(190.85, abs=0.01)  # 400 log10(3)
    assert against["ci95"][0] < 0 < against["elo"]
    assert "+191" in played("crosstable", "--engine", "v1").out


def test_the_pools_chart_follows_the_steps_or_else_the_registrations(played, browser):
    def traces():
        return browser("viewer").get(links.page_of(Pool.objects.get())).context["curve"]["data"]

    line, champions, band = traces()
    assert (line["x"], champions["x"]) == ((100, 200), [100])
    assert band["y"][0] > line["y"][0] > band["y"][-1]
    Engine.objects.update(step=None)
    assert traces()[0]["x"] == (1, 4, 5)


def test_anchors_are_set_through_each_interface(played, api, act):
    def anchored():
        return {r["id"]: round(r["fitted"]) for r in played.json("leaderboard") if r["anchor"]}

    played("pool", "update", "default", "--anchor", "a=1000", "--anchor", "=v2=1400")
    assert anchored() == {"a": 1000, "=v2": 1400}
    played("pool", "update", "default", "--anchor", "=v2")
    assert anchored() == {"=v2": 1500}
    assert api("PATCH pools/default/", {"anchors": {"v1": 5}})["anchor"] == "v1"
    assert anchored() == {"v1": 5}
    act(Pool.objects.get(), "edit", anchors="a=1\r\nv1 = 2", no_book="True", game="chess")
    assert anchored() == {"a": 1, "v1": 2}
    for typed, message in ((["a", "v1"], "needs its rating"), (["a=high"], "ID=RATING")):
        assert message in played.refused(
            "pool", "update", "default", *(f"--anchor={t}" for t in typed)
        )
    assert api("PATCH pools/default/", {"anchor": ""})["anchors"] == {}


def test_selected_engines_make_one_tournament_or_one_rating_run(act, api, browser):
    a, b, _ = Engine.objects.all()
    act([a, b], "tournament", rounds=1, pool="default", unrated="on")
    act(a, "tournament", rounds=1, pool="default", unrated="on", gauntlet="a")
    act([a, b], "rate", error=80, pool="default")
    gauntlet, robin = api("GET tournaments/")["results"]
    assert (robin["engines"], gauntlet["engines"]) == (["a", "b"], ["a", "b", "c"])
    assert api("GET rating-runs/")["results"][0]["engines"] == ["a", "b"]
    finish(take(), "a")
    assert api(f"GET tournaments/{robin['id']}/")["standings"][0]["engine"] == "a"
    page = browser("viewer").get(links.page_of(Run.objects.get(pk=robin["id"])))
    assert f"run={robin['id']}" in page.context["crosstable"][0][1][1]["url"]


def test_selected_engines_enter_a_tournament_in_the_order_of_their_ids(pool, act, api):
    for id in "zyxwvutsrq":
        pool("clone", "a", id)
    act(list(Engine.objects.reverse()), "tournament", rounds=1, pool="default", unrated="on")
    assert api("GET tournaments/")["results"][0]["engines"] == list("abcqrstuvwxyz")
