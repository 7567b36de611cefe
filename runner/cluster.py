"""Run a worker's processes, as the django-q2 cluster of `run`, `serve`, `qcluster` and `worker`.

The command forks a sentinel, which forks the other processes and replaces any that dies:

- The pusher asks `MatchBroker` for tasks. The broker makes one whenever work is waiting.
- Each worker process takes such a task, and plays games in `tasks.play_matches`.
- The monitor runs the ordinary tasks, such as notifications, so that they never wait behind a game.
  In stock django-q2 it stores the results of tasks, but games report their own.

The queues, events and timers that these processes share in stock django-q2 are replaced, because a
lock between processes stays taken when its holder is killed. This is the only module that touches
django-q2's internals, which are the reason that its version is pinned.
"""

import errno
import faulthandler
import gc
import logging
import os
import pickle
import select
import socket
import sys
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress
from datetime import timedelta
from multiprocessing import get_context
from queue import SimpleQueue
from typing import Any, Self
from uuid import uuid4

from django import db
from django.db import transaction
from django.db.models import QuerySet
from django.db.models.functions import Now
from django.db.models.signals import post_save
from django.utils import timezone
from django_q.brokers import Broker
from django_q.cluster import Sentinel
from django_q.conf import Conf
from django_q.models import OrmQ, Task
from django_q.monitor import monitor
from django_q.signing import SignedPackage
from django_q.tasks import async_task
from django_q.worker import worker as worker_loop

from matches.models import Run
from registry.errors import UnavailableError
from registry.games import GAMES
from runner import tasks
from runner.games import rules
from runner.games.errors import StoppedError
from runner.games.process.poller import ProcessPoller, Stop
from runner.lifeline import forking, lifeline
from runner.messages import Death
from runner.services import delivery, retrying, schema
from runner.services.housekeeping import Housekeeping, keep_pruning
from runner.services.retrying import DATABASE_ERRORS, PAUSE, recover, retry_on_db_error
from runner.services.workers import WorkerConfig
from runner.sources import JobSource, SourceDownError, TurnedAwayError

AFTER_FAILURE_SECONDS = 1
SITE_POLL_SECONDS = 1
MAX_MESSAGE = 65536
"""The largest item that a `_Mailbox` carries, in bytes."""
HEARTBEAT_SECONDS = 5
STOP_SECONDS = 90
"""How long the processes get to stop before they are killed.

This is long enough for an engine that learns to save, and for a result to be reported across a
database restart.
"""
TASK_POLL_SECONDS = 0.5
TAKEN_WITHIN_SECONDS = 4
"""How long `ask` waits for a cluster to take its task."""
TASK_LEASE = timedelta(seconds=30)
"""An ordinary task is run again if its cluster does not renew the lease for this long."""
TASK_TIMEOUT_SECONDS = 3600
"""The time limit of an ordinary task that has no `timeout` of its own."""
LONG_QUEUE = f"{Conf.CLUSTER_NAME}-long"
"""The queue of the tasks that take minutes, so that notifications do not wait for them."""
_RUN_TASK = "import django; django.setup(); from runner.cluster import run_task; run_task()"
log = logging.getLogger(__name__)


