"""Tests of parsing time controls, and of storing equal time controls in one spelling."""

import pytest

from registry.conditions import time_control
from registry.errors import InvalidError


@pytest.mark.parametrize(
    ("typed", "stored"),
    [
        ("1:00+0.6", "60+0.6"),
        ("60.0+0.60", "60+0.6"),
        ("60s+0.6s", "60+0.6"),
        ("40/1:30+1", "40/90+1"),
        ("0+0.1", "0+0.1"),
        (".5+.05", "0.5+0.05"),
        ("100+0", "100"),
        ("0/2:30.5", "150.5"),
    ],
)
def test_equal_controls_are_stored_alike(arena, typed, stored):
    arena("pool", "update", "default", "--tc", typed)
    assert arena.json("pool", "list")[0]["conditions"] == {"tc": stored}


@pytest.mark.parametrize("typed", ["", "0", "0+0", "inf", "1e3", "10+", "-1", "1:2:3", "10,5", "٣"])
def test_a_malformed_time_control_is_refused(typed):
    with pytest.raises(InvalidError, match="not a time control"):
        time_control.parse(typed)


def test_resume_takes_another_spelling_of_the_stored_control(trio):
    trio.schedule(1, "--tc", "60+0.6")
    assert "left to standing workers" in trio("resume", "--detach", "--tc", "1:00+.6").out
