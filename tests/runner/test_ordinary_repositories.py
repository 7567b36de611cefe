"""Tests builds that use git or print a lot, and commits with submodules or Git LFS files."""

import os
import shutil
import tarfile

import pytest

from registry.models import Build, Engine
from registry.services import store
from tests.repositories import RECIPE, Repository, git_server
from tests.support import program

NET = "the weights of a network\n"


def stored_file(name):
    """Return the text of a file in the tree of the newest build."""
    with store.open_stored(Build.objects.last().tree) as file, tarfile.open(fileobj=file) as tar:
        return tar.extractfile(f"./{name}").read().decode()


def add_source(arena, repo, script, *flags):
    """Add `repo` as the source "mine", whose build runs the shell `script` before `make`."""
    build = f"sh -c '{script} && make EXE={{out}}'"
    arena("source", "add", "mine", "--repo", repo, "--build", build, *flags)


@pytest.mark.parametrize("scheme", ["", "file://"])
@pytest.mark.slow
def test_a_build_sees_its_own_commit_and_no_other_repository(
    arena, tiny, tmp_path, monkeypatch, scheme
):
    around = Repository(tmp_path)
    around.git("commit", "--quiet", "--allow-empty", "--message", "Hold the data directory")
    seen, commit = tmp_path / "seen", tiny.git("rev-parse", "patch")
    asked = "git rev-parse HEAD && git log -1 --format=%s && git status --short && git diff --quiet"
    outside = "! git -C .. rev-parse HEAD"
    add_source(arena, f"{scheme}{tiny}", f"({asked} && {outside}) > {seen}")
    # GIT_DIR is set like this when a git hook calls the arena.
    monkeypatch.setenv("GIT_DIR", str(tmp_path / ".git"))
    arena("probe", "mine@patch", "--depth", 1)
    assert seen.read_text().splitlines() == [commit, "Search deeper"]


@pytest.mark.slow
def test_a_build_may_update_its_submodules_when_their_repositories_are_gone(arena, tiny, tmp_path):
    outer = Repository(tmp_path / "outer")
    outer.git("submodule", "add", "../tiny", "src")
    outer.commit("Wrap the engine")
    update = "git submodule update --init --recursive src && cd src"
    add_source(arena, f"file://{outer}", update)
    arena("clone", "mine@main", "kept")
    for repository in (tiny, outer):
        shutil.rmtree(repository.path)
    assert "info depth 3" in arena("probe", "kept", "--depth", 1).out


@pytest.mark.slow
def test_a_submodule_that_is_never_updated_is_skipped(arena, tiny, tmp_path):
    private = Repository(tmp_path / "private")
    private.commit("Keep a secret", {"secret": "x"})
    tiny.git("submodule", "add", "../private", "private")
    tiny.git("config", "--file", ".gitmodules", "submodule.private.update", "none")
    tiny.commit("Add what only its author can fetch")
    shutil.rmtree(private.path)
    add_source(arena, f"file://{tiny}", "git submodule update --init && ! test -e private/secret")
    arena("probe", "mine@patch", "--depth", 1)


def test_a_commit_is_stored_as_the_same_file_each_time(arena, tiny):
    for name, repo in (("local", tiny), ("remote", f"file://{tiny}")):
        arena("source", "add", name, "--repo", repo, *RECIPE)
        arena("clone", f"{name}@patch", f"{name}-clone")
        tiny.git("gc", "--quiet")
    assert len(store.hashes()) == 1


def test_a_partial_clone_gives_a_commit_that_it_has_not_checked_out(arena, tiny):
    tiny.git("config", "uploadpack.allowFilter", "true")
    tiny.git("clone", "--quiet", "--filter=blob:none", f"file://{tiny}", "../partial")
    arena("source", "add", "mine", "--repo", "partial", *RECIPE)
    arena("clone", "mine@main", "copy")
    assert stored_file("depth.h").strip() == tiny.git("show", "main:depth.h")


@pytest.mark.slow
def test_a_long_line_of_output_is_no_failure(arena, tiny):
    long_line = 'head -c 3000000 /dev/zero | tr "\\0" x'
    add_source(arena, tiny, long_line, "--bench", f"sh -c '{long_line}; echo; echo 77 nodes'")
    arena("probe", "mine@main", "--depth", 1)
    assert Build.objects.get().bench == 77


@pytest.fixture
def with_net(tiny):
    """Commit a network to `tiny` as a Git LFS file, and return the repository."""
    program("git-lfs")
    tiny.git("lfs", "install", "--local")
    tiny.git("lfs", "track", "*.net")
    tiny.commit("Add a network", {"nets/big one.net": NET})
    tiny.git("lfs", "uninstall", "--local")
    return tiny


@pytest.fixture
def hide_git_lfs(tmp_path, monkeypatch):
    """Return a function that leaves only git and sh on the PATH, and hides git's configuration."""

    def hide():
        (tmp_path / "bin").mkdir()
        for name in ("git", "sh"):
            (tmp_path / "bin" / name).symlink_to(program(name))
        monkeypatch.setenv("PATH", str(tmp_path / "bin"))
        monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
        monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)

    return hide