class Cluster:
    """A context manager that runs one worker's processes during its `with` block.

    Entering signs the worker on and starts the processes and the heartbeat. Leaving stops them and
    signs the worker off. The processes also stop if the calling process dies. Raises
    UnavailableError if the job source cannot be reached, or on leaving if the worker has given up.
    """

    def __init__(self, config: WorkerConfig) -> None:
        self.config = config
        self._fatal_error = ""
        """Why the worker has given up for good, or "" while it can continue."""
        self._fatal_errors, self._ended_runs = _Mailbox(), _Mailbox()
        self._cleanup = ExitStack()
        self._source = tasks.source_for(config, lambda: True)
        self._done = threading.Event()

    def __enter__(self) -> Self:
        try:
            self._source.sign_on()
        except SourceDownError as error:
            raise UnavailableError(str(error)) from None
        db.connections.close_all()
        self._cleanup.enter_context(retrying.on_giving_up(self._fatal_errors.put))
        pipe, self._lifeline_writer = os.pipe()
        self._sentinel = get_context("fork").Process(target=self._run_sentinel, args=(pipe,))
        with forking():
            self._sentinel.start()
        os.close(pipe)
        threading.Thread(target=self._send_heartbeats, daemon=True).start()
        keep_pruning()
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self._lifeline_writer)
        self._sentinel.join()
        self._done.set()
        self._cleanup.close()
        problem = self._read_fatal_error()
        try:
            self._source.sign_off()
        except SourceDownError as error:
            problem = problem or f"The worker has stopped without signing off. {error}"
        if problem and not self.config.url:
            # A newer schema is the better explanation of any other error.
            with suppress(*DATABASE_ERRORS):
                schema.applied()
        if problem:
            raise UnavailableError(problem)

    def is_alive(self) -> bool:
        """Return whether the cluster is still running and none of its processes has given up."""
        return self._sentinel.exitcode is None and not self._read_fatal_error()

    def wait(self, seconds: float) -> None:
        """Sleep for `seconds`, or until one of the cluster's processes ends the foreground run."""
        if not self._ended_runs.empty(seconds):
            self._ended_runs.get()

    def _notify_run_ended(self, instance: Run, **_: object) -> None:
        """Wake `wait` when the foreground run is saved as inactive. This receives `post_save`."""
        if instance.pk == self.config.run and not instance.is_active:
            transaction.on_commit(lambda: self._ended_runs.put(instance.pk))

    def _read_fatal_error(self) -> str:
        """Return the first reason that a process gave for giving up, or "" if none has."""
        if not self._fatal_error and not self._fatal_errors.empty():
            self._fatal_error = str(self._fatal_errors.get())
        return self._fatal_error

    def _run_sentinel(self, pipe: int) -> None:
        """Run the sentinel in the forked process. `pipe` is the read end of the lifeline."""
        os.close(self._lifeline_writer)
        Conf.WORKERS = self.config.jobs
        post_save.connect(self._notify_run_ended, Run)
        # The rules are imported before the fork, so that each worker process need not import them.
        # A foreground command has already imported the rules of its run's game.
        if not self.config.run:
            for game in GAMES:
                rules.of(game)
        tasks.shared_machine(self.config)
        # The objects loaded so far are never freed, so no worker's garbage collector needs to scan
        # them.
        gc.freeze()
        _Sentinel(self.config, pipe).start()

    def _send_heartbeats(self) -> None:
        """Send heartbeats until the cluster stops.

        Log a warning when the worker is drained or paused, loses its site, or takes games again.
        """
        pause, problem = PAUSE, ""
        while not self._done.wait(pause):
            before = problem
            try:
                problem, pause = self._source.heartbeat(), HEARTBEAT_SECONDS
            except TurnedAwayError as error:
                retrying.give_up(str(error))
                break
            except SourceDownError as error:
                # After an outage a worker must send a heartbeat soon, or it is reported as lost.
                pause = 1 if self.config.url else PAUSE
                problem = f"{error} It keeps trying." if self.config.url else problem
            if problem != before:
                log.warning("Worker %s: %s", self.config.name, problem or "It takes games again.")
        self._source.close()


