"""Tests that logs and caches are pruned to their size limits."""

import os
import time

import pytest

from runner.worker import pruning
from tests.repositories import RECIPE

MB = 1024**2


def make_folder(path, days_old):
    """Create a 1 MB folder, date it and its parent `days_old` days back, and return it."""
    path.mkdir(parents=True)
    (path / "built.json").write_bytes(os.urandom(MB))
    for one in (path, path.parent):
        os.utime(one, (0, time.time() - days_old * 86_400))
    return path


def still_exist(paths):
    return [path.exists() for path in paths]


@pytest.fixture(autouse=True)
def always_due(monkeypatch):
    monkeypatch.setattr(pruning, "EVERY_SECONDS", -1)


def test_the_oldest_logs_go_first_and_nobody_elses_files(tmp_path):
    runs = ["20260101-000000-run-1"] * 2 + ["20260102-000000-run-2"] * 3
    logs = [
        make_folder(tmp_path / "logs" / run / f"match-00000{n}", 9 - n)
        for n, run in enumerate(runs)
    ]
    own = make_folder(tmp_path / "logs/mine", 99)
    pruning.prune_if_due(tmp_path, 6 * MB, 0)
    assert all(still_exist(logs))
    pruning.prune_if_due(tmp_path, int(2.5 * MB), 0)
    assert still_exist([*logs, logs[0].parent, own]) == [
        False,
        False,
        False,
        True,
        True,
        False,
        True,
    ]
    newest = make_folder(logs[-1].with_name("match-000009"), 0)
    pruning.prune_if_due(tmp_path, int(2.5 * MB), 0)
    assert still_exist([*logs[3:], newest]) == [False, True, True]


def test_cached_files_and_builds_go_by_their_last_use_and_never_in_a_game(tmp_path):
    names = ["cache", "builds", "cache", "builds", "cache"]
    entries = [make_folder(tmp_path / name / (str(n) * 64), 4 - n) for n, name in enumerate(names)]
    with pruning.using(tmp_path, [f"{entries[0]}/built.json", "/usr/games/stockfish"]):
        pruning.prune_if_due(tmp_path, 0, int(3.5 * MB))
    assert still_exist(entries) == [True, False, False, True, True]
    pruning.prune_if_due(tmp_path, 0, 0)
    assert still_exist(entries) == [True, False, False, False, True]


def test_copies_of_repositories_go_by_their_last_use_and_are_fetched_again(arena, tiny, home):
    arena("source", "add", "mine", "--repo", f"file://{tiny}", *RECIPE)
    arena("clone", "mine@main", "first")
    [copy] = (home / "repositories").glob("*/")
    os.utime(copy, (0, 0))
    arena("clone", "mine@main", "second")
    pruning.prune_if_due(home, 0, 0)
    assert copy.exists()
    os.utime(copy, (0, 0))
    pruning.prune_if_due(home, 0, 0)
    assert not copy.exists()
    arena("clone", "mine@patch", "third")


@pytest.mark.slow
def test_a_command_that_plays_prunes_to_the_sizes_in_its_environment(shell, register, home):
    register(a=[], b=[])
    old = make_folder(home / "logs/20260101-000000-run-99/match-000001", 1)
    assert "whole megabytes" in shell("list", ARENA_LOGS_MB="1G", code=1).err
    shell("run", "--games", 1, ARENA_LOGS_MB=1)
    assert not old.exists()
