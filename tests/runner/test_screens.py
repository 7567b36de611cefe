"""Tests screens of commits, with git, a real compiler and a real engine."""

import shutil
import signal
import subprocess

import pytest

from arena.backups import format
from matches.models import Match, Merge, Run
from matches.services.runs import lifecycle
from registry.models import Build, Engine
from runner.messages import Declined
from runner.models import Worker
from runner.services import declines
from tests.matches.test_screen_runs import latest_run_id, outcome
from tests.repositories import RECIPE, git_server
from tests.runner.conftest import settle
from tests.runner.in_process import through_the_database, work  # noqa: F401 (a fixture)
from tests.runner.test_sources import WHITE_WINS
from tests.support import AGENTS, assert_ledger_consistent, program, wait_until

# ruff: noqa: F811

# The openings and the order of the rows are random, so tiny error rates keep the verdicts from
# depending on luck.
BOUNDS = ("--sprt", 0, 100, "--model", "logistic", "--alpha", 0.00001, "--beta", 0.00001)
QUICK = (*BOUNDS, "--depth", 1, "--resign-score", 500)
# Patches insert their code at this line of tiny.c, which runs at the start of each search.
SEARCH_START = "            nodes = 0;\n"


def edit(tiny, branch, old, new, message="Edit"):
    """Commit a new `branch` off main, in which `new` replaces `old` in tiny.c."""
    tiny.git("checkout", "--quiet", "main")
    text = (tiny.path / "tiny.c").read_text()
    assert text.count(old) == 1
    tiny.commit(message, {"tiny.c": text.replace(old, new)}, branch=branch)


@pytest.fixture
def mine(arena, tiny, home):
    """Add the source "mine" with a branch for each kind of patch, and return its repository.

    Every patch branches off before the last commit of main. Each build appends its commit to the
    file `journal` in the data directory.
    """
    tiny.commit("Search deeper", {"depth.h": "#define DEPTH 2\n"}, branch="try/deep")
    tiny.commit("Explain", {"README": "It plays chess.\n"}, branch="try/idle")
    edit(tiny, "try/blind", "{100, 300, 310, 500, 900, 0}", "{-100, -300, -310, -500, -900, 0}")
    edit(
        tiny, "crash", SEARCH_START, f"{SEARCH_START}static int moves; if (++moves == 2) abort();\n"
    )
    edit(tiny, "broken", SEARCH_START, "no C\n")
    edit(tiny, "left", "#define MATE", "int twice = 1;\n#define MATE")
    edit(tiny, "right", "int main(", "int twice = 2;\nint main(")
    tiny.commit("Search deepest", {"depth.h": "#define DEPTH 3\n"}, branch="deepest")
    tiny.commit("Miscount\n\nBench: 123456", {"NOTES": "Slower.\n"}, branch="miscounted")
    tiny.commit("Begin the news", {"NEWS": "Old.\n"}, branch="stale")
    tiny.git("checkout", "--quiet", "main")
    tiny.commit("Tell the news", {"NEWS": "New.\n"})
    build = f"sh -c 'git rev-parse HEAD >> {home}/journal; make EXE={{out}}'"
    arena("source", "add", "mine", "--repo", tiny, "--build", build, "--bench", "{out} bench")
    return tiny


def screen(arena, *patches, flags=()):
    """Start a detached screen of the branches `patches` on main, and return the output."""
    names = [name if name.startswith("--") else f"mine@{name}" for name in patches]
    return arena("screen", *names, "--base", "mine@main", *QUICK, "--detach", "--json", *flags)


def by_name(found):
    """Return the patches in a screen's JSON by name, without the prefix "mine@"."""
    return {patch["name"].removeprefix("mine@"): patch for patch in found["patches"]}


def snapshot(repository):
    """Return the content of every file in `repository`, by path."""
    files = (path for path in repository.path.rglob("*") if path.is_file())
    return {path: path.read_bytes() for path in files}


def test_what_git_knows_is_told_before_the_start(arena, mine):
    mine.git("branch", "twin", "deepest")
    mine.git("checkout", "--quiet", "-b", "stacked", "try/idle")
    mine.commit("Explain more", {"MANUAL": "Read it.\n"})
    (mine.path / "MANUAL").write_text("Not committed.\n")
    started = screen(arena, "try/*", "deepest", "twin", "stale", "stacked", "main~1")
    for message in (
        "mine@twin is skipped. It is the same commit as mine@deepest.",
        f"mine@stale is skipped. It cannot be merged onto {mine.id('main')}: there is a conflict",
        f"mine@main~1 is skipped. It changes nothing in {mine.id('main')}.",
        "mine@try/deep and mine@deepest take turns, because there is a conflict in depth.h.",
        "mine@try/idle and mine@stacked take turns, because they share commits.",
        "mine@stacked is checked out, and its uncommitted changes to MANUAL are not tested.",
        "It needs 13 builds on each machine to begin with",
    ):
        assert started.err.count(message) == 1
    assert [*by_name(started.json)][:3] == ["try/blind", "try/deep", "try/idle"]
    assert "No branch of mine matches no/*" in arena.refused(
        "screen", "mine@no/*", "--base", "mine@main", *QUICK
    )


