"""Tests `arena worker` as a real process that talks to a real site."""

import shlex
from pathlib import Path

import pytest

from matches.models import Match, Run
from registry.models import Pool
from runner.models import Worker
from tests.browser import address_of
from tests.postgres import free_port
from tests.proxies import unreliable
from tests.repositories import RECIPE
from tests.support import assert_ledger_consistent, mock, wait_until


@pytest.fixture
def site(shell):
    """Serve a site that plays no games itself, and return its URL."""
    serve = shell.start("serve", "--port", 0, "--jobs", 0)
    yield address_of(serve)
    serve.stop()


@pytest.fixture
def remote_env(arena, tmp_path):
    """Return the environment of a remote machine, which has a token and no database."""
    token = arena("token", "far", "--role", "controller").out.strip()
    return {"ARENA_HOME": tmp_path / "far", "ARENA_TOKEN": token, "DATABASE_URL": ""}


@pytest.mark.slow
def test_it_probes_fetches_shows_its_game_and_is_drained_with_no_database(
    shell, arena, site, remote_env, tmp_path, release_file
):
    (tmp_path / "net").write_text("weights")
    spy = f"cat /proc/$$/environ /proc/$PPID/environ >> {tmp_path}/seen; exec {mock()} --needs $0"
    stored = ["--artifact", "net", "--store"]
    arena("register", "a", "--command", f"sh -c {shlex.quote(spy)} {{artifact:net}}", *stored)
    arena("register", "b", "--command", mock("--wait-for", release_file), "--workdir", "/")
    arena("run", "--games", 2, "--batch-size", 2, "--no-book", "--depth", 1, "--detach")
    cuts = ["cut", "cut, with no length"]
    with unreliable(site) as proxy:
        proxy.fault = lambda path: cuts.pop() if "artifacts" in path and cuts else ""
        worker = shell.start("worker", "--url", f"{proxy.url}/admin/", **remote_env)
        wait_until(Match.objects.filter(position__startswith="startpos").exists, "a position")
        arena("workers", "drain", Worker.objects.get().pk)
        release_file.touch()
        worker.wait_for_output("It is drained.")
        wait_until(Match.objects.valid().exists, "its game to end")
        assert Match.objects.filter(status="scheduled").count() == 1
        arena("workers", "resume", Worker.objects.get().pk)
        arena("watch", Run.objects.get().pk)
        assert [(row["kind"], row["state"]) for row in arena.json("workers")] == [("http", "live")]
        done = worker.stop().expect(0)
    assert "The download of net from" in done.err
    assert "failed during the download" in done.err
    assert list(Match.objects.values_list("status", "failures")) == [("completed", 0)] * 2
    assert (Pool.objects.get().game, Worker.objects.get().stopped) == ("chess", True)
    seen = (tmp_path / "seen").read_bytes()
    assert b"TEST_MARK=" in seen
    assert remote_env["ARENA_TOKEN"].encode() not in seen
    assert not list(Path(remote_env["ARENA_HOME"]).glob("*.sqlite3*"))
    assert_ledger_consistent()


@pytest.mark.slow
def test_it_builds_a_commit_and_stops_when_its_token_is_revoked(
    shell, arena, site, remote_env, tiny
):
    arena("pool", "update", "default", "--game", "chess", "--depth", 1, "--max-actions", 4)
    arena("source", "add", "mine", "--repo", tiny, *RECIPE)
    arena("compare", "mine@main", "mine@main", "--games", 2, "--odds", 1, "--nodes", 50, "--detach")
    worker = shell.start("worker", "--url", site, **remote_env)
    arena("watch", Run.objects.get().pk)
    assert Match.objects.valid().count() == 2
    assert list(Path(remote_env["ARENA_HOME"]).glob("builds/*/built.json"))
    arena("token", "far", "--revoke")
    assert "ARENA_TOKEN is not a token of that site, or it was revoked" in worker.finish(1).err


@pytest.mark.slow
def test_a_wrong_start_names_its_cause(arena, site, remote_env, settings, monkeypatch):
    monkeypatch.setattr("runner.secrecy.hide", str)

    def refusal(url, token=remote_env["ARENA_TOKEN"], *flags):
        settings.ARENA_TOKEN = token
        return arena.refused("worker", "--url", url, *flags)

    for url in (
        "arena.test",
        "ftp://arena.test",
        "http://",
        "http://a:b@arena.test",
        "http://a:99999",
    ):
        assert "Give the site's address" in refusal(url)
    assert "that the site is up" in refusal(f"http://127.0.0.1:{free_port()}")
    assert "not from the arena's API" in refusal(f"{site}/elsewhere")
    assert "Set ARENA_TOKEN" in refusal(site, "")
    assert "or it was revoked" in refusal(site, "0" * 64)
    viewer = arena("token", "eye", "--role", "viewer").out.strip()
    assert "needs the controller role" in refusal(site, viewer)
    assert "no pool none" in refusal(site, remote_env["ARENA_TOKEN"], "--pool", "none")
    with unreliable(site) as proxy:
        proxy.fault = lambda _path: "error page"
        assert "answers 502 Bad Gateway" in refusal(proxy.url)
