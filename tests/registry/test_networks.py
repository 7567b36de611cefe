"""Tests of comparing networks, and of stating, requiring and resetting benches."""

from pathlib import Path

import pytest

from matches.models import Run
from registry.models import Engine, Network
from registry.services import sources
from tests.matches.play import play_out

BUILD = ("--build", "sh -c 'cp {artifact:net} depth.h && make EXE={out}'", "--bench", "{out} bench")
DETACHED = ("--games", 2, "--depth", 9, "--detach")


@pytest.fixture
def mine(arena, tiny):
    """Add the `tiny` repository as the source "mine", with a network, and return the repository.

    The "network" is a header that sets the search depth: 1 in the default old.nnue, and 2 in
    new.nnue.
    """
    for name, depth in (("old.nnue", 1), ("new.nnue", 2)):
        Path(name).write_text(f"#define DEPTH {depth}\n")
    arena("pool", "update", "default", "--game", "chess")
    arena("source", "add", "mine", "--repo", tiny, *BUILD, "--artifact", "net=old.nnue")
    return tiny


@pytest.fixture
def compare(arena, mine):
    """Return a function that starts a comparison of mine@main with itself, and returns its JSON."""
    return lambda *flags: arena.json("compare", "mine@main", "mine@main", *flags, *DETACHED)


@pytest.mark.slow
def test_a_side_is_built_anew_with_its_network(compare, arena, mine):
    found = compare("--new-artifact", "net=new.nnue")
    assert found["candidate"].startswith(f"{mine.id('main')}+new.")
    assert found["champion"] == mine.id("main")
    Path("new.nnue").write_text("overwritten by the trainer")
    assert "info depth 2" in arena("probe", found["candidate"], "--depth", 9).out
    assert "info depth 2" not in arena("probe", found["champion"], "--depth", 9).out


def test_a_network_is_named_by_path_name_or_hash_and_lists_its_tests(compare, arena):
    first = compare("--new-artifact", "new.nnue")
    Path("new.nnue").unlink()
    sha256 = Network.objects.get(name="new.nnue").sha256
    by_name, by_hash = compare("--new-artifact", "new.nnue"), compare("--base-artifact", sha256[:8])
    assert first["candidate"] == by_name["candidate"] == by_hash["champion"]
    plain = compare("--new-artifact", "old.nnue")
    assert plain["candidate"] == plain["champion"]
    ids = [one["id"] for one in (plain, by_hash, by_name, first)]
    listed = arena.json("source", "networks", "mine")
    assert [(one["name"], one["default_for"], one["tests"]) for one in listed] == [
        ("new.nnue", None, ids[1:]),
        ("old.nnue", "net", ids),
    ]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (
            ("--new-artifact", "nte=new.nnue"),
            "has no artifact nte. Write NAME=FILE with one of net",
        ),
        (("--new-artifact", "net=nwe.nnue"), "nwe.nnue is neither a file nor a stored network"),
        (("--new-artifact", "new.nnue", "--new-artifact", "net=old.nnue"), "Two files are given"),
        (("--new-artifact", "new.nnue", "--new-bench", 0), "above 0"),
        (("--new-artifact", "~nobody-at-all/x"), "neither a file nor"),
        (("--new-bench", 8, "--base-bench", 9), "one build, which has one bench"),
        (("--new-artifact", "new.nnue", "--odds", 0), "--odds must be"),
    ],
)
def test_a_refused_test_leaves_no_engine(arena, mine, flags, message):
    assert message in arena.refused("compare", "mine@main", "mine@main", *flags, *DETACHED)
    assert (Engine.objects.count(), Run.objects.count()) == (0, 0)


@pytest.mark.slow
def test_a_stated_bench_is_checked_and_can_be_stated_again_until_games_are_played(compare, arena):
    engine = compare("--new-artifact", "new.nnue", "--new-bench", 5)["candidate"]
    refusal = arena.refused("probe", engine)
    assert "but a user's statement has 5" in refusal
    nodes = int(refusal.split(" counts ")[1].split()[0])
    again = ("--new-artifact", "new.nnue", "--new-bench", nodes)
    assert "reset-bench" in arena.refused("compare", "mine@main", *again, *DETACHED)
    arena("pause", Run.objects.get().pk)
    compare(*again)
    arena("probe", engine, "--depth", 1)
    play_out()
    assert "source reset-bench" in arena.refused("compare", engine, "--new-bench", 6, *DETACHED)
    assert Engine.objects.get(pk=engine).build.bench == nodes


