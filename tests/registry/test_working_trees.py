"""Tests of `NAME@.`, which stands for a source's working tree with its uncommitted changes."""

import tarfile
from pathlib import Path

import pytest

from matches.models import Run
from registry.models import Engine
from registry.services import sources, store
from tests.repositories import RECIPE, Repository
from tests.support import TESTER


@pytest.fixture
def mine(arena, tiny):
    """Add the `tiny` repository as the source "mine", and return the repository.

    Its latest commit states a bench of 77, and makes git ignore *.log files.
    """
    arena("pool", "update", "default", "--game", "chess")
    arena("source", "add", "mine", "--repo", tiny, *RECIPE)
    tiny.commit("Ignore logs\n\nBench: 77", {".gitignore": "*.log\n"})
    return tiny


def snapshot():
    """Return the engine that `mine@.` resolves to now."""
    return Engine.objects.get(pk=sources.resolve(["mine@."], actor=TESTER)["mine@."])


def files(engine):
    """Return the content of each file in the stored source tree of `engine`, by path."""
    with store.open_stored(engine.build.tree) as packed, tarfile.open(fileobj=packed) as tar:
        members = (one for one in tar if one.isfile() and "/.git/" not in one.name)
        return {one.name[2:]: tar.extractfile(one).read() for one in members}


def everything(repository):
    """Return the content of every file in `repository`, including those under .git, by path."""
    return {path: path.read_bytes() for path in repository.path.rglob("*") if path.is_file()}


def test_a_clean_tree_is_its_commit(mine):
    (mine.path / "run.log").write_text("ignored")
    assert (snapshot().pk, snapshot().build.bench) == (mine.id("HEAD"), 77)


def test_a_snapshot_has_what_is_on_disk_but_nothing_compiled(mine):
    (mine.path / "depth.h").write_text("#define DEPTH 2\n")
    mine.git("add", "depth.h")
    (mine.path / "depth.h").write_text("#define DEPTH 4\n")
    (mine.path / "Makefile").unlink()
    new = {"bench 123456.h": b"new", "[a].h": b"odd", "kept.log": b"forced", "run.log": b"ignored"}
    for name, content in (new | {"tiny.o": b"stale", "tiny": b"\x7fELF stale"}).items():
        (mine.path / name).write_bytes(content)
    mine.git("add", "--force", "kept.log")
    before, engine = everything(mine), snapshot()
    found = files(engine)
    assert found.keys() == {
        ".gitignore",
        "depth.h",
        "tiny.c",
        "bench 123456.h",
        "[a].h",
        "kept.log",
    }
    assert (found["depth.h"], engine.build.bench) == (b"#define DEPTH 4\n", None)
    assert everything(mine) == before
    assert snapshot() == engine
    (mine.path / "depth.h").write_text("#define DEPTH 1\n")
    assert snapshot() != engine
    assert files(engine) == found


@pytest.mark.slow
def test_the_working_tree_is_built_and_tested_against_the_main_branch(mine, arena):
    (mine.path / "depth.h").write_text("#define DEPTH 4\n")
    assert "info depth 4" in arena("probe", "mine@.", "--depth", 9).out
    found = arena.json("compare", "mine@.", "--games", 2, "--detach")
    assert found["candidate_title"].startswith("mine@. [")
    assert found["champion"] == mine.id("main")
    assert found["subject"].startswith("Uncommitted changes to depth.h")
    arena("compare", "mine@.", "mine@HEAD", "--games", 2, "--detach")
    assert "uncommitted" not in " ".join(Run.objects.first().notes)


def test_changes_within_a_submodule_are_refused_and_not_dropped(mine, arena):
    inner = Repository(Path("inner").absolute())
    inner.commit("Begin", {"table.h": "1"})
    mine.git("submodule", "--quiet", "add", inner, "inner")
    mine.commit("Use a table")
    (mine.path / "depth.h").write_text("#define DEPTH 4\n")
    assert files(snapshot())["inner/table.h"] == b"1"
    (mine.path / "inner" / "table.h").write_text("2")
    assert "The submodule inner has uncommitted changes" in arena.refused("probe", "mine@.")


def test_a_url_has_no_working_tree(arena, tiny):
    arena("source", "add", "mine", "--repo", f"file://{tiny}", *RECIPE)
    assert "the source is a URL" in arena.refused("probe", "mine@.")


@pytest.mark.parametrize(
    ("odd", "message"), [("lib", "a repository of its own"), ("\udcff.h", "UTF-8")]
)
def test_what_a_snapshot_cannot_hold_is_refused_and_not_dropped(mine, arena, odd, message):
    (mine.path / "search.d").write_text("module search;")
    assert "search.d" in files(snapshot())
    if odd == "lib":
        Repository(mine.path / odd).commit("Begin", {"a.h": "1"})
    else:
        (mine.path / odd).write_text("1")
    assert message in arena.refused("probe", "mine@.")
