"""The django-q2 cluster behind `run`, `serve`, `qcluster` and `worker`.

This is the only module that touches django-q2's internals, which is why its version is pinned.
Its sentinel, pusher and workers play the games. What they share is replaced, because any lock
between processes stays taken when its holder is killed. Games leave no result for its monitor,
so the process in that place runs the ordinary tasks, which therefore never wait behind a game.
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
HEARTBEAT_SECONDS = 5
# Long enough for an engine that learns to save, and for a result to outlast a database restart.
STOP_SECONDS = 90
TASK_POLL_SECONDS = 0.5
TAKEN_WITHIN_SECONDS = 4
TASK_LEASE = timedelta(seconds=30)
# For an ordinary task that names no `timeout` of its own.
TASK_TIMEOUT_SECONDS = 3600
# Tasks that take minutes have a queue of their own, so that notifications do not wait for them.
LONG_QUEUE = f"{Conf.CLUSTER_NAME}-long"
_RUN_TASK = "import django; django.setup(); from runner.cluster import run_task; run_task()"
log = logging.getLogger(__name__)


class Cluster:
    """Workers for as long as the `with` block, or the process, lasts."""

    def __init__(self, config: WorkerConfig) -> None:
        self.config = config
        self._refusal = ""
        """Why this worker cannot go on, whatever it tries."""
        self._refusals, self._endings = _Mailbox(), _Mailbox()
        self._cleanup = ExitStack()
        self._source = tasks.source_for(config, lambda: True)
        self._done = threading.Event()

    def __enter__(self) -> Self:
        try:
            self._source.sign_on()
        except SourceDownError as error:
            raise UnavailableError(str(error)) from None
        db.connections.close_all()
        self._cleanup.enter_context(retrying.on_giving_up(self._refusals.put))
        pipe, self._holder = os.pipe()
        self._sentinel = get_context("fork").Process(target=self._guard, args=(pipe,))
        with forking():
            self._sentinel.start()
        os.close(pipe)
        threading.Thread(target=self._beat, daemon=True).start()
        keep_pruning()
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self._holder)
        self._sentinel.join()
        self._done.set()
        self._cleanup.close()
        trouble = self._read_refusal()
        try:
            self._source.sign_off()
        except SourceDownError as error:
            trouble = trouble or f"The worker has stopped without signing off. {error}"
        if trouble and not self.config.url:
            # A newer schema is the better explanation of any other error.
            with suppress(*DATABASE_ERRORS):
                schema.applied()
        if trouble:
            raise UnavailableError(trouble)

    def is_alive(self) -> bool:
        return self._sentinel.exitcode is None and not self._read_refusal()

    def wait(self, seconds: float) -> None:
        """Sleep for this long, or until one of the cluster's processes has ended its run."""
        if not self._endings.empty(seconds):
            self._endings.get()

    def _tell_of_ending(self, instance: Run, **_: object) -> None:
        if instance.pk == self.config.run and not instance.is_active:
            transaction.on_commit(lambda: self._endings.put(instance.pk))

    def _read_refusal(self) -> str:
        if not self._refusal and not self._refusals.empty():
            self._refusal = str(self._refusals.get())
        return self._refusal

    def _guard(self, pipe: int) -> None:
        os.close(self._holder)
        Conf.WORKERS = self.config.jobs
        post_save.connect(self._tell_of_ending, Run)
        # The rules are imported here, so that the forked workers need not each import them. The
        # command of a run has imported the rules of that run's game already.
        if not self.config.run:
            for game in GAMES:
                rules.of(game)
        tasks.shared_machine(self.config)
        # What is loaded by now stays, so the collector need not go through it in every worker.
        gc.freeze()
        _Sentinel(self.config, pipe).start()

    def _beat(self) -> None:
        """It tells the operator when the worker loses or regains its source, or is drained."""
        pause, trouble = PAUSE, ""
        while not self._done.wait(pause):
            before = trouble
            try:
                trouble, pause = self._source.heartbeat(), HEARTBEAT_SECONDS
            except TurnedAwayError as error:
                retrying.give_up(str(error))
                break
            except SourceDownError as error:
                # After an outage the living have only a moment to show themselves.
                pause = 1 if self.config.url else PAUSE
                trouble = f"{error} It keeps trying." if self.config.url else trouble
            if trouble != before:
                log.warning("Worker %s: %s", self.config.name, trouble or "It takes games again.")
        self._source.close()