def test_a_source_can_require_a_bench_of_every_commit_and_network(compare, arena, mine):
    arena("source", "update", "mine", "--require-bench")
    mine.commit("Count\n\nBench: 1234", branch="counted")
    both = ("compare", "mine@counted", "mine@counted", *DETACHED)
    arena(*both)
    assert "requires a bench" in arena.refused(*both, "--new-artifact", "new.nnue")
    arena(*both, "--new-artifact", "new.nnue", "--new-bench", 99)
    assert "requires a bench" in arena.refused("compare", "mine@counted", *DETACHED)
    arena("compare", "mine@counted", "--base-bench", 55, *DETACHED)
    screened = ("screen", "mine@patch", "--base", "mine@counted", "--sprt", 0, 5, "--detach")
    assert "states no bench" in arena.refused(*screened)


def test_a_wrong_first_bench_is_reset(compare, arena):
    engine = compare()["candidate"]
    sources.agree_on_bench(engine, 666, "overclocked")
    assert sources.agree_on_bench(engine, 42, "sound") == (666, "host overclocked")
    arena("source", "reset-bench", "mine@main")
    assert sources.agree_on_bench(engine, 42, "sound") == (42, "host sound")
    arena("source", "reset-bench", "mine@main", "--bench", 43)
    compare()
    assert sources.agree_on_bench(engine, 42, "sound") == (43, "a user's statement")


def test_a_new_default_network_makes_new_engines_and_leaves_the_old(compare, arena):
    before = compare()["candidate"]
    arena("source", "update", "mine", "--artifact", "net=new.nnue")
    assert compare()["candidate"] == f"{before}.2"
    files = [Engine.objects.get(pk=id).build.files["net"] for id in (f"{before}.2", before)]
    assert files == [one.sha256 for one in Network.objects.all()]


def test_a_pools_bench_is_the_commit_that_its_ref_had(arena, mine):
    arena("pool", "update", "default", "--bench", "mine@main", "--reference-nps", 1000)
    [pool] = arena.json("pool", "list")
    assert pool["conditions"]["bench"] == mine.id("main")


def bench_of(engine_id):
    return Engine.objects.get(pk=engine_id).build.bench


def test_a_network_that_the_bench_does_not_read_cannot_change_the_bench_of_the_base(arena, mine):
    arena("source", "update", "mine", "--build", "make EXE={out}", "--option", "Net={artifact:net}")
    flags = ("--new-artifact", "new.nnue", "--new-bench", 999, *DETACHED)
    assert "does not read" in arena.refused("compare", "mine@main", *flags)


def test_a_refused_request_leaves_the_bench_as_it_was(arena, mine):
    mine.commit("Count\n\nBench: 111", branch="counted")
    arena("source", "reset-bench", "mine@counted")
    assert "Say when it ends" in arena.refused("compare", "mine@counted", "--new-bench", 777)
    assert bench_of(mine.id("counted")) == 111


@pytest.mark.parametrize("stated", [(), ("--new-bench", 999)])
def test_a_commits_old_bench_does_not_hold_for_the_new_default_network(arena, mine, stated):
    mine.commit("Count\n\nBench: 111", branch="counted")
    both = ("compare", "mine@counted", "mine@counted", *DETACHED)
    arena(*both, "--new-artifact", "new.nnue", *stated)
    arena("source", "update", "mine", "--artifact", "net=new.nnue")
    assert bench_of(arena.json(*both)["champion"]) == (999 if stated else None)
    assert bench_of(mine.id("counted")) == 111


def test_a_network_that_the_engine_has_already_is_pointed_out(compare):
    assert "has that file already" in compare("--new-artifact", "old.nnue")["notes"][0]
