"""Tests that a database is never migrated by `backup`, under live workers, or without a copy."""

import gzip
import json
import os
import resource
import socket
import sqlite3
import subprocess
import sys
import zipfile
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import psycopg
import pytest
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder

from arena import __version__
from tests.postgres import binaries
from tests.recorded import DATA
from tests.support import ROOT, slow

FORMAT_1 = DATA / "format-1"
# These settings end the process as it records a late migration of `matches`, when many other
# migrations have already run.
KILLED_WHILE_MIGRATING = """
import os
from django.db.models.signals import post_save
from arena.settings import *

def die(instance, **_):
    if getattr(instance, "name", "") == "0013_latest_runs_and_faults":
        os._exit(9)

post_save.connect(die)
"""


class OldDatabase:
    """The first release's data directory and database: PostgreSQL at `url`, or else SQLite."""

    def __init__(self, home, url):
        self.home, self.url, self.file = home, url, home / "arena.sqlite3"
        self.env = {"ARENA_HOME": home, "DATABASE_URL": url}
        with zipfile.ZipFile(FORMAT_1 / "backup.zip") as backup:
            backup.extractall(home, [name for name in backup.namelist() if "store/" in name])
        if url:
            dump = gzip.decompress((FORMAT_1 / "postgres.sql.gz").read_bytes())
            subprocess.run([binaries() / "psql", url], input=dump, capture_output=True, check=True)
        else:
            self.file.write_bytes(gzip.decompress((FORMAT_1 / "arena.sqlite3.gz").read_bytes()))
        self.migrations_at_first = self.migrations()

    def sql(self, statement):
        with closing(psycopg.connect(self.url) if self.url else sqlite3.connect(self.file)) as db:
            cursor = db.execute(statement)
            rows = cursor.fetchall() if cursor.description else None
            db.commit()
            return rows

    def migrations(self):
        return set(self.sql("SELECT app, name FROM django_migrations"))

    def is_unchanged(self):
        """Return whether no migration has been applied since the database was set up."""
        return self.migrations() == self.migrations_at_first

    def copies(self):
        """Return the paths of the safety copies that upgrades have made."""
        return sorted(self.home.glob("*before-*"))

    def hear_from(self, name, seconds_ago=0):
        """Make the database show a running worker `name` that was last seen `seconds_ago`."""
        when = datetime.now(UTC) - timedelta(seconds=seconds_ago)
        self.sql(
            f"UPDATE runner_worker SET name = '{name}', stopped = false, "
            f"last_seen = '{when if self.url else when.replace(tzinfo=None)}' "
            "WHERE id = (SELECT MIN(id) FROM runner_worker)"
        )


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.slow)])
def old(request, tmp_path):
    """Return an `OldDatabase`. A test that uses it runs on SQLite and on PostgreSQL."""
    url = request.getfixturevalue("postgres").url if request.param == "postgresql" else ""
    return OldDatabase(tmp_path / "old", url)


@pytest.fixture
def old_file(tmp_path):
    """Return an `OldDatabase` on SQLite."""
    return OldDatabase(tmp_path / "old", "")


def manifest(backup):
    with zipfile.ZipFile(backup) as archive:
        return json.loads(archive.read("manifest.json"))


def columns(backup):
    """Return the column names of each table in the zip file `backup`."""
    with zipfile.ZipFile(backup) as archive:
        tables = [name for name in archive.namelist() if name.startswith("tables/")]
        return {name: set(json.loads(archive.read(name).splitlines()[0])) for name in tables}


def with_files_up_to(size, env, *arguments):
    """Run a command that cannot make any file larger than `size` bytes, as on a full disk."""
    return subprocess.run(
        [sys.executable, ROOT / "manage.py", *arguments],
        env=os.environ | {name: str(value) for name, value in env.items()},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size)),
        capture_output=True,
        text=True,
        check=False,
    )


@pytest.mark.parametrize("release", sorted(DATA.glob("format-*")), ids=lambda path: path.name)
def test_migrations_after_a_release_come_with_a_higher_version(release):
    def number(version):
        return tuple(map(int, version.split(".")))

    then = manifest(release / "backup.zip")
    if set(map(tuple, then["migrations"])) != set(MigrationLoader(None).graph.leaf_nodes()):
        assert number(__version__) > number(then["version"])


def test_backup_writes_an_old_database_as_its_own_release_would(shell, old):
    shell("backup", "now.zip", **old.env)
    assert old.is_unchanged()
    assert manifest("now.zip")["migrations"] == manifest(FORMAT_1 / "backup.zip")["migrations"]
    assert columns("now.zip") == columns(FORMAT_1 / "backup.zip")


