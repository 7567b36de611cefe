"""Tests that a transient database error is retried, and that any other error is not."""

import sqlite3
from contextlib import closing, contextmanager

import psycopg
import pytest
from django import db
from django.db import connection
from django.db.utils import ConnectionHandler
from django.test.utils import CaptureQueriesContext

from arena.config import environment
from matches.models import Match
from runner.services import retrying
from tests.browser import address_of
from tests.support import mock


@pytest.fixture
def failure_of(django_db_blocker):
    """Return a function that runs SQL statements on a new connection, and returns their error.

    Its first argument is the database's path or URL.
    """

    def failure_of(where, *statements):
        other = ConnectionHandler({"default": environment.database(str(where))})["default"]

        def run():
            with other.cursor() as cursor:
                for statement in statements:
                    cursor.execute(statement)

        with django_db_blocker.unblock(), closing(other), pytest.raises(db.Error) as raised:
            run()
        return raised.value

    return failure_of


@contextmanager
def renamed_column(table, column):
    """Rename `column` during the `with` block, so that queries which use it fail every time."""
    rename = f"ALTER TABLE {table} RENAME COLUMN {{}} TO {{}}"
    with connection.cursor() as cursor:
        cursor.execute(rename.format(column, "elsewhere"))
        try:
            yield
        finally:
            cursor.execute(rename.format("elsewhere", column))


def test_sqlites_errors_are_sorted(failure_of, tmp_path):
    path = tmp_path / "a.sqlite3"
    create = "CREATE TABLE t AS SELECT zeroblob(99999)"
    assert retrying.is_transient(failure_of(path, "PRAGMA max_page_count=1", create))
    with closing(sqlite3.connect(path)) as holder:
        holder.execute("BEGIN IMMEDIATE")
        assert retrying.is_transient(failure_of(path, "PRAGMA busy_timeout=0", create))
    assert not retrying.is_transient(failure_of(path, "SELECT * FROM absent"))
    assert not retrying.is_transient(failure_of(path, "SELEKT"))
    assert not retrying.is_transient(failure_of(path, "PRAGMA query_only=1", create))
    path.write_text("no database" * 20)
    assert not retrying.is_transient(failure_of(path, create))


def test_postgresqls_errors_are_sorted(failure_of, postgres):
    url = postgres.url
    assert retrying.is_transient(failure_of(url, "SELECT pg_terminate_backend(pg_backend_pid())"))
    with psycopg.connect(url) as holder:
        holder.execute("SELECT pg_advisory_lock(1)")
        assert retrying.is_transient(
            failure_of(url, "SET lock_timeout=1", "SELECT pg_advisory_lock(1)")
        )
    assert not retrying.is_transient(failure_of(url, "SELECT * FROM absent"))
    postgres.control("stop")
    refused = failure_of(url, "SELECT 1")
    postgres.control("start")
    assert retrying.is_transient(refused)


def test_a_rollback_that_fails_after_a_full_disk_can_pass(failure_of, tmp_path):
    path = tmp_path / "a.sqlite3"
    full = failure_of(path, "PRAGMA max_page_count=1", "CREATE TABLE t AS SELECT zeroblob(99999)")
    try:
        raise full
    except db.Error:
        assert retrying.is_transient(failure_of(path, "ROLLBACK TO SAVEPOINT gone"))


def test_an_error_that_cannot_pass_is_tried_once(failure_of, tmp_path):
    error, tries = failure_of(tmp_path / "a.sqlite3", "SELEKT"), []

    def action():
        tries.append(error)
        raise error

    with pytest.raises(db.Error):
        retrying.retry_on_db_error(action, patience=1)
    assert len(tries) == 1


@pytest.mark.slow
def test_a_worker_that_can_never_store_a_result_exits_and_hands_its_game_back(shell, arena):
    for id in "ab":
        arena("register", id, "--command", mock())
    arena("run", "--games", 1, "--depth", 1, "--max-actions", 2, "--detach")
    with renamed_column("matches_gamerecord", "log"):
        assert "error: The database cannot be used" in shell.start("qcluster").finish(1, 60).err
    assert Match.objects.get().status == Match.Status.SCHEDULED


@pytest.mark.slow
def test_an_http_worker_exits_when_its_site_can_never_store_a_result(shell, arena, tmp_path):
    for id in "ab":
        arena("register", id, "--command", mock())
    arena("run", "--games", 1, "--depth", 1, "--max-actions", 2, "--detach")
    token = arena("token", "far", "--role", "controller").out.strip()
    far = {"ARENA_HOME": tmp_path / "far", "ARENA_TOKEN": token, "DATABASE_URL": ""}
    serve = shell.start("serve", "--port", 0, "--jobs", 0)
    with renamed_column("matches_gamerecord", "log"):
        worker = shell.start("worker", "--url", address_of(serve), **far)
        assert "The database cannot be used until somebody repairs it" in worker.finish(1, 60).err
    serve.stop()
    assert Match.objects.get().result == ""


def test_the_site_does_not_invite_another_try_of_what_cannot_pass(
    db, client, monkeypatch, failure_of, tmp_path
):
    error = failure_of(tmp_path / "a.sqlite3", "SELEKT")

    def broken():
        raise error

    with monkeypatch.context() as patch:
        patch.setattr(connection, "cursor", broken)
        response = client.get("/health/")
    assert (response.status_code, response.has_header("Retry-After")) == (500, False)


def test_scheduling_needs_no_returning_clause_on_an_old_sqlite(trio, monkeypatch):
    if connection.vendor == "sqlite":
        # Django reads these features from SQLite's version. They are false before 3.35.
        for feature in ("can_return_columns_from_insert", "can_return_rows_from_bulk_insert"):
            monkeypatch.setattr(type(connection.features), feature, False)
            monkeypatch.delitem(vars(connection.features), feature, raising=False)
    with CaptureQueriesContext(connection) as queries:
        assert len(trio.schedule(2)) == 2
    returning = any("RETURNING" in query["sql"] for query in queries)
    assert returning == (connection.vendor != "sqlite")
