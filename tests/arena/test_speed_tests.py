"""Tests of speed tests in the API, the site and the client, and of the note that suggests one."""

import pytest

from arena.admin import links
from arena.client import SpeedTest as ClientSpeedTest
from matches.models import Run, SpeedTest
from registry.models import Build
from tests.arena.api.conftest import api  # noqa: F401 (a fixture)
from tests.matches.play import finish, take
from tests.repositories import RECIPE

# ruff: noqa: F811


@pytest.fixture
def measured(api):
    """Return a finished speed test in which a is 10% faster than b, with a different node count."""
    run = api("POST speed-tests/", {"new": "a", "base": "b"}, 201, "operator")
    rounds = [[11 * nps, 10 * nps] for nps in range(1000, 1020)]
    SpeedTest.objects.update(rounds=rounds, seconds=2, new_nodes=7, base_nodes=8, worker="w")
    api(f"POST runs/{run['id']}/stop/")
    return Run.objects.get()


def test_the_api_and_the_client_give_the_speedup(measured, api):
    class Connection:
        def get(self, route):
            return api(f"GET {route}")

    [listed] = api("GET speed-tests/")["results"]
    assert api("GET runs/?kind=speed")["count"] == 1
    with pytest.warns(UserWarning, match="speed is not all that has changed"):
        test = ClientSpeedTest(Connection(), "speed-tests/", listed).wait()
    assert (test.speedup, test.verdict) == (pytest.approx(0.1), "faster")
    assert test.ci95 == pytest.approx((0.09945, 0.10055), abs=1e-5)


def test_only_a_maintainer_chooses_what_the_bench_runs(api):
    body = {"new": "a", "base": "b", "bench": "export_net copy.nnue"}
    api("POST speed-tests/", body, 403, "operator")
    assert api("POST speed-tests/", body, 201)["bench"] == body["bench"]


def test_the_site_starts_a_speed_test(act):
    assert "Waiting for a worker" in act(Run, "speed", new="b", base="c", error=1)
    test = SpeedTest.objects.get()
    assert (test.new_id, test.base_id, test.error, test.max_rounds) == ("b", "c", 1, 200)


def test_the_site_shows_the_result_and_lists_it(measured, browser):
    viewer = browser("viewer")
    page = viewer.get(links.page_of(measured)).text
    assert "+10.00%" in page
    assert "speed is not all that has changed" in page
    for address in (links.listing("run"), "/admin/"):
        listed = viewer.get(address).text
        assert "Speed of a against b" in listed
        assert "20 rounds: +10.00%" in listed


@pytest.fixture
def commits(arena, tiny):
    """Return `arena` with a source in which `tidy` states the same bench as `main`.

    The branch `patch` states no bench.
    """
    tiny.git("checkout", "--quiet", "main")
    tiny.commit("Count\n\nBench: 1234")
    tiny.commit("Tidy\n\nBench: 1234", {"notes": ""}, branch="tidy")
    arena("pool", "update", "default", "--game", "chess", "--no-book")
    arena("source", "add", "mine", "--repo", tiny, *RECIPE)
    return arena


@pytest.mark.parametrize(
    ("words", "is_pointed"),
    [
        ("compare mine@tidy mine@main", True),
        ("compare mine@patch mine@main", False),
        ("compare mine@main mine@main", False),
        ("compare mine@tidy mine@main --new-option Depth=1", False),
        ("compare mine@tidy mine@main --odds 2", False),
        ("gate mine@tidy --against mine@main", False),
    ],
)
def test_a_comparison_of_equal_benches_points_to_a_speed_test(commits, words, is_pointed):
    stderr = commits(*words.split(), "--games", 2, "--detach").err
    assert stderr.count("Both benches count 1,234 nodes") == is_pointed


def test_a_speed_test_is_suggested_once_workers_have_found_the_benches_equal(commits):
    commits("compare", "mine@patch", "mine@main", "--games", 4, "--detach")
    Build.objects.update(bench=1234)
    for _ in range(2):
        finish(take(), "draw")
    assert sum("Both benches count" in note for note in Run.objects.get().notes) == 1
