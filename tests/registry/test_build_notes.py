"""Tests of a run's notes about the commits that it plays: uncommitted changes and benches."""

import pytest

from matches.models import Run
from registry.models import Build
from tests.matches.play import play_out
from tests.repositories import RECIPE

DETACHED = ("--games", 2, "--depth", 1, "--detach")


@pytest.fixture
def mine(arena, tiny):
    """Add the `tiny` repository as the source "mine", and return the repository."""
    arena("pool", "update", "default", "--game", "chess")
    arena("source", "add", "mine", "--repo", tiny, *RECIPE)
    return tiny


def notes_of(arena, *command):
    """Run `command`, assert that it printed all its run's notes, and return them as one string."""
    lines = arena(*command).err.splitlines()
    notes = Run.objects.latest("pk").notes
    assert set(notes) <= set(lines)
    return " ".join(notes)


@pytest.mark.parametrize(
    "command",
    [
        ("compare", "mine@patch", "mine@main", *DETACHED),
        ("gate", "mine@HEAD", "--against", "mine@main", *DETACHED),
        ("run", "--engine", "mine@patch", *DETACHED),
        ("rate", "mine@patch", "mine@main", *DETACHED),
        ("tournament", "mine@patch", "mine@main", "--rounds", 1, "--detach"),
        ("tune", "mine@patch", "--parameters", "tuned.txt", *DETACHED),
    ],
    ids=lambda command: command[0],
)
def test_a_run_of_the_checked_out_branch_names_its_uncommitted_changes(
    arena, mine, tmp_path, command
):
    arena("clone", "mine@main", "other")
    (tmp_path / "tuned.txt").write_text("Depth, int, 2, 1, 3, 1, 0.02\n")
    (mine.path / "depth.h").write_text("#define DEPTH 2\n")
    index = (mine.path / ".git" / "index").read_bytes()
    notes = notes_of(arena, *command)
    assert f"{mine.id('patch')} is the checked-out commit of mine" in notes
    assert "uncommitted changes to depth.h" in notes
    assert notes.count("uncommitted") == 1
    assert f"The bench of {mine.id('patch')} is not checked" in notes
    assert (mine.path / ".git" / "index").read_bytes() == index


@pytest.mark.parametrize("games", [2, 4])
def test_a_champion_with_uncommitted_changes_is_not_promoted_again(arena, mine, games):
    arena("gate", "mine@HEAD", "--against", "mine@main", *DETACHED)
    play_out(mine.id("patch"))
    (mine.path / "depth.h").write_text("#define DEPTH 2\n")
    refusal = arena.refused("gate", "mine@HEAD", "--games", games, "--depth", 1, "--detach")
    assert "cannot be gated against itself" in refusal
    assert "uncommitted changes to depth.h" in refusal


def test_a_gate_that_was_asked_for_before_names_changes_made_since(arena, mine):
    command = ("gate", "mine@HEAD", "--against", "mine@main", *DETACHED)
    assert "uncommitted" not in notes_of(arena, *command)
    (mine.path / "depth.h").write_text("#define DEPTH 2\n")
    assert "uncommitted changes to depth.h" in notes_of(arena, *command)


def test_untracked_files_and_changes_to_another_branch_are_not_mentioned(arena, mine):
    (mine.path / "tiny.o").touch()
    assert "uncommitted" not in notes_of(arena, "compare", "mine@patch", "mine@main", *DETACHED)
    (mine.path / "depth.h").write_text("#define DEPTH 2\n")
    assert "uncommitted" not in notes_of(arena, "compare", "mine@main", "mine@main", *DETACHED)


def test_a_run_says_whether_each_bench_is_checked_also_for_an_earlier_build(arena, mine):
    arena("probe", "mine@main", "--depth", 1)
    nodes = Build.objects.get().bench
    mine.commit("Tweak LMR, bench 1234567", branch="stated")
    notes = notes_of(arena, "compare", "mine@stated", "mine@main", *DETACHED)
    assert f"{mine.id('stated')} is checked: a host plays it only if it counts 1234567" in notes
    assert f"{mine.id('main')} is not checked against a commit message" in notes
    assert f"({nodes})" in notes
    arena("source", "add", "plain", "--repo", mine, "--build", "make EXE={out}")
    notes = notes_of(arena, "compare", "plain@stated", "plain@stated", *DETACHED)
    assert notes.count("is not checked, because its source has no bench command") == 1


@pytest.mark.slow
def test_a_stated_count_that_an_earlier_release_missed_is_checked_at_the_next_use(arena, mine):
    arena("probe", "mine@main", "--depth", 1)
    nodes = Build.objects.get().bench
    for branch, stated, stored in (("right", nodes, 1000), ("wrong", nodes + 1, nodes)):
        mine.commit(f"Bench: {stated} (previous bench: 1000)", branch=branch)
        arena("clone", f"mine@{branch}", branch)
        Build.objects.filter(engines=branch).update(bench=stored, bench_origin="host old")
    arena("probe", "wrong", "--depth", 1)
    assert "is checked" in arena("probe", "mine@right", "--depth", 1).err
    assert f"message has {nodes + 1}" in arena.refused("probe", "mine@wrong", "--depth", 1)
