"""Tests of the time zone setting and of the ways to connect to PostgreSQL."""

import sys
import zoneinfo
from urllib.parse import quote

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.db.utils import ConnectionHandler

from arena.config import environment
from tests.postgres import binaries, private_server
from tests.proxies import pgbouncer
from tests.support import mock

OUR_TIMEOUTS = {"lock_timeout": "30s", "idle_in_transaction_session_timeout": "20s"}


@pytest.fixture(scope="module")
def server():
    if not binaries():
        pytest.skip("PostgreSQL is not installed")
    with private_server() as server:
        yield server


@pytest.fixture
def session(django_db_blocker):
    """Return a function that connects to a database URL and returns the session's settings.

    The extra key "client" holds the client's address, which is None on a Unix socket.
    """

    def session(url):
        connection = ConnectionHandler({"default": environment.database(url)})["default"]
        with django_db_blocker.unblock():
            with connection.cursor() as cursor:
                cursor.execute("SHOW ALL")
                found = {name: value for name, value, _ in cursor.fetchall()}
                cursor.execute("SELECT inet_client_addr()")
                found["client"] = cursor.fetchone()[0]
            connection.close()
        return found

    return session


@pytest.mark.parametrize("name", ["Mars/Olympus", "Europe", "../etc", "/UTC", "zone.tab", "+02:00"])
def test_an_unknown_time_zone_is_named(name):
    with pytest.raises(ImproperlyConfigured, match="ARENA_TIME_ZONE is") as refusal:
        environment.time_zone(name)
    assert name in str(refusal.value)


def test_a_mistyped_time_zone_gets_one_line_with_the_right_name(shell):
    [line] = shell("list", code=1, ARENA_TIME_ZONE="america/new york").err.splitlines()
    assert "America/New_York" in line


def test_missing_zone_data_names_the_package(monkeypatch):
    monkeypatch.setitem(sys.modules, "tzdata", None)
    monkeypatch.setitem(sys.modules, "tzdata.zoneinfo", None)
    zoneinfo.reset_tzpath([])
    zoneinfo.ZoneInfo.clear_cache()
    try:
        with pytest.raises(ImproperlyConfigured, match=r"no time zone data.*tzdata"):
            environment.time_zone("UTC")
    finally:
        zoneinfo.reset_tzpath()


def test_a_missing_psycopg_says_how_to_install_it(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(ImproperlyConfigured, match=r"pip install .psycopg\[binary\]"):
        environment.database(f"postgres:///arena?host={tmp_path}")


@pytest.mark.slow
def test_options_in_the_url_keep_our_timeouts_unless_they_name_one(server, session):
    found = session(f"{server.url}?options={quote('-c work_mem=7MB')}")
    assert found.items() >= (OUR_TIMEOUTS | {"work_mem": "7MB"}).items()
    found = session(f"{server.url}?options={quote('-c lock_timeout=5s')}")
    assert found.items() >= (OUR_TIMEOUTS | {"lock_timeout": "5s"}).items()


@pytest.mark.parametrize(
    "form",
    [
        "postgres:///postgres?host={folder}&port={port}&user=arena&password={password}",
        "postgres://arena:{password}@:{port}/postgres?host={folder}",
        "postgres://arena:{password}@127.0.0.1:{port}/postgres?host={encoded}",
        "postgresql://arena:{password}@{encoded}:{port}/postgres",
    ],
)
@pytest.mark.slow
def test_a_socket_host_works(server, session, form):
    folder, encoded = server.sockets, quote(str(server.sockets), safe="")
    url = form.format(folder=folder, encoded=encoded, port=server.port, password=server.password)
    assert session(url).items() >= (OUR_TIMEOUTS | {"client": None}).items()


# This script stalls for a second at the last row of a bulk update, inside a transaction that may be
# idle for only 300 ms.
FREEZING_BETWEEN_ROWS = """
import time
from django.db import connection, transaction
from matches.models import bulk
from registry.models import Pool

class Late(str):
    pass

pools = Pool.objects.bulk_create(Pool(name=str(n)) for n in range(1001))
pools[-1].controller = Late("x")
field = Pool._meta.get_field("controller")
field.get_prep_value = lambda value: time.sleep(isinstance(value, Late)) or str(value)

with transaction.atomic(), connection.cursor() as cursor:
    cursor.execute("SET LOCAL idle_in_transaction_session_timeout = 300")
    bulk.update(pools, "controller")
"""


def test_a_process_that_freezes_while_it_writes_many_rows_loses_its_locks(postgres, shell):
    shell("list", DATABASE_URL=postgres.url)
    stderr = shell("shell", "-c", FREEZING_BETWEEN_ROWS, DATABASE_URL=postgres.url, code=1).err
    assert "idle-in-transaction timeout" in stderr


@pytest.mark.slow
def test_a_run_and_a_backup_work_through_pgbouncer(server, session, shell):
    with pgbouncer(server) as url:
        assert session(url).items() >= OUR_TIMEOUTS.items()
        shell("register", "a", "--command", mock("--random", "{seed}"), DATABASE_URL=url)
        shell("clone", "a", "b", DATABASE_URL=url)
        shell("run", "--games", 2, "--depth", 1, "--max-actions", 4, "--jobs", 1, DATABASE_URL=url)
        shell("backup", "arena.zip", DATABASE_URL=url)
    shell("restore", "arena.zip", DATABASE_URL="copy.sqlite3")
    games = shell("history", "--json", DATABASE_URL="copy.sqlite3").json
    assert [game["status"] for game in games] == ["completed"] * 2