def test_a_pattern_names_the_branches_of_a_repository_on_a_server(arena, mine):
    with git_server(mine.path.parent, "me:secret") as server:
        arena("source", "add", "far", "--repo", f"{server.url_as('me:secret')}/tiny", *RECIPE)
        started = arena("screen", "far@try/*", "--base", "far@main", *QUICK, "--detach", "--json")
    assert [patch["name"] for patch in started.json["patches"]] == [
        f"far@try/{name}" for name in ("blind", "deep", "idle")
    ]


@pytest.mark.slow
def test_commits_and_options_are_screened_merged_and_confirmed(work, arena, mine, home, tmp_path):
    before = snapshot(mine)
    screen(arena, "try/*", flags=("--try", "Depth=9"))
    assert snapshot(mine) == before
    shutil.move(mine.path, moved := tmp_path / "moved")
    work()
    found = outcome(arena, 0)
    assert {name: patch["verdict"] for name, patch in by_name(found).items()} == {
        "try/blind": "failed",
        "try/deep": "passed",
        "try/idle": "failed",
        "Depth=9": "failed",
    }
    assert "Depth" in by_name(found)["Depth=9"]["reason"]
    assert found["confirmation"]["verdict"] == "passed"
    merged = Engine.objects.get(pk=found["engine"])
    assert list(Engine.objects.all()) == [merged.parent, merged]
    built = (home / "journal").read_text().split()
    assert len(built) == len(set(built)) > 7
    assert len({build.bench for build in Build.objects.all()}) > 2
    assert None not in {merged.build.bench, merged.parent.build.bench}

    mine.path = moved
    who = "git config user.name Me && git config user.email me@example.com"
    subprocess.run([program("sh"), "-c", f"{who} && {found['git_command']}"], cwd=moved, check=True)
    [own] = (path for path in home.glob("repositories/*") if (path / "refs" / "kept").exists())
    same = mine.git(f"--git-dir={own}", "rev-parse", f"{merged.build.commit}^{{tree}}")
    assert mine.git("rev-parse", "HEAD^{tree}") == same
    assert_ledger_consistent()


@pytest.mark.slow
def test_patches_that_fail_are_named_with_their_causes_and_the_rest_go_on(work, arena, mine):
    screen(arena, "broken", "miscounted", "crash", "left", "right", "try/deep")
    work()
    found = outcome(arena, 0)
    patches = by_name(found)
    for name, verdict, cause in (
        ("broken", "skipped", "error"),
        ("miscounted", "skipped", "the commit message has 123456"),
        ("crash", "failed", "signal 6"),
        ("left", "failed", "LLR"),
        ("right", "failed", "LLR"),
        ("try/deep", "passed", "LLR"),
    ):
        assert (patches[name]["verdict"], cause in patches[name]["reason"]) == (verdict, True)
    [clash] = (note for note in found["notes"] if "fail together" in note)
    assert clash.startswith("mine@left and mine@right take turns")
    assert "twice" in clash
    assert not Engine.objects.get(pk=found["base"]).build.failure
    assert_ledger_consistent()


@through_the_database
@pytest.mark.slow
def test_a_full_disk_breaks_the_run_and_costs_no_patch_its_test(work, arena, mine, home):
    limited = f"test -e {home}/room -o $(ls -d {home}/builds/*/ | wc -l) -le 4 && make EXE={{out}}"
    arena("source", "add", "full", "--repo", mine, "--build", f"sh -c '{limited}'")
    arena("screen", "full@try/*", "--base", "full@main", *QUICK, "--detach")
    work()
    assert "(base, built anew) failed" in outcome(arena, 1)["message"]
    (home / "room").touch()
    arena("resume", "--run", latest_run_id(), "--detach")
    work()
    found = outcome(arena, 0)
    assert [patch["verdict"] for patch in found["patches"]] == ["failed", "passed", "failed"]
    assert not any("take turns" in note for note in found["notes"])


@through_the_database
@pytest.mark.slow
def test_a_screen_whose_only_patch_does_not_build_is_broken_as_a_comparison_is(work, arena, mine):
    screen(arena, "broken")
    work()
    assert [patch["verdict"] for patch in outcome(arena, 1)["patches"]] == ["skipped"]


def test_a_worker_that_declines_a_patch_still_plays_the_base_and_the_other_patches(connect, arena):
    one, other = connect("one"), connect("other")
    arena("abort", "run", latest_run_id())
    tries = ("--try", "X=1", "--try", "Y=1")
    arena("screen", "--base", "a", *tries, "--sprt", 0, 5, "--detach")
    played = []
    while lease := one.claim():
        role = Match.objects.get(pk=lease.games[0].match).side("white")["role"]
        played.append(role)
        settle(one, lease, Declined("it lacks X", "white") if role == "with 1" else WHITE_WINS)
    assert played == ["base", "base", "with 1", "with 2", "base"]
    while lease := other.claim():
        settle(other, lease, WHITE_WINS)
        if not Run.objects.latest("pk").screen.state.is_trying:
            break
    assert not Match.objects.voided().exists()
    assert Run.objects.latest("pk").screen.state.playing == [0, 1]


