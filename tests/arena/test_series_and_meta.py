"""Tests of an engine's series and meta values, and of the chart that is drawn for each series."""

import pytest

from arena.admin import links
from registry.models import Engine, Pool
from tests.arena.api.conftest import api  # noqa: F401 (a fixture)
from tests.matches.play import finish, take

# ruff: noqa: F811


def series_of(engine_id):
    return Engine.objects.get(pk=engine_id).series


def test_a_clone_stays_in_its_parents_series_which_each_interface_corrects(pool, api, act):
    pool("clone", "a", "v1", "--series", "wide")
    pool("clone", "v1", "v2")
    pool("clone", "v1", "other", "--series", "")
    assert [one["id"] for one in api("GET engines/?series=wide")["results"]] == ["v1", "v2"]
    pool("update", "v2", "--series", "deep")
    assert api("PATCH engines/v1/", {"series": ""})["series"] is None
    act(Engine.objects.get(pk="other"), "edit", name="other", series="third", max_parallel=0)
    assert list(map(series_of, ["v1", "v2", "other"])) == ["", "deep", "third"]


def test_a_retry_keeps_a_corrected_series_and_cannot_claim_another(pool):
    pool("clone", "a", "v1")
    pool("update", "v1", "--series", "wide")
    pool("clone", "a", "v1")
    pool("clone", "a", "v1", "--series", "wide")
    assert "in the series wide" in pool.refused("clone", "a", "v1", "--series", "deep")
    assert series_of("v1") == "wide"


def test_the_curve_has_a_line_for_each_series_that_is_on_its_scale(pool, browser):
    steps = {"w1": 10, "w2": 20, "d1": 15, "d2": 5, "x1": 1, "x2": 2}
    for id, step in steps.items():
        series = {"w": "wide", "d": "<deep>", "x": "apart"}[id[0]]
        pool("clone", "a", id, "--series", series, "--step", step)
    for ids in (["w1", "w2", "d1", "d2"], ["x1", "x2"]):
        pool("tournament", *ids, "--rounds", 1, "--detach")
        while match := take():
            finish(match, max(match.white_id, match.black_id, key=steps.get))

    def legend():
        page = browser("viewer").get(links.page_of(Pool.objects.get()))
        traces = page.context["curve"]["data"]
        return {one["name"]: list(one["x"]) for one in traces if one.get("showlegend", True)}

    apart = {"apart is not drawn: no games join it to the others": [None]}
    assert legend() == {"wide": [10, 20], "&lt;deep&gt;": [5, 15]} | apart
    Engine.objects.update(step=None)
    assert legend() == {"wide": [1, 2], "&lt;deep&gt;": [1, 2]} | apart


def test_a_typed_meta_value_is_json_or_else_text(pool, api):
    typed = {"loss": "0.40", "n": "12", "ok": "true", "size": "[3, 3]", "v": '"1.10"'}
    texts = {"note": "warm start", "bad": "NaN", "huge": "1e999", "id": "007", "commit": "1234e56"}
    pool("clone", "a", "v1", *(f"--meta={key}={text}" for key, text in (typed | texts).items()))
    values = {"loss": 0.4, "n": 12, "ok": True, "size": [3, 3], "v": "1.10"}
    assert api("GET engines/v1/")["meta"] == values | texts


def test_a_large_float_in_meta_stays_a_float(pool):
    pool("clone", "a", "v1", '--meta=flops=[3e16, -1.5e23, 30000000000000000, "a \\" 3e+16"]')
    stored = Engine.objects.get(pk="v1").meta["flops"]
    assert stored == [3e16, -1.5e23, 3 * 10**16, 'a " 3e+16']
    assert list(map(type, stored)) == [float, float, int, str]


def test_meta_that_no_database_can_hold_is_refused(pool):
    assert "control characters" in pool.refused("clone", "a", "v1", "--meta", r'x={"a":["\u0000"]}')
    assert "limit of 1000" in pool.refused("clone", "a", "v1", "--meta", "x=" + "[" * 5000)


@pytest.mark.parametrize(
    ("stored", "again", "other"),
    [
        ("0.40", "0.40", "0.5"),
        ("0.41", "0.4099999964237213", "0.42"),
        ("True", "true", "false"),
        ("(3, 3)", "[3, 3]", "wide"),
        ("tensor(0.4100)", "0.41", "low"),
        ('"1.10"', '"1.10"', "1.1"),
    ],
)
def test_a_retry_matches_meta_that_an_earlier_release_stored_as_text(pool, stored, again, other):
    pool("clone", "a", "v1")
    Engine.objects.filter(pk="v1").update(meta={"x": stored})
    pool("clone", "a", "v1", "--meta", f"x={again}")
    assert "another meta" in pool.refused("clone", "a", "v1", "--meta", f"x={other}")