class _Mailbox:
    """A queue between processes on a datagram socket, where each message is atomic."""

    def __init__(self) -> None:
        self._reader, self._writer = socket.socketpair(type=socket.SOCK_DGRAM)
        # On macOS they also limit the size of a message, by default to 2 KB.
        self._writer.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, MAX_MESSAGE)
        self._reader.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2 * MAX_MESSAGE)

    def put(self, item: object) -> None:
        """Drop an item that finds the socket full, which would block on Linux and fail on macOS.

        Nothing is lost by that: all tasks are alike, and only the first refusal is read.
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
    def put(self, item: object) -> None:
        """A task that plays games has reported them itself."""

    def qsize(self) -> int:
        return 0

    def empty(self) -> bool:
        return True


class _NoTimer:
    """Games have their own deadlines, so a task is never timed and nothing is shared."""

    value = -1

    def get_lock(self) -> AbstractContextManager[None]:
        return nullcontext()


class MatchBroker(Broker):  # type: ignore[misc]
    """Makes a task whenever a match can be claimed. No game is ever enqueued, so none can be
    hoarded, lost or delivered twice, and a new host joins just by starting."""

    config: WorkerConfig
    mailbox: _Mailbox
    source: JobSource
    housekeeping: Housekeeping

    def dequeue(self) -> list[tuple[None, str]] | None:
        config = self.config
        try:
            # A foreground command delivers for itself, once its workers have stopped.
            is_kept = not config.url and self.housekeeping.do_if_due()
            if is_kept and not config.run and delivery.needs_task():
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
            # An idle process takes it at once, and then the next one may be wanted.
            time.sleep(Conf.POLL)
        else:
            time.sleep(SITE_POLL_SECONDS if config.url else Conf.POLL * (1 if config.run else 4))
        return None

    def set_stat(self, *_: object) -> None:
        """The Worker table takes the place of django-q2's statistics."""


def _task(function: Callable[..., Any], *arguments: object) -> dict[str, Any]:
    """Return a call of `function` in the form that django-q2's worker takes."""
    name = uuid4().hex
    call = {"func": function, "args": arguments, "kwargs": {}}
    return {"id": name, "name": name, "started": timezone.now(), **call}


def ask(function: Callable[..., Any], *arguments: object, seconds: float) -> Any:
    """What `function` returns as an ordinary task. None if no cluster takes it at once."""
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
    """Queue a task without a time limit for a standing worker, and return its number."""
    task = _task(function, *arguments) | {"timeout": -1, "save": False}
    return int(
        OrmQ.objects.create(key=LONG_QUEUE, payload=SignedPackage.dumps(task), lock=Now()).pk
    )


def long_tasks() -> QuerySet[Any, Any]:
    """Return a subquery for the numbers of the long tasks that wait or run."""
    numbers: QuerySet[Any, Any] = OrmQ.objects.filter(key=LONG_QUEUE).values("pk")
    return numbers


def _run_ordinary_tasks(takes_long_ones: bool) -> None:
    if takes_long_ones:
        # A stop does not wait for this thread. Its task is taken again when the lease runs out.
        threading.Thread(target=_run_tasks, args=(LONG_QUEUE, nullcontext()), daemon=True).start()
    _run_tasks(Conf.CLUSTER_NAME, lifeline.working)


def _run_tasks(queue: str, working: AbstractContextManager[Any]) -> None:
    """Take the tasks of one queue, one at a time, and none before it can start."""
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
    """A task has a guarded process, as an engine has, so nothing of it outlives its end or ours.

    When the cluster stops, the task is ended and stays queued.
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
                last_words = " ".join(process.stderr_tail()[-1:])
                log.warning("Task %s %s. %s", row.pk, process.describe_exit(), last_words)
    except StoppedError:
        queued.update(lock=Now())
    else:
        retry_on_db_error(queued.delete, lifeline.is_set)


def run_task() -> None:
    """Run the signed task on stdin with django-q2's own worker, and store how it went."""
    task = SignedPackage.loads(sys.stdin.readline().strip())
    task["timeout"] = task.get("timeout") or TASK_TIMEOUT_SECONDS
    if task["timeout"] > 0:
        # django-q2's timeout is an exception, which a task may catch or never get to see.
        faulthandler.dump_traceback_later(task["timeout"] + 3, exit=True)
    waiting, done = SimpleQueue[object](), SimpleQueue[object]()
    waiting.put(task)
    waiting.put("STOP")
    worker_loop(waiting, done, _NoTimer())
    done.put("STOP")
    monitor(done)


class _Sentinel(Sentinel):  # type: ignore[misc]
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
            # A command's own run has games waiting, so its first workers need no offer.
            for _ in range(min(config.jobs, config.timed_threads)):
                self.task_queue.put(_task(tasks.play_matches, config))

    def spawn_worker(self) -> None:
        self.spawn_process(
            worker_loop, self.task_queue, self.result_queue, _NoTimer(), self.timeout
        )

    def spawn_monitor(self) -> Any:
        if self.config.url:
            return self.spawn_process(lifeline.wait)
        return self.spawn_process(_run_ordinary_tasks, not self.config.run)

    def spawn_process(self, target: Callable[..., object], *args: Any) -> Any:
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
        if lifeline.wait(0):
            return
        if process in self.pool:
            cause = f"A process of worker {self.config.name} died (exit code {process.exitcode})."
            log.warning("%s It is replaced.", cause)
            with suppress(SourceDownError):
                self.source.heartbeat(Death(process.pid, cause))
        super().reincarnate(process)

    def stop(self) -> None:
        children = [self.pusher, self.monitor, *self.pool]
        for child in children:
            child.terminate()
        deadline = time.monotonic() + STOP_SECONDS
        for child in children:
            child.join(max(deadline - time.monotonic(), 0))
            child.kill()
        # The command does this too, but it may be the command's death that stops the cluster.
        with suppress(SourceDownError):
            self.source.sign_off()
        db.connections.close_all()
