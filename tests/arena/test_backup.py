"""Tests of the `backup` and `restore` commands."""

import sqlite3
import zipfile
from contextlib import closing
from datetime import UTC, datetime

import pytest
from knox.models import AuthToken

from matches.models import Match
from tests.recorded import DATA
from tests.support import mock, wait_until

# The commands whose output must be the same before a backup and after its restore.
VIEWS = [
    "leaderboard --include-training",
    "pool list",
    *(f"{view} --all-pools" for view in ("history --limit 999", "list", "gates", "runs")),
]


@pytest.fixture
def history(shell, arena, tmp_path):
    """Fill the database with imported games, a book, a stored artifact, a token and a gate."""
    (tmp_path / "net").write_text("weights")
    arena("import", DATA / "elo-matchmaker.sqlite3")
    arena("pool", "create", "chess", "-m", "1. e4", "--depth", 1)
    arena(
        "register",
        "a",
        "--pool",
        "chess",
        "--command",
        mock("--needs", "net"),
        "--artifact",
        "net",
        "--store",
    )
    arena("clone", "a", "b")
    arena("token", "bot", "--role", "viewer")
    shell("gate", "a", "--against", "b", "--games", 2, code=3)


def views(shell, **env):
    """Return the JSON output of each command in `VIEWS`."""
    return [shell(*view.split(), "--json", **env).json for view in VIEWS]


def test_a_backup_goes_to_postgresql_and_back_unchanged(shell, history, postgres, tmp_path):
    before = views(shell)
    shell("backup", "one.zip")
    there = {"DATABASE_URL": postgres.url, "ARENA_HOME": tmp_path / "there"}
    back = {"DATABASE_URL": "", "ARENA_HOME": tmp_path / "back"}
    shell("restore", "one.zip", **there)
    assert views(shell, **there) == before
    shell("backup", "two.zip", **there)
    shell("restore", "two.zip", **back)
    assert views(shell, **back) == before
    (tmp_path / "net").unlink()
    for env in (there, back):
        shell("run", "--games", 1, "--pool", "chess", **env)
        shell("verify", **env)
        assert "never overwrites" in shell("restore", "one.zip", code=1, **env).err


@pytest.mark.slow
def test_a_backup_made_while_games_run_is_consistent(shell, arena, tmp_path, new_database):
    for id in "abc":
        arena("register", id, "--command", mock())
    running = shell.start(
        "run", "--games", 100_000, "--jobs", 2, "--overlap", "--no-book", "--quiet"
    )
    wait_until(lambda: Match.objects.valid().count() > 20, "some games")
    shell("backup", "live.zip")
    running.stop()
    restored = new_database(tmp_path / "restored.sqlite3")
    for command in (["restore", "live.zip"], ["verify"]):
        shell(*command, DATABASE_URL=restored)


@pytest.mark.parametrize("damage", ["cut", "flipped", "foreign"])
@pytest.mark.slow
def test_a_damaged_backup_restores_nothing(shell, trio, tmp_path, new_database, damage):
    trio("backup", "b.zip")
    path = tmp_path / "b.zip"
    data = bytearray(path.read_bytes())
    engines = zipfile.ZipFile(path).getinfo("tables/registry.engine.jsonl")
    data[engines.header_offset + 120] ^= 0xFF
    path.write_bytes({"cut": data[:-100], "flipped": data, "foreign": b"hello"}[damage])
    empty = {"DATABASE_URL": new_database(tmp_path / "new.sqlite3")}
    assert "Nothing was restored" in shell("restore", "b.zip", code=1, **empty).err
    assert shell("list", "--json", **empty).json == []


def test_a_backup_replaces_no_other_file_and_fails_whole(trio, tmp_path):
    (tmp_path / "notes").write_text("mine")
    assert "is no backup" in trio.refused("backup", "notes")
    assert "Cannot write" in trio.refused("backup", "absent/b.zip")
    trio("backup", "b.zip")
    trio("backup", "b.zip")
    assert (tmp_path / "b.zip").stat().st_mode & 0o077 == 0


@pytest.mark.slow
def test_a_backup_that_lacks_an_artifact_keeps_the_last_good_one(
    shell, arena, history, tmp_path, new_database
):
    arena("backup", "b.zip")
    good = (tmp_path / "b.zip").read_bytes()
    assert "net of b (" in shell("backup", "b.zip", code=1, ARENA_HOME=tmp_path / "worker").err
    assert (tmp_path / "b.zip").read_bytes() == good
    new_database(tmp_path / "new" / "arena.sqlite3")
    new = {"DATABASE_URL": "", "ARENA_HOME": tmp_path / "new"}
    assert "lacked net of b" in shell("restore", "b.zip.incomplete", code=1, **new).err


@pytest.mark.slow
def test_a_restored_token_keeps_the_time_of_its_making(shell, arena, tmp_path):
    arena("token", "bot", "--role", "viewer")
    AuthToken.objects.update(created=datetime(2001, 2, 3, tzinfo=UTC))
    shell("backup", "one.zip")
    shell("restore", "one.zip", DATABASE_URL=tmp_path / "copy.sqlite3")
    with closing(sqlite3.connect(tmp_path / "copy.sqlite3")) as copy:
        [(created,)] = copy.execute("SELECT created FROM knox_authtoken")
    assert created.startswith("2001-02-03")
