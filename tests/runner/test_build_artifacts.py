"""Tests that a clone is built anew when it replaces a file that the build reads."""

import hashlib
from pathlib import Path

import pytest

from registry.models import Artifact, Build, Engine
from registry.services import builds, engines, store
from registry.services.specs import EngineSpec
from tests.support import TESTER

BUILD = "sh -c 'cp {artifact:depth.h} . && make EXE={out}'"


def header(folder, depth):
    """Write a depth.h into `folder`, and return its path.

    The test engine `tiny` compiles this file in, as other engines embed their network.
    """
    path = Path(folder, "depth.h").absolute()
    path.parent.mkdir()
    path.write_text(f"#define DEPTH {depth}\n")
    return path


@pytest.fixture
def mine(arena, tiny):
    """Add the source "mine", whose build reads the artifact depth.h, and return its repository."""
    recipe = ("--build", BUILD, "--bench", "{out} bench", "--artifact", header("old", 1))
    arena("source", "add", "mine", "--repo", tiny, *recipe)
    return tiny


def depth_of(arena, engine):
    """Probe `engine`, and return its search depth, which shows the depth.h of its build."""
    return int(arena("probe", engine, "--depth", 1).out.partition("info depth ")[2][0])


@pytest.mark.parametrize("flags", [(), ("--store",)])
@pytest.mark.slow
def test_a_clone_plays_with_the_file_that_it_lists(arena, mine, flags):
    new = header("new", 2)
    sha256 = hashlib.sha256(new.read_bytes()).hexdigest()
    for _retry in range(2):
        arena("clone", "mine@main", "next", "--artifact", new, *flags)
    new.unlink()
    arena("clone", "next", "grandchild")
    assert [depth_of(arena, id) for id in ("next", "grandchild", "mine@main")] == [2, 2, 1]
    listed = {engine["id"]: engine["artifacts"] for engine in arena.json("list")}
    for id in ("next", "grandchild"):
        assert [(file["sha256"], file["stored"]) for file in listed[id]] == [(sha256, True)]
    assert Build.objects.count() == 2


def test_an_uploaded_file_replaces_the_builds_own(arena, mine):
    arena("clone", "mine@main", "parent")
    spec = EngineSpec("next", stored=[store.put_file(header("new", 2))])
    engines.clone("parent", spec, actor=TESTER)
    assert depth_of(arena, "next") == 2


@pytest.mark.slow
def test_the_bench_of_the_commit_message_is_not_for_another_file(arena, mine):
    mine.commit("Count\n\nBench: 7", branch="counted")
    arena("clone", "mine@counted", "next", "--artifact", header("new", 2))
    assert depth_of(arena, "next") == 2
    arena("clone", "next", "back", "--artifact", "old/depth.h")
    assert "the commit message has 7" in arena.refused("probe", "back", "--depth", 1)


def test_a_file_that_only_an_option_reads_needs_no_new_build(arena, tiny):
    flags = ("--artifact", header("old", 1), "--option", "Net={artifact:depth.h}")
    arena("source", "add", "mine", "--repo", tiny, "--build", "make EXE={out}", *flags)
    arena("clone", "mine@main", "next", "--artifact", header("new", 2))
    assert Build.objects.count() == 1


def test_a_file_that_nothing_reads_is_refused(arena, mine):
    other = header("new", 2).rename("net-v2.h").absolute()
    refusal = arena.refused("clone", "mine@main", "next", "--artifact", other)
    assert "Neither the build of next nor its command or options read net-v2.h" in refusal
    assert "depth.h" in refusal
    arena("clone", "mine@main", "next", "--artifact", other, "--option", f"Net={other}")


def test_an_inherited_file_that_nothing_reads_any_more_is_noted(arena, mine):
    other = header("new", 2).rename("net-v2.h").absolute()
    arena("clone", "mine@main", "next", "--artifact", other, "--option", f"Net={other}")
    arena("clone", "next", "without", "--option", "Net=none")
    assert not any("net-v2.h" in note for note in builds.notes([Engine.objects.get(pk="next")]))
    assert "or options read net-v2.h" in builds.notes([Engine.objects.get(pk="without")])[-1]


def test_a_directory_cannot_replace_the_builds_file(arena, mine):
    Path("depth.h").mkdir()
    assert "is a directory" in arena.refused("clone", "mine@main", "next", "--artifact", "depth.h")


@pytest.mark.slow
def test_an_earlier_clone_that_lists_another_file_than_it_embeds_does_not_play(arena, mine):
    arena("clone", "mine@main", "wrong")
    new = header("new", 2)
    sha256 = hashlib.sha256(new.read_bytes()).hexdigest()
    engine = Engine.objects.get(pk="wrong")
    Artifact.objects.create(engine=engine, name=new.name, path=new, sha256=sha256)
    assert depth_of(arena, "mine@main") == 1
    assert "clone wrong NEW" in arena.refused("probe", "wrong", "--depth", 1)
    arena("clone", "wrong", "right")
    assert depth_of(arena, "right") == 2
