"""Tests that a password in a repository's URL is used, but is in no database and no backup."""

import gzip
import hashlib
import shutil
import sqlite3
import zipfile
from contextlib import closing
from importlib import import_module

import pytest
from django.apps import apps
from django.db import connection

from registry.models import Event, Source
from tests.recorded import DATA
from tests.repositories import RECIPE, Repository, git_server

PASSWORD = "hunter2"


@pytest.fixture
def server(tiny, tmp_path):
    """Yield a git server that serves the `tiny` repository and requires a password."""
    with git_server(tmp_path, f"me:{PASSWORD}") as server:
        yield server


def add_source(arena, server, userinfo=f"me:{PASSWORD}", name="tiny"):
    """Add the repository `name` on `server` as the source "mine", with `userinfo` in its URL."""
    arena("source", "add", "mine", "--repo", f"{server.url_as(userinfo)}/{name}", *RECIPE)


def files_with_the_password(home, password=PASSWORD):
    files = (path for path in home.rglob("*") if path.is_file())
    return [path for path in files if password.encode() in path.read_bytes()]


def test_only_one_private_file_holds_the_password(arena, server, home):
    add_source(arena, server)
    arena("clone", "mine@main", "copy")
    arena("backup", "all.zip")
    with zipfile.ZipFile("all.zip") as backup:
        assert not [name for name in backup.namelist() if PASSWORD.encode() in backup.read(name)]
    [file] = files_with_the_password(home)
    assert (file.parent.name, file.stat().st_mode & 0o077) == ("credentials", 0)
    arena("source", "remove", "mine")
    assert not files_with_the_password(home)


@pytest.mark.parametrize(
    ("userinfo", "login"),
    [("t0ken", "t0ken:"), ("o%27k", "o'k:"), ("me%40work:a%2Fb%20%24c%5Cn", "me@work:a/b $c\\n")],
)
def test_a_token_alone_and_escaped_signs_reach_the_server(arena, server, userinfo, login):
    server.login = login
    add_source(arena, server, userinfo)
    arena("clone", "mine@main", "copy")
    assert Source.objects.get().repo == f"{server.url_as('****')}/tiny"


def test_the_users_own_credential_helper_completes_a_name_and_is_told_no_password(
    arena, server, tmp_path, monkeypatch
):
    kept = tmp_path / "kept"
    (tmp_path / "gitconfig").write_text(f"[credential]\nhelper = store --file={kept}\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    add_source(arena, server)
    assert not kept.exists()
    kept.write_text(f"{server.url_as(f'me:{PASSWORD}')}\n")
    add_source(arena, server, "me")
    arena("clone", "mine@main", "copy")


def test_adding_the_source_again_gives_it_a_lost_or_a_new_password(arena, server, home):
    add_source(arena, server)
    shutil.rmtree(home / "credentials")
    assert "Add source mine again" in arena.refused("clone", "mine@main", "copy")
    add_source(arena, server)
    arena("clone", "mine@main", "copy")
    server.login = "me:changed"
    assert PASSWORD not in arena.refused("clone", "mine@patch", "other")
    add_source(arena, server, "me:changed")
    arena("clone", "mine@patch", "other")


def test_moving_a_source_to_an_address_without_a_login_deletes_its_password(
    arena, server, home, tmp_path
):
    add_source(arena, server)
    arena("source", "update", "mine", "--repo", tmp_path / "tiny")
    assert not files_with_the_password(home)


def test_a_refused_source_leaves_the_password_as_it_was(arena, server):
    add_source(arena, server)
    arena.refused("source", "add", "mine", "--repo", f"{server.url_as('me:no')}/tiny", *RECIPE)
    arena("clone", "mine@main", "copy")


def test_a_submodule_gets_the_password_only_on_the_same_server(arena, server, tmp_path):
    outer = Repository(tmp_path / "outer")
    outer.git("submodule", "add", "../tiny", "src")
    outer.commit("Wrap the engine")
    add_source(arena, server, name="outer")
    arena("clone", "mine@main", "copy")
    with git_server(tmp_path, server.login) as other:
        outer.git("config", "--file", ".gitmodules", "submodule.src.url", f"{other.url}/tiny")
        outer.commit("Move the engine")
        assert "Cannot read the submodule src" in arena.refused("clone", "mine@main", "moved")


def test_the_upgrade_moves_a_stored_password_out_and_the_source_still_fetches(arena, server, home):
    add_source(arena, server)
    arena("clone", "mine@main", "copy")
    url = f"{server.url_as(f'me:{PASSWORD}')}/tiny"
    shutil.rmtree(home / "credentials")
    Source.objects.update(repo=url)
    Event.objects.filter(action="add source").update(detail=f"{url}: make")
    [copy] = (home / "repositories").glob("*/")
    old_copy = copy.rename(copy.with_name(hashlib.sha256(url.encode()).hexdigest()))

    migration = import_module("registry.migrations.0013_source_passwords")
    migration.move_passwords(apps, connection.schema_editor())

    masked = f"{server.url_as('****')}/tiny"
    assert Source.objects.get().repo == masked
    assert Event.objects.get(action="add source").detail == f"{masked}: make"
    assert (old_copy.exists(), copy.exists()) == (False, True)
    arena("clone", "mine@patch", "other")


@pytest.mark.slow
def test_the_password_in_a_released_backup_is_in_no_later_one(shell, tmp_path):
    env = {"DATABASE_URL": "", "ARENA_HOME": tmp_path / "restored"}
    shell("restore", DATA / "format-2" / "backup.zip", **env)
    shell("backup", "all.zip", **env)
    with zipfile.ZipFile("all.zip") as backup:
        assert not [name for name in backup.namelist() if b"open-sesame" in backup.read(name)]
    holders = files_with_the_password(env["ARENA_HOME"], "open-sesame")
    assert [path.parent.name for path in holders] == ["credentials"]


def test_the_backup_of_a_released_database_has_no_password(shell, tmp_path):
    env = {"DATABASE_URL": tmp_path / "old.sqlite3", "ARENA_HOME": tmp_path / "old"}
    with zipfile.ZipFile(DATA / "format-2" / "backup.zip") as backup:
        backup.extractall(env["ARENA_HOME"], [n for n in backup.namelist() if "store/" in n])
    stored = gzip.decompress((DATA / "format-2" / "arena.sqlite3.gz").read_bytes())
    env["DATABASE_URL"].write_bytes(stored)
    with closing(sqlite3.connect(env["DATABASE_URL"])) as old:
        old.executescript("UPDATE registry_event SET reason = 'see https://me:open-sesame@host/'")

    shell("backup", "all.zip", **env)
    with zipfile.ZipFile("all.zip") as backup:
        assert not [name for name in backup.namelist() if b"open-sesame" in backup.read(name)]
        assert b"http://****@127.0.0.1:9/private.git" in backup.read("tables/registry.source.jsonl")