def test_backup_does_not_create_a_database_and_replace_the_last_backup_with_it(shell, trio):
    trio("backup", "b.zip")
    before = Path("b.zip").read_bytes()
    assert "is empty" in shell("backup", "b.zip", code=1, DATABASE_URL="mistyped.sqlite3").err
    assert Path("b.zip").read_bytes() == before


@pytest.mark.slow
@pytest.mark.parametrize("room", [20_000, 33_000], ids=["for nothing", "to read"])
def test_backup_works_when_the_data_disk_is_full(shell, tmp_path, new_database, room):
    env = {"DATABASE_URL": new_database(tmp_path / "full.sqlite3")}
    shell("register", "a", "--command", "./a", **env)
    with closing(sqlite3.connect(env["DATABASE_URL"])) as other:
        if room > 32_768:
            # The write-ahead log is past the limit already, so nothing can be added to it.
            other.executescript("CREATE TABLE filler AS SELECT zeroblob(50000)")
        done = with_files_up_to(room, env, "backup", "b.zip")
    assert (done.returncode, done.stderr) == (0, "")
    with zipfile.ZipFile("b.zip") as backup:
        assert b'"./a"' in backup.read("tables/registry.engine.jsonl")


@pytest.mark.parametrize("command", ["list", slow("migrate")])
@pytest.mark.slow
def test_an_upgrade_keeps_a_private_copy_and_says_where(shell, old_file, command):
    with closing(sqlite3.connect(old_file.file)) as still_open:
        # This change is in the write-ahead log alone, which a copy of the file would miss.
        still_open.executescript("UPDATE registry_engine SET name = 'Latest'")
        stderr = shell(command, **old_file.env).err
    [copy] = old_file.copies()
    assert str(copy) in stderr
    assert copy.stat().st_mode & 0o077 == 0
    assert "copy" not in shell(command, **old_file.env).err
    assert not old_file.is_unchanged()
    old_file.file = copy
    assert old_file.is_unchanged()
    assert old_file.sql("SELECT DISTINCT name FROM registry_engine") == [("Latest",)]


def test_migrating_postgresql_keeps_a_backup_that_restores(shell, postgres, tmp_path):
    old = OldDatabase(tmp_path / "old", postgres.url)
    shell("migrate", "--plan", **old.env)
    assert old.copies() == []
    stderr = shell("migrate", **old.env).err
    [copy] = old.copies()
    assert str(copy) in stderr
    assert columns(copy) == columns(FORMAT_1 / "backup.zip")
    shell("restore", copy, ARENA_HOME=old.home, DATABASE_URL="restored.sqlite3")


def test_nothing_is_migrated_without_room_for_the_copy(old_file):
    done = with_files_up_to(old_file.file.stat().st_size // 2, old_file.env, "list")
    assert done.returncode == 1
    assert "a copy of it cannot be kept" in done.stderr
    assert old_file.is_unchanged()
    assert [*old_file.copies(), *old_file.home.glob(".*")] == []


@pytest.mark.slow
def test_a_killed_upgrade_changes_nothing_and_a_second_try_works(shell, old):
    Path("killed.py").write_text(KILLED_WHILE_MIGRATING)
    shell("migrate", "--settings=killed", "--pythonpath=.", code=9, **old.env)
    assert old.is_unchanged()
    shell("migrate", **old.env)
    shell("verify", **old.env)


@pytest.mark.slow
def test_no_upgrade_while_a_worker_lives(shell, old):
    old.hear_from("far-away:7")
    for command in ["migrate"] if old.url else ["migrate", "serve"]:
        assert "far-away:7" in shell(command, code=1, **old.env).err
    assert old.is_unchanged()
    assert old.copies() == []
    old.hear_from("far-away:7", seconds_ago=31)
    shell("migrate", **old.env)


@pytest.mark.slow
def test_a_killed_worker_of_this_host_does_not_delay_the_upgrade(shell, old_file):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as worker:
        name = f"{socket.gethostname()}:{worker.pid}"
        old_file.hear_from(name)
        assert name in shell("list", code=1, **old_file.env).err
    old_file.hear_from(name)
    shell("list", **old_file.env)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "ready"), [("qcluster", "is ready"), ("serve --jobs 0 --port 0", "Serving")]
)
def test_a_worker_exits_when_the_schema_becomes_newer_than_its_code(shell, command, ready):
    worker = shell.start(*command.split())
    worker.wait_for_output(ready)
    newer = MigrationRecorder.Migration.objects.create(app="matches", name="9999_future")
    try:
        assert "newer than this code" in worker.finish(1, seconds=60).err
    finally:
        newer.delete()


def test_a_command_with_nothing_to_upgrade_does_not_load_the_worker(trio, shell):
    loaded = shell("list", PYTHONPROFILEIMPORTTIME="1").err
    assert "arena.database" in loaded
    assert "runner.games" not in loaded
