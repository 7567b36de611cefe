"""The django-q2 cluster behind `run`, `serve` and `qcluster`.

This is the only module that touches django-q2's internals, which is why its version is pinned.
Its sentinel, pusher, workers and monitor run as they are. What they share does not: any lock
between processes stays taken when its holder is killed, so each is replaced by something that
has none.
"""

import logging
import os
import pickle
import select
import socket
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from multiprocessing import get_context
from typing import Any, Self
from uuid import uuid4

from django import db
from django.utils import timezone
from django_q.brokers.orm import ORM
from django_q.cluster import Sentinel
from django_q.conf import Conf
from django_q.signing import SignedPackage
from django_q.worker import worker as worker_loop

from matches.services.queue import expiry, leases
from runner import tasks
from runner.lifeline import forking, lifeline
from runner.services import workers
from runner.services.retrying import DATABASE_ERRORS, PAUSE, recover, retry_on_db_error
from runner.services.workers import WorkerConfig

SWEEP_SECONDS = 1
HEARTBEAT_SECONDS = 5
# Long enough for an engine that learns to save, and for a result to outlast a database restart.
STOP_SECONDS = 90
log = logging.getLogger(__name__)


class Cluster:
    """Workers for as long as the `with` block, or the process, lasts."""

    def __init__(self, config: WorkerConfig) -> None:
        self.config = config
        self._done = threading.Event()

    def __enter__(self) -> Self:
        workers.sign_on(self.config)
        db.connections.close_all()
        pipe, self._holder = os.pipe()
        self._sentinel = get_context("fork").Process(target=self._guard, args=(pipe,))
        with forking():
            self._sentinel.start()
        os.close(pipe)
        threading.Thread(target=self._beat, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self._holder)
        self._sentinel.join()
        self._done.set()
        retry_on_db_error(lambda: workers.sign_off(self.config))

    def is_alive(self) -> bool:
        return self._sentinel.exitcode is None

    def _guard(self, pipe: int) -> None:
        os.close(self._holder)
        Conf.WORKERS = self.config.jobs
        _Sentinel(self.config, pipe).start()

    def _beat(self) -> None:
        pause: float = HEARTBEAT_SECONDS
        while not self._done.wait(pause):
            try:
                workers.heartbeat(self.config)
                pause = HEARTBEAT_SECONDS
            except DATABASE_ERRORS as error:
                recover(error)
                # After an outage the living have only a moment to show themselves.
                pause = PAUSE
        db.connection.close()


class _Mailbox:
    """A queue between processes on a datagram socket, where each message is atomic."""

    def __init__(self) -> None:
        self._reader, self._writer = socket.socketpair(type=socket.SOCK_DGRAM)

    def put(self, item: object) -> None:
        self._writer.send(pickle.dumps(item))

    def get(self) -> object:
        return pickle.loads(self._reader.recv(65536))  # noqa: S301 (only this cluster writes here)

    def qsize(self) -> int:
        poll = select.poll()
        poll.register(self._reader, select.POLLIN)
        return len(poll.poll(0))

    def empty(self) -> bool:
        return not self.qsize()


class _NoTimer:
    """Games have their own deadlines, so a task is never timed and nothing is shared."""

    value = -1

    def get_lock(self) -> AbstractContextManager[None]:
        return nullcontext()


class MatchBroker(ORM):  # type: ignore[misc]
    """Makes a task whenever a match can be claimed. No game is ever enqueued, so none can be
    hoarded, lost or delivered twice, and a new host joins just by starting."""

    config: WorkerConfig
    mailbox: _Mailbox
    _swept = 0.0

    def dequeue(self) -> list[tuple[None, str]] | None:
        try:
            if time.monotonic() - self._swept > SWEEP_SECONDS:
                self._swept = time.monotonic()
                expiry.sweep()
            if self.mailbox.empty() and tasks.has_work(self.config):
                name = uuid4().hex
                task = {"id": name, "name": name, "started": timezone.now(), "kwargs": {}}
                task |= {"func": "runner.tasks.play_matches", "args": (self.config,)}
                return [(None, SignedPackage.dumps(task))]
        except DATABASE_ERRORS as error:
            recover(error)
            time.sleep(SWEEP_SECONDS)
        except Exception:
            log.exception("The workers' poll failed.")
        # There is less hurry while a task is waiting, or in a cluster that may idle for days.
        time.sleep(Conf.POLL if self.config.run and self.mailbox.empty() else 4 * Conf.POLL)
        return None

    def set_stat(self, *_: object) -> None:
        """The Worker table takes the place of django-q2's statistics."""


class _Sentinel(Sentinel):  # type: ignore[misc]
    def __init__(self, config: WorkerConfig, pipe: int) -> None:
        broker = MatchBroker()
        super().__init__(lifeline, threading.Event(), uuid4(), broker, start=False)
        lifeline.attach(pipe)
        self.config, self.pipe, self.event_out = config, pipe, lifeline
        self.task_queue, self.result_queue = _Mailbox(), _Mailbox()
        broker.config, broker.mailbox = config, self.task_queue

    def spawn_worker(self) -> None:
        self.spawn_process(
            worker_loop, self.task_queue, self.result_queue, _NoTimer(), self.timeout
        )

    def spawn_process(self, target: Callable[..., None], *args: Any) -> Any:
        core = self._free_core() if target is worker_loop and self.config.pin_cpus else None

        def child() -> None:
            lifeline.attach(self.pipe)
            lifeline.exit_when_cut()
            if core is not None:
                os.sched_setaffinity(0, {core})
            target(*args)

        with forking():
            process = super().spawn_process(child)
        if target is worker_loop:
            process.timer, process.core = args[2], core
            self.pool.append(process)
        return process

    def reincarnate(self, process: Any) -> None:
        if lifeline.wait(0):
            return
        if process in self.pool:
            cause = f"A process of worker {self.config.name} died (exit code {process.exitcode})."
            log.warning("%s It is replaced.", cause)
            try:
                leases.fail_holder(self.config.name, str(process.pid), cause)
            except DATABASE_ERRORS as error:
                recover(error)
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
        with suppress(*DATABASE_ERRORS):
            workers.sign_off(self.config)
        db.connections.close_all()

    def _free_core(self) -> int:
        return max(os.sched_getaffinity(0) - {process.core for process in self.pool})
