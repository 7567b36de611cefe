"""Tests the whole path from a git URL, through the client and HTTP workers, to a notification."""

import pytest

from arena.client import Arena, RunFailedError
from matches.models import Match
from registry.models import Build
from runner.models import Worker
from tests.browser import address_of
from tests.repositories import RECIPE, git_server
from tests.support import assert_ledger_consistent, wait_until

PASSWORD = "hunter2"


@pytest.fixture
def repository_server(tiny, tmp_path):
    with git_server(tmp_path, f"me:{PASSWORD}") as server:
        yield server


@pytest.fixture
def pool(shell, arena, repository_server, listener, tmp_path):
    """Return the client's pool on a site that plays nothing itself and has two HTTP workers.

    Afterwards, assert that no process has printed the repository's password to stderr.
    """
    url = f"{repository_server.url_as(repository_server.login)}/tiny"
    arena("source", "add", "mine", "--repo", url, *RECIPE)
    arena("notify", "add", listener.url)
    serve = shell.start("serve", "--port", 0, "--jobs", 0, ARENA_URL="http://site")
    site = address_of(serve)
    token = arena("token", "far", "--role", "controller").out.strip()
    for name in ("one", "two"):
        far = {"ARENA_HOME": tmp_path / name, "ARENA_TOKEN": token, "DATABASE_URL": ""}
        shell.start("worker", "--url", site, **far)
    wait_until(lambda: Worker.objects.live().filter(kind="http").count() == 2, "the workers")
    with Arena(site, arena("token", "ci", "--role", "maintainer").out.strip()) as client:
        yield client.pool("default")
    for job in reversed(shell.jobs):
        assert PASSWORD not in job.stop().err


@pytest.mark.slow
def test_a_patch_passes_and_is_announced(pool, tiny, repository_server, listener, home, tmp_path):
    test = pool.compare("mine@HEAD", "mine@HEAD~1", sprt=(0, 150), tc="8+0.08", resign_score=500)
    # From here on, the commits come from the site's store.
    repository_server.login = "nobody:any more"
    assert test.wait(timeout=170).passed
    assert (test.data["candidate"], test.data["champion"]) == (tiny.id("patch"), tiny.id("main"))
    [message] = wait_until(lambda: listener.messages, "the notification")
    assert f"Comparison {test.data['id']} passed" in message["title"]
    assert f"http://site/admin/matches/run/{test.data['id']}/change/" in message["message"]
    assert all(build.bench_origin.startswith("host ") for build in Build.objects.all())
    assert not list(home.glob("builds/*"))
    assert len(list(tmp_path.glob("*/builds/*/built.json"))) >= 2
    assert [path.parent for path in tmp_path.glob("*/repositories")] == [home]
    assert_ledger_consistent()


@pytest.mark.slow
def test_the_client_is_warned_of_uncommitted_changes_and_may_upload_a_builds_file(
    shell, arena, tiny, tmp_path
):
    (tmp_path / "depth.h").write_text("#define DEPTH 1\n")
    build = "sh -c 'cp {artifact:depth.h} . && make EXE={out}'"
    arena("source", "add", "mine", "--repo", tiny, "--build", build, "--artifact", "depth.h")
    (tiny.path / "depth.h").write_text("#define DEPTH 2\n")
    serve = shell.start("serve", "--port", 0, "--jobs", 0)
    token = arena("token", "ci", "--role", "maintainer").out.strip()
    with Arena(address_of(serve), token) as client:
        pool = client.pool("default")
        pool.register("next", parent="mine@main", files=tiny.path / "depth.h")
        with pytest.warns(UserWarning, match="without the uncommitted changes to depth.h"):
            test = pool.compare("mine@HEAD", "next", games=2, depth=1)
        assert "The bench of next is not checked" in " ".join(test.refresh().notes)
    serve.stop()
    assert "info depth 2" in arena("probe", "next", "--depth", 1).out


@pytest.mark.slow
def test_a_commit_that_no_worker_can_build_is_announced_with_its_log(pool, tiny, listener):
    tiny.commit("Break it", {"depth.h": "#error out of ideas\n"}, branch="broken")
    pool.compare("mine@main", "mine@main", games=2, depth=1, max_actions=4).wait(timeout=170)
    with pytest.raises(RunFailedError, match="out of ideas"):
        pool.compare("mine@broken", "mine@main", games=20, depth=1).wait(timeout=170)
    wait_until(
        lambda: any("out of ideas" in m["message"] for m in listener.messages), "the message"
    )
    assert not Match.objects.involving(tiny.id("broken")).valid().exists()
    assert "exited with code 2" in Build.objects.get(engines=tiny.id("broken")).failure
    assert_ledger_consistent()
