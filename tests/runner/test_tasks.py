"""Tests that a real worker runs ordinary django-q2 tasks beside its games."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone
from django_q.models import OrmQ, Task
from django_q.tasks import async_task, result

from matches.models import Match
from registry.errors import UnavailableError
from runner import cluster
from tests.runner.conftest import await_running
from tests.support import ROOT, database_url, marked_processes, wait_until


@pytest.fixture(autouse=True)
def shared_secret_key(settings, monkeypatch):
    """Give started commands this process's secret key, with which django-q2 signs its tasks."""
    monkeypatch.setenv("ARENA_SECRET_KEY", settings.SECRET_KEY)


def sleepers(shell):
    """Return the command lines of the test's `sleep 3600` processes that are still running."""
    return [line for line in marked_processes(shell.mark).values() if line.startswith("sleep 3600")]


@pytest.mark.slow
def test_tasks_run_while_every_slot_plays_and_no_bad_one_stops_the_next(
    shell, arena, register, release_file
):
    register(a=["--wait-for", release_file], b=[])
    job = shell.start("run", "--games", 1)
    await_running(1)
    async_task("os._exit", 3)
    overdue = async_task("subprocess.call", ["sh", "-c", "sleep 3600 & sleep 3600"], timeout=1)
    large = async_task("builtins.len", "x" * 500_000)
    wait_until(lambda: not OrmQ.objects.exists(), "the tasks")
    assert result(large) == 500_000
    assert "exceeded maximum timeout" in Task.objects.get(pk=overdue, success=False).result
    assert not sleepers(shell)
    assert Match.objects.get().status == "running"
    release_file.touch()
    assert "exited with code 3" in job.finish().err


@pytest.mark.slow
def test_a_stop_ends_a_task_at_once_and_leaves_it_queued_and_a_kill_leaves_no_process(shell):
    async_task("subprocess.call", ["sleep", "3600"])
    for number in (signal.SIGTERM, signal.SIGKILL):
        worker = shell.start("qcluster")
        wait_until(lambda: sleepers(shell), "the task to start")
        assert OrmQ.objects.get().lock > timezone.now()
        os.killpg(worker.pid, number)
        worker.finish(0 if number == signal.SIGTERM else -9)
        wait_until(lambda: not marked_processes(shell.mark), "every process to end")
        # After a kill, the task waits until its lease runs out.
        assert (OrmQ.objects.get().lock > timezone.now()) == (number == signal.SIGKILL)


def test_a_long_tasks_lease_is_renewed(shell, monkeypatch, release_file):
    monkeypatch.setattr(cluster, "TASK_LEASE", timedelta(seconds=0.3))
    monkeypatch.setenv("DJANGO_SETTINGS_MODULE", "arena.settings")
    monkeypatch.setenv("DATABASE_URL", database_url())
    async_task("subprocess.call", ["sh", "-c", f"until [ -e {release_file} ]; do sleep 0.05; done"])
    row = OrmQ.objects.get()
    with ThreadPoolExecutor(1) as thread:
        thread.submit(cluster._supervise, row)
        thread.submit(lambda: connection.close())  # noqa: PLW0108 (that thread's connection)
        try:
            later = row.lock + timedelta(seconds=0.9)
            wait_until(OrmQ.objects.filter(lock__gt=later).exists, "renewals", 10)
        finally:
            release_file.touch()
    assert (OrmQ.objects.count(), Task.objects.get().success) == (0, True)


@pytest.mark.slow
def test_a_task_signed_with_another_key_is_left_for_a_host_that_has_it(shell):
    env = os.environ | {"DATABASE_URL": database_url(), "ARENA_SECRET_KEY": "another host's"}
    queueing = "import django; django.setup(); from django_q.tasks import async_task; "
    queueing += "async_task('math.floor', 1.5)"
    env["DJANGO_SETTINGS_MODULE"] = "arena.settings"
    subprocess.run([sys.executable, "-c", queueing], env=env, cwd=ROOT, check=True)
    foreign = OrmQ.objects.values_list("pk", "lock").get()
    async_task("math.floor", 2.5)
    worker = shell.start("qcluster")
    wait_until(lambda: OrmQ.objects.count() == 1, "its own task")
    worker.stop().expect(0)
    assert OrmQ.objects.values_list("pk", "lock").get() == foreign
    assert Task.objects.get().result == 2


@pytest.mark.slow
def test_a_question_is_answered_by_a_cluster_and_leaves_no_row(shell, monkeypatch):
    monkeypatch.setattr(cluster, "TAKEN_WITHIN_SECONDS", 60)
    worker = shell.start("qcluster")
    assert cluster.ask(os.getpid, seconds=60) not in (None, os.getpid())
    with pytest.raises(UnavailableError, match="invalid literal"):
        cluster.ask(int, "many", seconds=60)
    worker.stop()
    assert not OrmQ.objects.exists()
    assert not Task.objects.exists()
