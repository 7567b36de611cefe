"""Tests presets, and the default preset and base of a source."""

import pytest

from matches.models import Run
from tests.repositories import RECIPE


@pytest.fixture
def stages(pool):
    """Return a function that starts a test and returns each stage's (limit, bounds, options)."""

    def start(*words):
        pool(*words, "--detach")
        return [
            (
                stage.conditions.get("tc") or stage.conditions.get("nodes"),
                (sprt := stage.settings.get("sprt")) and (sprt["elo0"], sprt["elo1"]),
                dict(stage.settings["new"]["options"]),
            )
            for stage in Run.objects.first().stages
        ]

    return start


STC, LTC = ("8+0.08", (0, 5), {"Hash": "16"}), ("40+0.4", (0, 5), {"Hash": "64"})


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (("--preset", "stc", "--then", "ltc"), [STC, LTC]),
        (
            ("--preset", "simplify", "--then", "ltc"),
            [("8+0.08", (-5, 0), {"Hash": "16"}), ("40+0.4", (-5, 0), {"Hash": "64"})],
        ),
        (("--preset", "stc", "--games", 10), [("8+0.08", None, {"Hash": "16"})]),
        (
            ("--preset", "stc", "--nodes", 9, "--option", "hash=1", "--then", "ltc --sprt 1 2"),
            [(9, (0, 5), {"hash": "1"}), ("40+0.4", (1, 2), {"Hash": "64"})],
        ),
    ],
)
def test_what_is_typed_wins_and_a_longer_clock_keeps_the_bounds(stages, flags, expected):
    assert stages("compare", "a", *flags, "b") == expected
    assert Run.objects.get().stages[-1].conditions["resign_score"] == 400


def test_a_gate_takes_a_presets_bounds_on_their_own_scale_and_says_what_it_leaves_out(stages):
    assert stages("gate", "a", "--against", "b", "--preset", "stc") == [("8+0.08", (0, 5), {})]
    run = Run.objects.get()
    assert run.test.sprt.model == "normalized"
    assert "leaves out what preset stc says of: options" in run.notes[0]


def test_a_stored_preset_replaces_a_built_in_one_until_it_is_removed(pool, stages):
    pool("preset", "add", "stc", "--tc 10+0.1 --sprt -1 3 --option 'Move Overhead=5'")
    assert stages("compare", "a", "b", "--preset", "stc") == [
        ("10+0.1", (-1, 3), {"Move Overhead": "5"})
    ]
    pool("preset", "remove", "stc")
    assert stages("compare", "a", "b", "--preset", "stc") == [STC]
    assert "built in" in pool.refused("preset", "remove", "stc")
    assert "presets: stc, ltc, simplify" in pool.refused("compare", "a", "b", "--preset", "stk")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--tc soon", "soon"),
        ("--sprt 5 0", "elo"),
        ("--jobs 4", "unrecognized arguments: --jobs"),
        ("--resign-moves 3", "no effect without --resign-score"),
        ("--rules-python /tmp/evil", "is set on a pool"),
        ("--openings book.epd", "book add"),
    ],
)
def test_flags_that_no_test_could_take_are_refused_at_once(pool, flags, message):
    assert message in pool.refused("preset", "add", "mine", flags)
    assert len(pool.json("preset", "list")) == 3


def test_the_daily_command_needs_only_the_branch(pool, stages, tiny):
    pool("source", "add", "mine", "--repo", tiny, *RECIPE, "--preset", "simplify")
    assert stages("compare", "mine@patch") == [("8+0.08", (-5, 0), {"Hash": "16"})]
    assert Run.objects.get().gate.base_id == tiny.id("main")
    assert stages("compare", "mine@patch", "--games", 4)[0][1] is None
    assert stages("compare", "mine@patch", "--preset", "none", "--games", 4) == [(None, None, {})]
    pool("source", "update", "mine", "--main-branch", "patch")
    pool("compare", "mine@main", "--detach")
    assert Run.objects.first().gate.base_id == tiny.id("patch")
    assert "Name the base too" in pool.refused("compare", "a", "--games", 2)


def test_a_sources_usual_preset_is_not_removed(pool, tiny):
    pool("preset", "add", "quick", "--nodes", 5)
    pool("source", "add", "mine", "--repo", tiny, *RECIPE, "--preset", "quick")
    assert "usual preset of source mine" in pool.refused("preset", "remove", "quick")
    assert pool.json("preset", "list")[-1]["flags"] == "--nodes 5"
