"""Tests of git sources: resolving refs to engines, refusing bad sources, and reading benches."""

import pytest

from registry.models import Engine, Event, Source
from registry.programs import bench
from tests.repositories import RECIPE, Repository


@pytest.fixture(params=["path", "url"])
def mine(request, arena, tiny):
    """Add `tiny` as the source "mine", and return it. Tests run once by path and once by URL."""
    arena(
        "source",
        "add",
        "mine",
        "--repo",
        tiny if request.param == "path" else f"file://{tiny}",
        *RECIPE,
    )
    return tiny


def engine_of(arena, name):
    """Return the ID of the engine that `name`, such as mine@main, resolves to in a comparison."""
    return arena.json("compare", name, name, "--games", 2, "--detach")["candidate"]


def test_a_branch_a_tag_and_a_commit_are_one_engine(arena, mine):
    mine.git("tag", "--annotate", "--message", "one", "v1", "patch")
    commit = mine.git("rev-parse", "patch")
    names = ["patch", "v1", commit, commit[:7], "HEAD"]
    assert {engine_of(arena, f"mine@{ref}") for ref in names} == {f"mine@{commit[:10]}"}
    [engine] = arena.json("list")
    assert engine["build"] == {
        "source": "mine",
        "commit": commit,
        "subject": "Search deeper",
        "author": "Tiny Developer",
        "bench": None,
        "files": {},
    }
    assert "“Search deeper” by Tiny Developer" in arena("list").out


def test_a_force_push_makes_a_new_engine_and_reads_mean_the_last_one_used(arena, mine):
    old = engine_of(arena, "mine@patch")
    mine.commit("Try again", {"depth.h": "#define DEPTH 2\n"}, branch="patch")
    assert arena.json("history", "--engine", "mine@patch")[0]["white_id"] == old
    assert engine_of(arena, "mine@patch") == mine.id("patch") != old
    assert engine_of(arena, old) == old
    assert "not been used" in arena.refused("disable", "mine@main")
    assert Engine.objects.count() == 2


@pytest.mark.parametrize("suffix", ["", "~0", "^{commit}"])
def test_a_name_that_is_a_tag_and_a_branch_is_refused_with_both_spellings(arena, mine, suffix):
    mine.git("tag", "patch", "main")
    refusal = arena.refused("clone", f"mine@patch{suffix}", "copy")
    for kind in ("heads", "tags"):
        assert f"mine@{kind}/patch{suffix} " in refusal
        assert engine_of(arena, f"mine@{kind}/patch{suffix}") == mine.id(f"refs/{kind}/patch")


def test_a_tag_and_a_branch_at_one_commit_are_not_ambiguous(arena, mine):
    mine.git("tag", "--annotate", "--message", "one", "patch", "patch")
    assert engine_of(arena, "mine@patch") == mine.id("heads/patch")


def test_a_branch_does_not_hide_the_commit_whose_id_begins_with_its_name(arena, mine):
    commit = mine.git("rev-parse", "patch")
    mine.git("branch", commit[:7], "main")
    refusal = arena.refused("clone", f"mine@{commit[:7]}", "copy")
    assert f"mine@{commit} " in refusal


def test_a_tag_does_not_hide_a_branch_that_a_fresh_clone_has_only_as_its_origins(arena, tiny):
    tiny.git("tag", "patch", "main")
    tiny.git("clone", "--quiet", "--branch=main", ".", "../fresh")
    arena("source", "add", "mine", "--repo", "fresh", *RECIPE)
    assert "mine@origin/patch " in arena.refused("clone", "mine@patch", "copy")
    assert engine_of(arena, "mine@origin/patch") == tiny.id("heads/patch")


def test_ancestors_of_head_are_found(arena, mine):
    for ref in ("HEAD~1", "HEAD^", "@~", "patch~1"):
        assert engine_of(arena, f"mine@{ref}") == mine.id("main")
    assert "has no branch" in arena.refused("clone", "mine@HEAD~9", "copy")


@pytest.mark.parametrize("scheme", ["", "file://"])
def test_a_repository_may_name_its_objects_by_sha_256(arena, tmp_path, scheme):
    modern = Repository(tmp_path / "modern", "--object-format=sha256")
    commit = modern.commit("Begin", {"play": ""})
    arena("source", "add", "mine", "--repo", f"{scheme}{modern}", "--command", "./play")
    assert engine_of(arena, "mine@main") == f"mine@{commit[:10]}"
    assert len(Engine.objects.get().build.commit) == 64


@pytest.mark.parametrize(
    ("ref", "message"),
    [
        ("nope", "has no branch, tag or commit nope"),
        ("main:tiny.c", "has no branch, tag or commit"),
        ("--upload-pack=touch x", "must not be empty or start with `-`"),
        ("", "must not be empty"),
    ],
)
def test_a_bad_ref_registers_neither_side(arena, mine, ref, message):
    assert message in arena.refused("compare", "mine@main", f"mine@{ref}", "--games", 2)
    assert not Engine.objects.exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--repo", "missing"), "there is no such directory"),
        (("--repo", "tiny/.git/hooks"), "not a git repository"),
        (("--repo", "file:///no/such/repository"), "does not appear to be a git repository"),
        (("--repo", "--upload-pack=touch"), "start with `-`"),
        (("--repo", "ext::touch x"), "not allowed"),
        (("--dir", "../up"), "within the tree"),
        (("--build", "make"), "must make the file {out}"),
        (("--build", "cd src && make EXE={out}"), "not given to a shell"),
        (("--build", "make EXE={out} NET={artifact:net}"), "not among the source's files"),
        (("--pool", "none"), "no pool none"),
        (("--artifact", "tiny/.git/hooks", "--option", "N={artifact:hooks}"), "is a directory"),
    ],
)
def test_a_bad_source_is_refused(arena, tiny, flags, message):
    assert message in arena.refused("source", "add", "mine", "--repo", tiny, *RECIPE, *flags)
    assert not Source.objects.exists()