def test_no_game_is_left_to_a_worker_that_cannot_play_the_base(connect, arena):
    one, other = connect("one"), connect("other")
    arena("abort", "run", latest_run_id())
    arena("screen", "--base", "a", "--try", "X=1", "--try", "Y=1", "--sprt", 0, 5, "--detach")
    while not Run.objects.latest("pk").screen.state.playing:
        settle(other, other.claim(), WHITE_WINS)
    base = declines.Player(Engine.objects.get(pk="a"))
    declines.record(Worker.objects.get(name="one"), [base], "It lacks the program.")
    assert one.claim() is None
    for _ in range(8):
        lease = other.claim()
        match = Match.objects.get(pk=lease.games[0].match)
        lacking = [side for side in ("white", "black") if match.side(side)["role"] == "with 2"]
        settle(other, lease, Declined("it lacks Y", *lacking) if lacking else WHITE_WINS)
        if lacking:
            break
    assert Match.objects.get(pk=match.pk).status == "void"


def test_a_shallow_clone_is_named_as_the_cause_and_can_be_deepened(arena, mine, tmp_path):
    mine.git("clone", "--quiet", "--depth=1", "--no-single-branch", f"file://{mine}", "../ci")
    arena("source", "add", "ci", "--repo", tmp_path / "ci", *RECIPE)
    command = ("screen", "ci@try/*", "--base", "ci@main", *QUICK, "--detach")
    assert "git fetch --unshallow" in arena.refused(*command)
    mine.git("-C", tmp_path / "ci", "fetch", "--quiet", "--unshallow")
    assert "skipped" not in arena(*command).err


@pytest.mark.slow
def test_extend_learns_the_game_of_a_pool_that_has_not_played(shell, mine):
    screen(shell, "try/deep", "try/blind")
    shell("stop", latest_run_id())
    assert "after 6 games" in shell("extend", latest_run_id(), "--games", 2, code=4).out


@through_the_database
def test_a_base_that_does_not_build_breaks_the_run_and_no_patch_is_blamed(work, arena, mine):
    arena("pool", "update", "default", "--game", "chess")
    arena("screen", "mine@try/deep", "mine@try/idle", "--base", "mine@broken", *QUICK, "--detach")
    work()
    found = outcome(arena, 1)
    assert f"The build of {mine.id('broken')} failed" in found["message"]
    assert {patch["verdict"] for patch in found["patches"]} == {None}


@through_the_database
@pytest.mark.slow
def test_another_host_merges_only_once_the_screen_is_resumed_there(
    work, arena, mine, home, monkeypatch
):
    screen(arena, "try/deep", "try/blind")
    shutil.rmtree(home / "repositories")
    monkeypatch.setattr("socket.gethostname", lambda: "another")
    work()
    assert "to merge the next patches" in lifecycle.waiting_for(Run.objects.get())
    assert not Merge.objects.exists()
    arena("pause", latest_run_id())
    arena("resume", "--run", latest_run_id(), "--detach")
    trees = set(Merge.objects.values_list("build__tree", flat=True))
    assert set() < trees <= format.needed_files(Run._meta.apps).keys()
    arena("stop", latest_run_id())
    assert trees <= format.needed_files(Run._meta.apps).keys(), "it can still be extended"
    arena("extend", latest_run_id(), "--games", 10_000, "--detach")
    work()
    assert outcome(arena, 0)["verdict"] == "passed"


@through_the_database
@pytest.mark.slow
def test_an_option_that_an_agent_never_reads_is_skipped(work, arena):
    arena("pool", "update", "default", "--game", "openspiel:tic_tac_toe")
    arena("register", "agent", "--agent", f"{AGENTS}:Scripted")
    tries = ("--try", "fault=none", "--try", "fualt=none")
    arena("screen", "--base", "agent", *tries, "--sprt", 0, 100, "--detach")
    work()
    read, misspelt = outcome(arena, 3)["patches"]
    assert (read["verdict"], misspelt["verdict"]) == ("failed", "skipped")
    assert "without reading the option 'fualt'" in misspelt["reason"]


@pytest.mark.slow
def test_a_killed_screen_is_resumed_and_announced(shell, mine, listener):
    shell("notify", "add", listener.url)
    job = shell.start("screen", "mine@try/*", "--base", "mine@main", *QUICK, "--jobs", 2)
    wait_until(lambda: Match.objects.valid().count() > 10, "games", seconds=120)
    job.process.send_signal(signal.SIGKILL)
    job.finish(None)
    done = shell("resume", "--run", latest_run_id(), "--recover-running", "--jobs", 2)
    assert "It has mine@try/deep." in done.out
    assert listener.titles() == [f"Screen {latest_run_id()} passed: 3 patches on {mine.id('main')}"]
    assert_ledger_consistent()