@pytest.fixture(params=["", "src/"], ids=["top", "submodule"])
def repository_and_net(request, with_net, tmp_path):
    """Return a repository that has the network itself or in a submodule, and the network's path."""
    repository = with_net
    if request.param:
        repository = Repository(tmp_path / "outer")
        repository.git("submodule", "add", "../tiny", "src")
        repository.commit("Wrap the engine")
    return repository, f"{request.param}nets/big one.net"


@pytest.mark.parametrize("way", ["path", "file", "http", "path without git-lfs"])
def test_an_lfs_file_is_stored_in_place_of_its_pointer(
    arena, repository_and_net, tmp_path, hide_git_lfs, way
):
    repository, net = repository_and_net
    with git_server(tmp_path, "me:hunter2") as server:
        http = f"{server.url_as('me:hunter2')}/{repository.path.name}"
        repo = {"file": f"file://{repository}", "http": http}.get(way, repository)
        if "without" in way:
            hide_git_lfs()
        arena("source", "add", "mine", "--repo", repo, *RECIPE)
        arena("clone", "mine@HEAD", "copy")
    assert stored_file(net) == NET
    assert "127.0.0.1" not in stored_file(".git/config")


def test_a_clone_without_its_lfs_files_gets_them_from_its_origin(arena, with_net, tmp_path):
    with git_server(tmp_path) as server:
        with_net.git("clone", "--quiet", f"{server.url}/tiny", "../fresh")
        before = sorted((tmp_path / "fresh").rglob("*"))
        arena("source", "add", "mine", "--repo", "fresh", *RECIPE)
        arena("clone", "mine@HEAD", "copy")
    assert stored_file("nets/big one.net") == NET
    assert sorted((tmp_path / "fresh").rglob("*")) == before


def test_without_git_lfs_a_url_with_lfs_files_is_refused(
    arena, repository_and_net, tmp_path, hide_git_lfs
):
    with git_server(tmp_path) as server:
        hide_git_lfs()
        arena(
            "source",
            "add",
            "mine",
            "--repo",
            f"{server.url}/{repository_and_net[0].path.name}",
            *RECIPE,
        )
        refusal = arena.refused("clone", "mine@HEAD", "copy")
    assert "nets/big one.net" in refusal
    assert "Install git-lfs" in refusal
    assert not Engine.objects.exists()


def test_a_commit_that_was_stored_with_a_pointer_becomes_another_engine(arena, with_net, tmp_path):
    arena("source", "add", "mine", "--repo", with_net, *RECIPE)
    for ref in ("main", "patch"):
        arena("clone", f"mine@{ref}", f"old-{ref}")
    with_net.git("archive", "--output", tmp_path / "old.tar.gz", "patch")
    with_pointer = store.put_file(tmp_path / "old.tar.gz").sha256
    Build.objects.filter(engines="old-patch").update(tree=with_pointer)
    Build.objects.update(lfs_pointers=None)
    for ref in ("main", "patch"):
        arena("clone", f"mine@{ref}", f"new-{ref}")
    parents = dict(Engine.objects.values_list("pk", "parent"))
    assert parents["new-main"] == parents["old-main"]
    assert parents["new-patch"] == f"{parents['old-patch']}.2"
    assert stored_file("nets/big one.net") == NET
    refusal = arena.refused("probe", parents["old-patch"], "--depth", 1)
    assert "pointers in place of nets/big one.net" in refusal


@pytest.mark.parametrize("fate", ["lost", "damaged"])
def test_an_lfs_file_that_nobody_has_is_named(arena, with_net, tmp_path, fate):
    [kept] = with_net.path.glob(".git/lfs/objects/*/*/*")
    kept.unlink()
    if fate == "damaged":
        kept.write_text(NET.upper())
    with git_server(tmp_path) as server:
        for name, repo in (("local", with_net), ("remote", f"{server.url}/tiny")):
            arena("source", "add", name, "--repo", repo, *RECIPE)
            assert "nets/big one.net" in arena.refused("clone", f"{name}@HEAD", "copy")
    assert not Engine.objects.exists()


@pytest.mark.parametrize(
    "command",
    [
        "register a --command x --artifact cur.net",
        "register a --command x --option Net=cur.net --artifact cur.net --store",
        "source add mine --repo {tiny} --build {{out}}{{artifact:cur.net}} --artifact cur.net",
    ],
)
def test_an_lfs_pointer_is_refused_as_an_artifact(arena, tiny, tmp_path, command):
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 9\n"
    (tmp_path / "cur.net").write_text(pointer)
    output = arena.refused(*command.format(tiny=tiny).split())
    assert "cur.net is a Git LFS pointer" in output


@pytest.mark.slow
def test_a_shallow_repository_works_by_url(arena, tiny, tmp_path):
    tiny.git("clone", "--quiet", "--depth=1", f"file://{tiny}", str(tmp_path / "shallow"))
    arena("source", "add", "mine", "--repo", f"file://{tmp_path}/shallow", *RECIPE)
    arena("probe", "mine@patch", "--depth", 1)
    tiny.git("-C", str(tmp_path / "shallow"), "fetch", "--quiet", "--unshallow")
    arena("probe", "mine@patch~1", "--depth", 1)