def test_credentials_in_a_repositorys_url_are_never_shown(arena, tiny, listener):
    url = f"http://me:hunter2@127.0.0.1:{listener.server_port}/engine.git"
    refusal = arena.refused("source", "add", "mine", "--repo", url, *RECIPE)
    arena("source", "add", "mine", "--repo", tiny, *RECIPE)
    Source.objects.update(repo=url)
    shown = [refusal, arena("source", "list").out, str(arena.json("source", "list"))]
    arena("source", "remove", "mine")
    assert "****@127.0.0.1" in refusal
    assert "hunter2" not in str([*shown, *Event.objects.values_list("detail")])


def test_another_recipe_makes_another_engine_of_the_same_commit(arena, mine):
    first = engine_of(arena, "mine@main")
    again = ("source", "add", "mine", "--repo", Source.objects.get().repo)
    arena(*again, *RECIPE)
    assert "exists already" in arena.refused(*again, "--build", "make CC=gcc EXE={out}")
    arena("source", "remove", "mine")
    arena(*again, "--build", "make CC=gcc EXE={out}")
    assert engine_of(arena, "mine@main") == engine_of(arena, "mine@main") == f"{first}.2"


@pytest.mark.parametrize(
    "output",
    [
        "info depth 13 time 7 nodes 169 nps 9\nTotal time (ms) : 23\nNodes searched  : 4712710\n"
        "Nodes/second    : 316086",
        "[# 50] 12 cp Best: c2c3 991 nodes 9 nps\nOVERALL:      4712710 nodes   1323423 nps",
        "Time  : 23ms\nNodes : 4712710\nNPS   : 395695\nbestmove c2c3",
        "4,712,710 nodes 1,323,423 nps",
        "info string nodes 4712710 nps 5",
        "depth 12 nodes 4712710 nps 5",
        "Nodes: 4712710\n316086 nodes/s",
        "positions 50 nodes 4712710 nps 1000",
        "positions 50 nodes 4712710",
        "positions 50 nodes 4712710 time 12 ms",
        "Positions: 50 Nodes: 4712710 NPS: 1000",
        "4712710 nodes: 99 nps",
        "4712710 nodes / 99 nps",
        "4712710 nodes 12 ms 99 nps",
        "4712710 nodes 99 nps 12 ms 4 threads",
        "positions 50 nodes 4712710 ms 12 nps 99",
        "Bench: 4712710 nodes 99 nps 12 ms",
        "4712710 nodes 50 positions",
        "4712710 nodes 1.2 Mnps",
        "info nodes 4712710 nps 99",
        "info depth 3 nodes 17 pv e2e4\ninfo nodes 4712710 nps 99",
        "Nodes searched: 4712710\ninfo nodes 17 nps 99",
    ],
)
def test_a_bench_is_read_as_engines_print_it(output):
    assert bench.printed(output.split("\n")) == 4712710


def test_the_nodes_of_a_single_search_are_no_bench():
    assert bench.printed(["info depth 3 nodes 17 nps 99 pv e2e4", "bestmove e2e4"]) is None


@pytest.mark.parametrize(
    "output",
    [
        "positions 50 nodes 123456 nps 1000",
        "1234 nodes: 1000 nps",
        "1234 nodes / 1000 nps",
        "1234 nodes 1000 nps 12 ms",
        "info nodes 1234 nps 1000",
        "Nodes searched  : 1234\nNodes/second    : 1000",
        "Nodes: 1234\n1,000 nodes/s",
    ],
)
def test_a_benchs_speed_is_read_as_engines_print_it(output):
    assert bench.speed(output.split("\n")) == 1000


@pytest.mark.parametrize(
    ("message", "nodes"),
    [
        ("Tweak\n\nBench: 1234567", 1234567),
        ("Tweak\n\nbench 1,234,567\n", 1234567),
        ("Squash\n\nBench: 1\n\nBENCH=2", 2),
        ("Bench: 4712710\n\nSpeedup on bench: 2%", 4712710),
        ("bench: 3% faster", None),
        ("Make bench 2048 MB hash", None),
        ("Add bench 2024-01-02 results", None),
        ("Tweak LMR, bench 1234567 with net v2", 1234567),
        ("Tweak LMR, bench 2003 nodes", 2003),
        ("Tested\n\nNodes: 25000 per move", None),
        ("Bench: 4712710\n\nOn the old bench: 2 more plies", 4712710),
        ("Speed up bench 2 times\n\nNo functional change", None),
        ("Tweak LMR, bench 1234567", 1234567),
        ("Tweak LMR (bench 1234567)", 1234567),
        ("Tweak LMR\n\nNodes: 1234567", 1234567),
        ("Bench: 1234567 with net v2", 1234567),
        ("Bench: 2003 (previous bench: 1000)", 2003),
        ("Bench: 2003\nPrevious bench: 1000", 2003),
        ("Tweak, bench 2003 (old bench 1000)", 2003),
        ("Bench: 1000 -> 2003", 2003),
        ("Bench: 2003\n\nTested at\nNodes: 25000", 2003),
        ("Tweak\r\n\r\nBench: 2003.\r\n", 2003),
        ("Run it as\n\nbench 128 1 13", None),
        ("Faster, bench 1500000 nps", None),
        ("Shorten bench (#776)", None),
        ('Revert "Tweak LMR, bench 1234567"', None),
    ],
)
def test_a_bench_is_read_as_commits_state_it(message, nodes):
    assert bench.stated(message) == nodes