class _Mailbox:
    """A queue between processes that needs no lock, because each item is one datagram."""

    def __init__(self) -> None:
        self._reader, self._writer = socket.socketpair(type=socket.SOCK_DGRAM)
        # On macOS the buffer sizes also limit the size of a message, by default to 2 KB.
        self._writer.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, MAX_MESSAGE)
        self._reader.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2 * MAX_MESSAGE)

    def put(self, item: object) -> None:
        """Send `item`, or drop it if the socket is full.

        Sending to a full socket would block on Linux and fail on macOS. Dropping loses nothing,
        because all tasks are alike and only the first reason for giving up is read.
        """
        try:
            self._writer.send(pickle.dumps(item), socket.MSG_DONTWAIT)
        except OSError as error:
            if error.errno not in (errno.ENOBUFS, errno.EAGAIN):
                raise

    def get(self) -> object:
        return pickle.loads(self._reader.recv(MAX_MESSAGE))  # noqa: S301 (only this cluster writes)

    def qsize(self) -> int:
        return 0 if self.empty() else 1

    def empty(self, seconds: float = 0) -> bool:
        """Return whether there is no item, after waiting up to `seconds` for one."""
        poll = select.poll()
        poll.register(self._reader, select.POLLIN)
        return not poll.poll(seconds * 1000)


class _NoResults:
    """A stand-in for django-q2's result queue that is always empty."""

    def put(self, item: object) -> None:
        """Discard a task's result. A task that plays games has reported them itself."""

    def qsize(self) -> int:
        return 0

    def empty(self) -> bool:
        return True


class _NoTimer:
    """A stand-in for django-q2's shared task timer, which never expires and has no lock.

    Games have their own deadlines, so the sentinel does not need to time their tasks.
    """

    value = -1

    def get_lock(self) -> AbstractContextManager[None]:
        return nullcontext()


class MatchBroker(Broker):  # type: ignore[misc]
    """A django-q2 broker that makes a `play_matches` task whenever the worker has work.

    The match rows are the queue, and no game is ever enqueued as a task. So no game can be
    prefetched, lost or delivered twice, and a new host joins just by starting.
    """

    config: WorkerConfig
    mailbox: _Mailbox
    source: JobSource
    housekeeping: Housekeeping

    def dequeue(self) -> list[tuple[None, str]] | None:
        """Return one signed `play_matches` task if work is waiting, or else pause and return None.

        django-q2's pusher calls this in a loop. No task is made while an earlier one waits in the
        mailbox. A worker with database access also does its housekeeping here.
        """
        config = self.config
        try:
            # A foreground command delivers notifications itself, once its workers have stopped.
            did_housekeeping = not config.url and self.housekeeping.do_if_due()
            if did_housekeeping and not config.run and delivery.needs_task():
                async_task(delivery.deliver_due, save=False)
            if self.mailbox.empty() and self.source.poll():
                return [(None, SignedPackage.dumps(_task(tasks.play_matches, config)))]
        except retrying.BAD_VALUES:
            log.exception("The workers' poll failed.")
        except DATABASE_ERRORS as error:
            recover(error)
            time.sleep(AFTER_FAILURE_SECONDS)
        except schema.NewerDatabaseError as error:
            retrying.give_up(str(error))
        except SourceDownError:
            time.sleep(AFTER_FAILURE_SECONDS)
        except Exception:
            log.exception("The workers' poll failed.")
        if not self.mailbox.empty():
            # An idle process takes the waiting task at once, and then another may be needed.
            time.sleep(Conf.POLL)
        else:
            time.sleep(SITE_POLL_SECONDS if config.url else Conf.POLL * (1 if config.run else 4))
        return None

    def set_stat(self, *_: object) -> None:
        """Do nothing, because the Worker table replaces django-q2's statistics."""


def _task(function: Callable[..., Any], *arguments: object) -> dict[str, Any]:
    """Return a call of `function` in the form that django-q2's worker takes."""
    name = uuid4().hex
    call = {"func": function, "args": arguments, "kwargs": {}}
    return {"id": name, "name": name, "started": timezone.now(), **call}


