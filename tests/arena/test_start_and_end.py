"""Tests of how a command's process starts and ends: its imports, threads and garbage collection."""

import os
import subprocess
import sys

import pytest

from tests.support import database_url, mock

pytestmark = pytest.mark.usefixtures("shell")

SLOW_TO_IMPORT = {"apprise", "arena.admin", "httpx", "numpy", "plotly", "rest_framework.fields"}
COMPARE = ("compare", "a", "b", "--games", "2", "--depth", "1", "--max-actions", "4")


@pytest.fixture(autouse=True)
def engines(shell, arena):
    for id in "ab":
        arena("register", id, "--command", mock())


def evaluated_at_exit(expression, arguments, before=""):
    """Run a command in a new process, and return the printed value of `expression` at its exit.

    The process runs the code `before` first.
    """
    script = f"""
import atexit, gc, sys
from arena import cli
{before}
atexit.register(lambda: print({expression}))
cli.main()
"""
    env = os.environ | {"DATABASE_URL": database_url()}
    argv = [sys.executable, "-c", script, *arguments]
    return subprocess.check_output(argv, env=env, text=True, timeout=120).splitlines()[-1]


@pytest.mark.parametrize(
    ("arguments", "also_unneeded"),
    [(("pending",), {"chess", "rich", "runner.cluster"}), (COMPARE, {"rich"})],
)
def test_a_command_imports_no_slow_module_that_it_does_not_need(arguments, also_unneeded):
    loaded = set(evaluated_at_exit("*sys.modules", arguments).split())
    assert "matches.models" in loaded
    assert not loaded & (SLOW_TO_IMPORT | also_unneeded)


@pytest.mark.parametrize("arguments", [("pending",), ("diffsettings",)])
def test_garbage_is_collected_once_a_command_is_loaded(arguments):
    assert evaluated_at_exit("gc.isenabled()", arguments) == "True"


@pytest.mark.slow
def test_a_command_is_woken_when_its_workers_end_its_run():
    never_poll = """
import django, os
os.environ["DJANGO_SETTINGS_MODULE"] = "arena.settings"
django.setup()
from arena.terminal import session
session.POLL_SECONDS = 3600
"""
    assert evaluated_at_exit("'ended'", COMPARE, never_poll) == "ended"


@pytest.mark.skipif(os.cpu_count() == 1, reason="numpy starts no threads on one core")
def test_a_fit_leaves_no_spinning_threads_and_engines_do_not_inherit_that():
    threads = "len(os.listdir('/proc/self/task')), os.environ.get('OPENBLAS_NUM_THREADS')"
    before = "import os; os.environ.pop('OPENBLAS_NUM_THREADS', None)"
    found = evaluated_at_exit(f"'numpy' in sys.modules, {threads}", ["leaderboard"], before)
    assert found == "True 1 None"
