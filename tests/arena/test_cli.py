"""Tests of the command line's entry point and of how it chooses the database."""

import shutil
import socket
from pathlib import Path

import psycopg
import pytest
from django.db.migrations.recorder import MigrationRecorder

from arena import cli
from arena.config import home as config_home
from tests.recorded import DATA
from tests.support import ROOT

COMMANDS = [name for names in cli.COMMANDS.values() for name in names]


def test_help_lists_every_command(arena):
    files = {p.stem.replace("_", "-") for p in ROOT.glob("*/management/commands/[a-z]*.py")}
    assert files == {*COMMANDS, "migrate", "changepassword"}
    listed = arena("--help").out
    for name in COMMANDS:
        assert f"\n  {name} " in listed
        assert "usage:" in arena(name, "--help").out


@pytest.mark.parametrize(
    "line", ["frobnicate", "run", "report 1 maybe", "--database", "list \udcff"]
)
def test_a_usage_error_exits_2(arena, line):
    arena(*line.split(), code=2)


@pytest.mark.slow
def test_commands_that_start_together_create_one_private_database(shell, tmp_path):
    path = tmp_path / "new" / "my arena.db"
    jobs = [shell.start("--database", path, "register", id, "--command", "sh") for id in "abc"]
    assert [job.finish().err for job in jobs] == [""] * 3
    assert len(shell(f"--database=sqlite:///{path}", "list", "--json").json) == 3
    for private in (path, tmp_path / "home" / "secret_key"):
        assert private.stat().st_mode & 0o077 == 0


def test_the_old_tools_database_is_left_untouched_with_a_pointer(shell, arena):
    Path("logs").mkdir()
    old = Path(shutil.copy(DATA / "elo-matchmaker.sqlite3", "logs"))
    for command in ("list", "migrate"):
        assert "import" in shell("--database", old, command, code=1).err
    assert old.read_bytes() == (DATA / old.name).read_bytes()
    done = arena("list", "--json")
    assert (done.json, f"import {old}" in done.err) == ([], True)


def test_a_database_that_cannot_be_used_gets_one_line(shell, tmp_path):
    (tmp_path / "notes.txt").write_text("no database" * 20)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        nobody = f"postgres://arena:hunter2@127.0.0.1:{closed.getsockname()[1]}/arena"
        for where in (nobody, "notes.txt", "mysql://x/y"):
            [line] = shell("--database", where, "qcluster", code=1).err.splitlines()
            assert "database" in line
            assert "hunter2" not in line


def test_code_older_than_the_database_refuses_to_start(arena):
    MigrationRecorder.Migration.objects.create(app="matches", name="9999_future")
    assert "newer than this code" in arena.refused("qcluster")


def test_code_newer_than_a_shared_database_refuses_to_start(shell, postgres):
    shell("list", DATABASE_URL=postgres.url)
    with psycopg.connect(postgres.url) as database:
        database.execute("DELETE FROM django_migrations WHERE name = '0002_roles'")
    assert "migrate" in shell("qcluster", code=1, DATABASE_URL=postgres.url).err


@pytest.mark.parametrize(
    ("typed", "named"),
    [("../manage.py", "python ../manage.py"), ("bin/arena", "arena"), ("old/arena", "old/arena")],
)
def test_hints_name_the_program_as_it_was_started(monkeypatch, typed, named):
    monkeypatch.setattr("sys.argv", [typed])
    monkeypatch.setattr("shutil.which", lambda _: "bin/arena")
    assert config_home._program() == named