def ask(function: Callable[..., Any], *arguments: object, seconds: float) -> Any:
    """Run `function(*arguments)` as an ordinary task on a cluster, and return its result.

    Any cluster with database access may take the task, and this call waits for it. Return None if
    no cluster takes the task within `TAKEN_WITHIN_SECONDS`. Raise UnavailableError if the task
    fails, or has no result after `seconds`.
    """
    task = _task(function, *arguments) | {"timeout": int(seconds), "save": True}
    row = OrmQ.objects.create(key=Conf.CLUSTER_NAME, payload=SignedPackage.dumps(task), lock=Now())
    queued = OrmQ.objects.filter(pk=row.pk)
    answers, asked = Task.objects.filter(pk=task["id"]), time.monotonic()
    try:
        while not (answer := answers.first()):
            waited = time.monotonic() - asked
            if waited > TAKEN_WITHIN_SECONDS and queued.filter(lock__lte=Now()).delete()[0]:
                return None
            if waited > seconds:
                raise UnavailableError(f"No answer came within {seconds:g} s.")
            time.sleep(Conf.POLL)
    finally:
        queued.delete()
        answers.delete()
    if not answer.success:
        raise UnavailableError(f"The worker failed: {str(answer.result).splitlines()[0]}")
    return answer.result


def start_long_task(function: Callable[..., Any], *arguments: object) -> int:
    """Queue `function(*arguments)` for a standing worker, with no time limit.

    Return the task's ID. The result of `function` is not kept. If the worker stops or dies, the
    task is run again from the beginning, so it must be safe to repeat.
    """
    task = _task(function, *arguments) | {"timeout": -1, "save": False}
    return int(
        OrmQ.objects.create(key=LONG_QUEUE, payload=SignedPackage.dumps(task), lock=Now()).pk
    )


def long_tasks() -> QuerySet[Any, Any]:
    """Return a subquery for the IDs of the long tasks that are waiting or running."""
    numbers: QuerySet[Any, Any] = OrmQ.objects.filter(key=LONG_QUEUE).values("pk")
    return numbers


def _run_ordinary_tasks(takes_long_ones: bool) -> None:
    """Run the ordinary tasks, and the long ones too if asked, until the cluster stops."""
    if takes_long_ones:
        # A stop does not wait for this thread. Its task runs again when the task's lease expires.
        threading.Thread(target=_run_tasks, args=(LONG_QUEUE, nullcontext()), daemon=True).start()
    _run_tasks(Conf.CLUSTER_NAME, lifeline.working)


def _run_tasks(queue: str, working: AbstractContextManager[Any]) -> None:
    """Run the tasks of `queue` one at a time, until the cluster stops.

    A task is leased only when it can start at once. `working` is held while a task runs.
    """
    due = OrmQ.objects.filter(key=queue, lock__lte=Now()).order_by("id")
    while not lifeline.is_set():
        try:
            if not (row := due.first()):
                lifeline.wait(TASK_POLL_SECONDS)
                continue
            with working:
                if due.filter(pk=row.pk).update(lock=Now() + TASK_LEASE):
                    _supervise(row)
        except DATABASE_ERRORS as error:
            recover(error)
            lifeline.wait(AFTER_FAILURE_SECONDS)


def _supervise(row: OrmQ) -> None:
    """Run the task in `row` in a child process, renew its lease meanwhile, and then delete the row.

    The child is guarded as an engine is, so none of its processes outlives the task or this
    process. If the cluster stops, the task is killed and stays queued.
    """
    queued = OrmQ.objects.filter(pk=row.pk)
    env = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    try:
        with ProcessPoller(lambda: Stop.SOON if lifeline.is_set() else Stop.NO, env) as poller:
            process = poller.spawn([sys.executable, "-P", "-c", _RUN_TASK])
            process.write(f"{row.payload}\n".encode())
            while process.exit_code() is None:
                poller.check_stop()
                poller.await_exit(process, TASK_LEASE.total_seconds() / 3)
                try:
                    queued.update(lock=Now() + TASK_LEASE)
                except DATABASE_ERRORS as error:
                    recover(error)
            if process.exit_code():
                poller.rule_out_shutdown()
                last_line = " ".join(process.stderr_tail()[-1:])
                log.warning("Task %s %s. %s", row.pk, process.describe_exit(), last_line)
    except StoppedError:
        queued.update(lock=Now())
    else:
        retry_on_db_error(queued.delete, lifeline.is_set)


