"""Tests how a controller's output becomes the result of a custom game."""

import re
import shlex

import pytest

from arena.wording import remedies
from runner.games.errors import MissingError


@pytest.fixture
def run_controller(play):
    """Return a function that plays a custom game with a shell script as its controller."""
    return lambda script, **more: play(
        game="custom", controller=shlex.join(["sh", "-c", script]), **more
    )


def test_the_last_line_is_the_verdict(run_controller):
    played = run_controller(
        """echo noise; printf '{"result": "black", "reason": "B+3", "record": "(;)"}'"""
    )
    assert (played.outcome.result, played.outcome.reason, played.text) == (
        "black",
        "B+3",
        "(;)",
    )


@pytest.mark.parametrize("before", ["seq 30000;", "sleep 3600 &"])
def test_a_verdict_without_a_newline_counts(run_controller, before):
    assert run_controller(before + """ printf '{"result": "draw"}'""").outcome.result == "draw"


def test_otherwise_the_last_result_tag_counts(run_controller):
    played = run_controller(
        """printf '[Result "0-1"]\\nreplay\\n[Event "x"]\\n[Result "1-0"]\\n\\n1. e4\\n'"""
    )
    assert played.outcome.result == "white"
    assert played.text == '[Event "x"]\n[Result "1-0"]\n\n1. e4\n'


@pytest.mark.parametrize(
    "line", ["nothing useful", '{"result": "maybe"}', '{"result": ["white"]}', '[Result "*"]']
)
def test_anything_else_is_void_with_the_output_kept(run_controller, line):
    played = run_controller(f"echo '{line}'; echo broken >&2; exit 3")
    assert (played.outcome.result, played.outcome.termination) == ("void", "controller_failure")
    assert line in played.log
    assert (played.diagnostics["exit_code"], played.diagnostics["stderr"]) == (3, ["broken"])


def test_a_controller_past_its_deadline_is_ended_with_its_children(run_controller):
    played = run_controller("sleep 3600 & sleep 3600", game_deadline=0.3, timeout=2000)
    assert "--game-deadline" in played.outcome.reason


def test_a_missing_controller_is_named(play):
    with pytest.raises(MissingError) as raised:
        play(game="custom", controller="no-referee")
    assert re.search(r"no-referee.*--controller", remedies.word(raised.value, "command"))
