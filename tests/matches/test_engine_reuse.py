"""Tests that a run's flag for reusing engines overrides its pool's, in every kind of run."""

from pathlib import Path

import pytest

from tests.matches.play import take


@pytest.mark.parametrize(
    "command",
    [
        "run --games 2",
        "rate",
        "tournament --rounds 1",
        "gate a --against b",
        "compare a b --games 2",
        "tune a --parameters spsa.txt --games 2",
    ],
)
@pytest.mark.parametrize(
    ("of_pool", "of_run", "reused"),
    [
        ("--no-reuse-engines", [], False),
        ("--no-reuse-engines", ["--reuse-engines"], True),
        ("--reuse-engines", ["--no-reuse-engines"], False),
    ],
)
def test_a_runs_flag_wins_over_its_pools(pool, command, of_pool, of_run, reused):
    Path("spsa.txt").write_text("Skill Level, int, 6, 0, 20, 2, 0.2\n")
    pool("pool", "update", "default", of_pool)
    pool(*command.split(), *of_run, "--detach")
    assert take().conditions["reuse_engines"] is reused