def run_task() -> None:
    """Run the signed task on stdin with django-q2's own worker, and store its result.

    This is the entry point of the child process that `_supervise` starts.
    """
    task = SignedPackage.loads(sys.stdin.readline().strip())
    task["timeout"] = task.get("timeout") or TASK_TIMEOUT_SECONDS
    if task["timeout"] > 0:
        # django-q2's timeout is an exception, which a task may catch or never receive. So the
        # process exits a few seconds later in any case.
        faulthandler.dump_traceback_later(task["timeout"] + 3, exit=True)
    waiting, done = SimpleQueue[object](), SimpleQueue[object]()
    waiting.put(task)
    waiting.put("STOP")
    worker_loop(waiting, done, _NoTimer())
    done.put("STOP")
    monitor(done)


class _Sentinel(Sentinel):  # type: ignore[misc]
    """django-q2's sentinel, changed so that the processes that it starts share no lock."""

    def __init__(self, config: WorkerConfig, pipe: int) -> None:
        broker = MatchBroker()
        super().__init__(lifeline, threading.Event(), uuid4(), broker, start=False)
        lifeline.attach(pipe)
        self.config, self.pipe, self.event_out = config, pipe, lifeline
        self.task_queue, self.result_queue = _Mailbox(), _NoResults()
        self.source = tasks.source_for(config, lambda: True)
        broker.config, broker.mailbox, broker.source = config, self.task_queue, self.source
        broker.housekeeping = Housekeeping()
        if config.run:
            # A foreground run has games waiting, so its first processes need not wait for a poll.
            for _ in range(min(config.jobs, config.timed_threads)):
                self.task_queue.put(_task(tasks.play_matches, config))

    def spawn_worker(self) -> None:
        """Start one process that plays games. django-q2 calls this for each job of the cluster."""
        self.spawn_process(
            worker_loop, self.task_queue, self.result_queue, _NoTimer(), self.timeout
        )

    def spawn_monitor(self) -> Any:
        """Start the process that runs the ordinary tasks. An HTTP worker's process only idles."""
        if self.config.url:
            return self.spawn_process(lifeline.wait)
        return self.spawn_process(_run_ordinary_tasks, not self.config.run)

    def spawn_process(self, target: Callable[..., object], *args: Any) -> Any:
        """Fork a process that runs `target(*args)` and exits when the cluster stops. Return it."""

        def tidy() -> None:
            if target is worker_loop:
                tasks.process_loop(self.config).close_idle_engines()

        def child() -> None:
            lifeline.attach(self.pipe)
            lifeline.exit_when_cut(tidy)
            target(*args)

        with forking():
            process = super().spawn_process(child)
        if target is worker_loop:
            process.timer = args[2]
            self.pool.append(process)
        return process

    def reincarnate(self, process: Any) -> None:
        """Replace a dead process, unless the cluster is stopping.

        The death of a process that plays games is reported, so that its leases end at once.
        """
        if lifeline.wait(0):
            return
        if process in self.pool:
            cause = f"A process of worker {self.config.name} died (exit code {process.exitcode})."
            log.warning("%s It is replaced.", cause)
            with suppress(SourceDownError):
                self.source.heartbeat(Death(process.pid, cause))
        super().reincarnate(process)

    def stop(self) -> None:
        """Stop all processes, killing those that take over `STOP_SECONDS`, and sign off."""
        children = [self.pusher, self.monitor, *self.pool]
        for child in children:
            child.terminate()
        deadline = time.monotonic() + STOP_SECONDS
        for child in children:
            child.join(max(deadline - time.monotonic(), 0))
            child.kill()
        # The command signs off too, but the cluster may be stopping because the command died.
        with suppress(SourceDownError):
            self.source.sign_off()
        db.connections.close_all()
