"""Tests building and comparing commits, with git, a real compiler and a real engine."""

import socket
import sys

import pytest

from matches.models import Match, Run
from registry.models import Build, Engine
from registry.services import store
from tests.repositories import RECIPE, Repository
from tests.support import MOCK, assert_ledger_consistent, wait_until

QUICK = ("--depth", 1, "--max-actions", 60, "--resign-score", 500)


def builds(home):
    """Return the folders of the builds that are cached in `home`."""
    return sorted(path for path in (home / "builds").glob("*") if path.is_dir())


@pytest.mark.slow
def test_a_patch_is_built_passes_both_stages_and_is_announced(shell, tiny, listener, home):
    shell("source", "add", "mine", "--repo", tiny, *RECIPE)
    shell("notify", "add", listener.url)
    test = ("--sprt", 0, 150, "--tc", "8+0.08", "--then", "--tc 40+0.4", "--resign-score", 500)
    done = shell(
        "compare", "mine@patch", "mine@main", *test, "--jobs", 2, "--json", ARENA_URL="http://site"
    )
    found = done.json
    assert (found["candidate"], found["champion"]) == (tiny.id("patch"), tiny.id("main"))
    assert [(s["conditions"]["tc"], s["verdict"]) for s in found["stages"]] == [
        ("8+0.08", "passed"),
        ("40+0.4", "passed"),
    ]
    assert (found["verdict"], found["sprt"]["model"]) == ("passed", "normalized")
    assert found["forfeits"] == {"candidate": 0, "champion": 0}
    assert "“Search deeper” by Tiny Developer" in done.err
    assert len(builds(home)) == 2
    [message] = listener.messages
    assert f"Comparison {found['id']} passed" in message["title"]
    assert f"http://site/admin/matches/run/{found['id']}/change/" in message["message"]
    assert_ledger_consistent()


@pytest.mark.slow
def test_workers_build_once_from_the_store_when_the_repository_is_gone(shell, arena, tiny, home):
    journal = home / "journal"
    build = f"sh -c 'echo built >> {journal}; make EXE={{out}}'"
    arena("source", "add", "mine", "--repo", tiny, "--build", build, "--bench", "{out} bench")
    arena("compare", "mine@patch", "mine@main", "--games", 8, *QUICK, "--detach")
    assert not builds(home)
    tiny.path.rename(home / "gone")
    shell.start("qcluster", "--jobs", 3)
    wait_until(lambda: Run.objects.get().status == "finished", "the run")
    assert journal.read_text().split() == ["built"] * 2
    assert {b.bench_origin for b in Build.objects.all()} == {f"host {socket.gethostname()}"}


@pytest.mark.slow
def test_a_failed_build_on_a_worker_fails_the_test_with_its_log(shell, arena, tiny, listener):
    tiny.commit("Break it", {"depth.h": "#error out of ideas\n"}, branch="broken")
    arena("pool", "update", "default", "--game", "chess")
    arena("source", "add", "mine", "--repo", tiny, *RECIPE)
    arena("notify", "add", listener.url)
    arena("compare", "mine@broken", "mine@main", "--games", 20, *QUICK, "--detach")
    shell.start("qcluster", "--jobs", 2)
    wait_until(lambda: listener.messages, "the notification")
    run = Run.objects.get()
    assert (run.status, run.played) == ("failed", 0)
    assert "out of ideas" in run.message
    assert "out of ideas" in listener.messages[0]["message"]
    void = Match.objects.filter(termination="build_failure").first()
    assert "$ make EXE=arena-engine" in arena("show", void.pk, "--log").out
    assert_ledger_consistent()


@pytest.mark.parametrize(
    ("build", "message"),
    [
        ("sh -c 'echo no luck >&2; exit 2' {out}", "it exited with code 2.\n  $ sh"),
        ("true {out}", "it made no file arena-engine"),
        ("sh -c 'sleep 600 & sleep 600' {out}", "it did not finish in 1 s"),
        ("no-such-make {out}", "needs the program no-such-make"),
    ],
)
def test_a_bad_build_gets_one_message_and_leaves_nothing(arena, tiny, home, mark, build, message):
    arena("source", "add", "mine", "--repo", tiny, "--build", build, "--deadline", 1)
    done = arena("compare", "mine@main", "mine@main", "--games", 2, code=1)
    assert done.err.count("error: ") == 1
    assert message in done.err
    assert (builds(home), Engine.objects.count(), Run.objects.count()) == ([], 0, 0)


