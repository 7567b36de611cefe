"""Tests of what other users of the machine can read in a data directory that is open to them."""

import io
import os
import stat

import pytest

from arena.config.home import directory
from registry.services import store
from tests.support import mock

SHA256 = "ab" * 32
RUN = "logs/20260131-235959-run-7"


@pytest.fixture
def open_home(tmp_path, monkeypatch):
    """Yield a data directory that all users may read, with the usual umask of 022 in force."""
    previous = os.umask(0o022)
    path = tmp_path / "open"
    path.mkdir()
    monkeypatch.setenv("ARENA_HOME", str(path))
    yield path
    os.umask(previous)


def create(home, *names):
    for name in names:
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).touch()


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def readable(home):
    """Return the relative paths of the files in `home` that another user can reach and read."""
    found = set()
    for path in home.rglob("*"):
        name = path.relative_to(home)
        reachable = all(mode(home / folder) & 0o011 for folder in name.parents)
        if path.is_file() and reachable and mode(path) & 0o044:
            found.add(str(name))
    return found


@pytest.mark.slow
def test_playing_leaves_nothing_readable_and_engines_keep_the_umask(shell, open_home, tmp_path):
    there = {"ARENA_HOME": open_home, "DATABASE_URL": ""}
    shell("migrate", **there)
    assert readable(open_home) == set()
    (tmp_path / "net.bin").write_text("weights")
    command = f"sh -c 'touch made; exec {mock()}' {{artifact:net.bin}}"
    shell("register", "a", "--command", command, "--artifact", "net.bin", "--store", **there)
    shell("clone", "a", "b", **there)
    shell("run", "--games", 1, "--depth", 1, "--max-actions", 2, "--jobs", 1, **there)
    for pattern in ("store/*", "cache/*/net.bin"):
        assert list(open_home.glob(pattern))
    assert readable(open_home) == set()
    assert (mode(open_home), mode(tmp_path / "made")) == (0o755, 0o644)


def test_what_was_left_open_is_closed(open_home):
    create(open_home, f"store/{SHA256}", f"cache/{SHA256}/net.bin", f"{RUN}/match-000001/game.log")
    create(open_home, "tmp/tmpk2_x81ab/incoming", "work/learned.bin", "secret_key", "notes.txt")
    create(open_home, "arena.sqlite3", "arena.sqlite3-wal", "arena.sqlite3-shm")
    directory()
    assert readable(open_home) == {"notes.txt"}
    assert mode(open_home) == 0o755


@pytest.mark.parametrize(
    "theirs",
    [
        {"work/plan.txt"},
        {"work/plan.txt", "tmp/draft.txt", "logs/cron.log", "store/list.txt", "cache/page.html"},
        {"work/plan.txt", "pictures/cat.png"},
    ],
)
def test_someones_own_folders_keep_their_modes(open_home, theirs):
    create(open_home, *theirs, f"store/{SHA256}", f"cache/{SHA256}/net.bin", f"{RUN}/game.log")
    if "pictures/cat.png" in theirs:
        (open_home / "tmp").mkdir()
    directory()
    directory()
    assert readable(open_home) == theirs


def test_a_folder_for_everyone_keeps_its_mode_even_when_empty(open_home):
    (open_home / "tmp").mkdir()
    (open_home / "tmp").chmod(0o1777)
    assert mode(directory() / "tmp") == 0o1777


def test_new_files_are_private_in_open_folders(open_home, home):
    create(home, "store/list.txt", "cache/page.html")
    home.chmod(0o755)
    store.local_copy(store.StoredFile("net.bin", store.put(io.BytesIO(b"weights"))))
    assert readable(home) == {"store/list.txt", "cache/page.html"}


@pytest.mark.slow
def test_a_named_database_is_closed_only_inside_the_data_directory(shell, open_home, tmp_path):
    inside, outside = open_home / "team.db", tmp_path / "team.db"
    for path in (inside, outside):
        path.touch(0o644)
        shell("--database", path, "showmigrations", "arena", ARENA_HOME=open_home)
    assert (mode(inside), mode(outside)) == (0o600, 0o644)
