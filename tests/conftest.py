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
    """The suite's settings are loaded. Commands that it starts use the product's own."""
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
    """Keep the garbage collector from going through the loaded modules again and again."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """CI installs everything that tests need, so there a skip is a failure."""
    report = yield
    if report.skipped and os.environ.get("CI") and FIVE_D_BUILD not in str(report.longrepr):
        report.outcome = "failed"
    return report


@pytest.fixture(scope="session")
def django_db_setup(django_db_setup, django_db_blocker, tmp_path_factory):
    """Return a copy of the test database, made before any test uses it. None on PostgreSQL."""
    if connection.vendor != "sqlite":
        return None
    copy = tmp_path_factory.mktemp("migrated") / "arena.sqlite3"
    with django_db_blocker.unblock(), connection.cursor() as cursor:
        cursor.execute("VACUUM INTO %s", [str(copy)])
    return copy


@pytest.fixture(scope="session")
def new_database(django_db_setup):
    """Return a function that puts a migrated, unused SQLite database at a path, and returns it.

    That spares a command seconds of migrations. When the suite runs on PostgreSQL there is no
    file to copy, and the command creates the database itself.
    """

    def new_database(path):
        if django_db_setup:
            path.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(django_db_setup, path)
        return path

    return new_database


@pytest.fixture(scope="session", autouse=True)
def built_in_books_are_parsed_once():
    """Parsing a built-in book takes most of a second, and each test's database stores it anew."""
    parse, parsed = books.distinct_openings, {}

    def remembered(file, draft, check, **options):
        if not draft.name.startswith("built-in") or check or any(options.values()):
            return parse(file, draft, check, **options)
        key = (draft.sha256, draft.game)
        if key not in parsed:
            openings = list(parse(file, draft, check, **options))
            parsed[key] = (openings, draft.size, draft.chess960_line)
        openings, draft.size, draft.chess960_line = parsed[key]
        return iter(openings)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(books, "distinct_openings", remembered)
        yield


@pytest.fixture(scope="session", autouse=True)
def the_unbalanced_book_is_cut_short():
    """Storing all its openings takes a tenth of a second, which hundreds of tests would spend."""

    @cache
    def first_lines(content):
        return b"".join(lzma.decompress(content).splitlines(keepends=True)[:4096])

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(books, "lzma", SimpleNamespace(decompress=first_lines))
        yield


@pytest.fixture(scope="session")
def temporary_folders(tmp_path_factory):
    """The parent of each test's TMPDIR. `mktemp` itself gets slower with every folder it makes."""
    return tmp_path_factory.mktemp("tmp")


@pytest.fixture(autouse=True)
def luck_is_the_same_in_every_run(request, monkeypatch):
    """Draw the seeds that the product chooses in this process from the test's name.

    ARENA_TEST_SEED gives every test other luck. Keys and tokens stay random.
    """
    name = f"{request.node.nodeid} {os.environ.get('ARENA_TEST_SEED', '')}"
    lot, seed = random.Random(name), random.Random.seed

    def seed_from_the_lot(self, given=None, version=2):
        seed(self, lot.getrandbits(64) if given is None else given, version)

    monkeypatch.setattr("secrets.randbits", lot.getrandbits)
    monkeypatch.setattr("secrets.randbelow", lot.randrange)
    monkeypatch.setattr(random.Random, "seed", seed_from_the_lot)


@pytest.fixture(autouse=True)
def own_temporary_folder(temporary_folders, monkeypatch):
    """Workers share the cores through a file there, and must not wait for those of other tests."""
    monkeypatch.setenv("TMPDIR", tempfile.mkdtemp(dir=temporary_folders))
    monkeypatch.setattr(tempfile, "tempdir", None)


@pytest.fixture
def home(settings, tmp_path, monkeypatch):
    """A data directory and a working directory of the test's own."""
    path = tmp_path / "home"
    (path / "tmp").mkdir(parents=True)
    settings.ARENA_HOME, settings.FILE_UPLOAD_TEMP_DIR = path, path / "tmp"
    monkeypatch.setenv("ARENA_HOME", str(path))
    monkeypatch.chdir(tmp_path)
    return path


@pytest.fixture
def arena(db, home, capsys, monkeypatch):
    """Runs commands in this process."""
    monkeypatch.setattr(connections, "close_all", lambda: None)
    return Arena(capsys)


@pytest.fixture
def mark(monkeypatch):
    """Marks every process that the test starts, and fails the test if one outlives it."""
    value = uuid.uuid4().hex
    monkeypatch.setenv("TEST_MARK", value)
    yield value
    wait_until(lambda: not marked_processes(value), "all processes to end")


@pytest.fixture
def shell(transactional_db, arena, mark, tmp_path):
    """Runs commands as real processes, on the test's database."""
    shell = Shell(tmp_path, mark)
    yield shell
    shell.end_all()


@pytest.fixture
def trio(arena):
    """Three engines that are never started."""
    for id in "abc":
        arena("register", id, "--command", f"./{id}")
    return arena


@pytest.fixture
def postgres():
    """A server of the test's own, which it may stop."""
    if not binaries():
        pytest.skip("PostgreSQL is not installed")
    with private_server() as server:
        yield server