@pytest.mark.slow
def test_the_bench_must_be_that_of_the_commit_message(arena, tiny):
    arena("source", "add", "mine", "--repo", tiny, *RECIPE)
    arena("probe", "mine@main", "--depth", 1)
    nodes = Build.objects.get().bench
    assert 20 < nodes <= 421, "at most the start, its 20 moves and their 400 replies"
    tiny.commit(f"Say the same\n\nBench: {nodes}", branch="right")
    tiny.commit(f"Say another\n\nBench: {nodes + 1}", branch="wrong")
    arena("probe", "mine@right", "--depth", 1)
    message = f"counts {nodes} nodes here, but the commit message has {nodes + 1}"
    assert message in arena.refused("probe", "mine@wrong", "--depth", 1)


@pytest.mark.slow
def test_a_host_with_another_bench_plays_no_game(shell, arena, tiny):
    arena("pool", "update", "default", "--game", "chess")
    arena("source", "add", "mine", "--repo", tiny, *RECIPE)
    arena("compare", "mine@patch", "mine@main", "--games", 2, *QUICK, "--detach")
    Build.objects.update(bench=7, bench_origin="host elsewhere")
    assert "but host elsewhere has 7" in shell("resume", code=1).err
    assert not Match.objects.valid().exists()


@pytest.mark.slow
def test_submodules_a_directory_and_a_stored_file_reach_the_build(arena, tiny, tmp_path):
    tiny.commit("Hide it from archives", {".gitattributes": "*.c export-ignore\n"}, branch="main")
    outer = Repository(tmp_path / "outer")
    outer.git("submodule", "add", "../tiny", "src")
    outer.commit("Wrap the engine")
    (tmp_path / "depth.h").write_text("#define DEPTH 2\n")
    build = "sh -c 'cp {artifact:depth.h} . && make EXE={out}'"
    recipe = ("--build", build, "--dir", "src", "--artifact", "depth.h")
    for name, repo in (("local", outer), ("remote", f"file://{outer}")):
        arena("source", "add", name, "--repo", repo, *recipe)
        assert "info depth 2" in arena("probe", f"{name}@main", "--depth", 1).out


def test_a_program_needs_no_build_and_runs_in_its_tree(arena, tmp_path):
    scripts = Repository(tmp_path / "scripts")
    scripts.commit("A script", {"bot/main.py": MOCK.read_text()})
    command = ("--command", f"{sys.executable} main.py", "--option", "Skill Level=3")
    arena("source", "add", "mine", "--repo", scripts, "--dir", "bot", *command)
    assert "Skill Level value 3" in arena("probe", "mine@main", "--depth", 1).out


def test_a_damaged_program_is_built_again_and_a_clone_shares_the_build(arena, tiny, home):
    arena("source", "add", "mine", "--repo", tiny, "--build", "make -C . EXE={out}")
    arena("clone", "mine@main", "deep", "--option", "Depth=2")
    assert "info depth 2" in arena("probe", "deep", "--depth", 1).out
    [folder] = builds(home)
    (folder / "tree" / "arena-engine").write_text("damaged")
    assert "info depth 1" in arena("probe", "mine@main", "--depth", 1).out
    assert builds(home) == [folder]


def test_a_backup_says_when_a_commits_tree_is_lost(arena, tiny, home):
    arena("source", "add", "mine", "--repo", tiny, *RECIPE)
    arena("clone", "mine@main", "other")
    (home / "store" / store.hashes()[0]).unlink()
    assert "the tree of mine@" in arena.refused("backup", "all.zip")


def test_a_refused_command_takes_back_the_commits_that_it_registered(arena, tiny):
    arena("source", "add", "mine", "--repo", tiny, *RECIPE)
    arena("compare", "mine@patch", "nobody", "--games", 2, code=1)
    assert "no branch" in arena("compare", "mine@^main", "mine@main", "--games", 2, code=1).err
    assert not Engine.objects.exists()


def test_a_wrong_bench_is_not_cached(arena, tiny, home):
    tiny.commit("Count\n\nBench: 222", {"note": "x"}, branch="counted")
    bench = f"sh -c 'echo Nodes searched: $(cat {home}/count)'"
    arena("source", "add", "mine", "--repo", tiny, "--build", "make EXE={out}", "--bench", bench)
    for count, code in ((111, 1), (222, 0)):
        (home / "count").write_text(str(count))
        arena("probe", "mine@counted", "--depth", 1, code=code)


def test_an_unknown_option_of_a_later_stage_is_refused_at_the_start(arena, register):
    register(a=())
    stages = ("--sprt", 0, 5, "--then", "--new-option Nope=1", "--new-option", "Skill Level=3")
    assert "has no option 'Nope'" in arena("compare", "a", "a", *stages, "--detach", code=1).err
    assert not Run.objects.exists()
