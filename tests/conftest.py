"""The pytest hooks and the fixtures that all tests share.

Most tests run commands through `arena`, which works in the test's own process, or through `shell`,
which starts real processes. `trio` is `arena` with three engines already registered.
"""

import gc
import lzma
import os
import random
import shutil
import tempfile
import uuid
from functools import cache
from types import SimpleNamespace

import django
import pytest
from django.db import connection, connections
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis_settings

from registry.services import books
from tests.postgres import binaries, private_server
from tests.repositories import listener, tiny  # noqa: F401 (fixtures)
from tests.support import FIVE_D_BUILD, Arena, Shell, marked_processes, wait_until

hypothesis_settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
hypothesis_settings.load_profile("seeded")


def pytest_sessionstart():
    """Prepare the process for running commands, once the suite's settings have been loaded."""
    # Commands that tests start as processes must use the product's settings, not the suite's.
    os.environ.pop("DJANGO_SETTINGS_MODULE", None)
    # Each command that runs in this process would otherwise configure logging twice more.
    django.setup = lambda: None


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Mark as slow every test that starts its own PostgreSQL server."""
    for item in items:
        if "postgres" in item.fixturenames:
            item.add_marker(pytest.mark.slow)


def pytest_collection_finish():
    """Save time by keeping the garbage collector from scanning the loaded modules repeatedly."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """Turn a skip into a failure in CI, which installs everything but the real 5D chess build."""
    report = yield
    if report.skipped and os.environ.get("CI") and FIVE_D_BUILD not in str(report.longrepr):
        report.outcome = "failed"
    return report


@pytest.fixture(scope="session")
def django_db_setup(django_db_setup, django_db_blocker, tmp_path_factory):
    """Extend pytest-django's fixture to return the path of an unused copy of the test database.

    Return None when the suite runs on PostgreSQL.
    """
    if connection.vendor != "sqlite":
        return None
    copy = tmp_path_factory.mktemp("migrated") / "arena.sqlite3"
    with django_db_blocker.unblock(), connection.cursor() as cursor:
        cursor.execute("VACUUM INTO %s", [str(copy)])
    return copy


@pytest.fixture(scope="session")
def new_database(django_db_setup):
    """Return a function that copies a migrated, unused SQLite database to a path and returns it.

    The copy saves a command seconds of migrations. When the suite runs on PostgreSQL there is no
    file to copy, so the command creates the database itself.
    """

    def new_database(path):
        if django_db_setup:
            path.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(django_db_setup, path)
        return path

    return new_database


@pytest.fixture(scope="session", autouse=True)
def cache_built_in_books():
    """Cache the parsed built-in books for the whole session.

    Parsing a built-in book takes most of a second, and each test's database stores the book anew.
    """
    parse, parsed = books.distinct_openings, {}

    def cached_parse(file, draft, check, **options):
        if not draft.name.startswith("built-in") or check or any(options.values()):
            return parse(file, draft, check, **options)
        key = (draft.sha256, draft.game)
        if key not in parsed:
            openings = list(parse(file, draft, check, **options))
            parsed[key] = (openings, draft.size, draft.chess960_line)
        openings, draft.size, draft.chess960_line = parsed[key]
        return iter(openings)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(books, "distinct_openings", cached_parse)
        yield


@pytest.fixture(scope="session", autouse=True)
def shorten_unbalanced_book():
    """Cut the built-in unbalanced book to its first 4,096 lines, in this process only.

    Storing the whole book takes a tenth of a second, which hundreds of tests would spend.
    """

    @cache
    def first_lines(content):
        return b"".join(lzma.decompress(content).splitlines(keepends=True)[:4096])

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(books, "lzma", SimpleNamespace(decompress=first_lines))
        yield


@pytest.fixture(scope="session")
def temporary_folders(tmp_path_factory):
    """Return the folder that holds each test's TMPDIR.

    Calling `tmp_path_factory.mktemp` for each test would get slower with every folder that it
    makes.
    """
    return tmp_path_factory.mktemp("tmp")


@pytest.fixture(autouse=True)
def repeatable_seeds(request, monkeypatch):
    """Make the product's random choices in this process repeatable, by seeding from the test's ID.

    Set ARENA_TEST_SEED to give every test different seeds. Keys and tokens stay random.
    """
    name = f"{request.node.nodeid} {os.environ.get('ARENA_TEST_SEED', '')}"
    rng, seed = random.Random(name), random.Random.seed

    def seed_from_rng(self, given=None, version=2):
        seed(self, rng.getrandbits(64) if given is None else given, version)

    monkeypatch.setattr("secrets.randbits", rng.getrandbits)
    monkeypatch.setattr("secrets.randbelow", rng.randrange)
    monkeypatch.setattr(random.Random, "seed", seed_from_rng)


@pytest.fixture(autouse=True)
def own_temporary_folder(temporary_folders, monkeypatch):
    """Give each test its own TMPDIR.

    Workers share out the CPU cores through a file in TMPDIR, and one test's workers must not wait
    for the workers of another test.
    """
    monkeypatch.setenv("TMPDIR", tempfile.mkdtemp(dir=temporary_folders))
    monkeypatch.setattr(tempfile, "tempdir", None)


@pytest.fixture
def home(settings, tmp_path, monkeypatch):
    """Return a new data directory (ARENA_HOME), and make `tmp_path` the working directory."""
    path = tmp_path / "home"
    (path / "tmp").mkdir(parents=True)
    settings.ARENA_HOME, settings.FILE_UPLOAD_TEMP_DIR = path, path / "tmp"
    monkeypatch.setenv("ARENA_HOME", str(path))
    monkeypatch.chdir(tmp_path)
    return path


@pytest.fixture
def arena(db, home, capsys, monkeypatch):
    """Return an `Arena`, which runs commands in this process: `arena("register", "a", ...)`."""
    # Closing the connections would break the transaction that the test runs in.
    monkeypatch.setattr(connections, "close_all", lambda: None)
    return Arena(capsys)


@pytest.fixture
def mark(monkeypatch):
    """Return a unique value that every process started by the test inherits in its environment.

    `marked_processes` finds processes by that value. The test fails if a marked process is still
    alive a minute after the test has ended.
    """
    value = uuid.uuid4().hex
    monkeypatch.setenv("TEST_MARK", value)
    yield value
    wait_until(lambda: not marked_processes(value), "all processes to end")


@pytest.fixture
def shell(transactional_db, arena, mark, tmp_path):
    """Return a `Shell`, which runs commands as real processes on the test's database.

    The test's writes are committed, so that the processes can see them. Commands that are still
    running at the end of the test are killed.
    """
    shell = Shell(tmp_path, mark)
    yield shell
    shell.end_all()


@pytest.fixture
def trio(arena):
    """Return `arena` with the engines a, b and c registered. Their programs do not exist."""
    for id in "abc":
        arena("register", id, "--command", f"./{id}")
    return arena


@pytest.fixture
def postgres():
    """Yield a PostgreSQL `Server` for this test alone, or skip if PostgreSQL is not installed.

    The test may stop and restart the server.
    """
    if not binaries():
        pytest.skip("PostgreSQL is not installed")
    with private_server() as server:
        yield server
