"""Jobs straight from the ledger, for a worker that can reach the database."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from django.db import connection

from matches.services.queue import leases, ordering
from registry.errors import SiteDownError
from registry.services.file_checks import Pinned
from runner.job import Answer, File, Greeting, Played
from runner.services import dispatch, jobs, workers
from runner.services.retrying import DATABASE_ERRORS, recover, retry_on_db_error

from . import JobSource, Lease, SourceDownError, new_token

T = TypeVar("T")
log = logging.getLogger(__name__)


@contextmanager
def _reaching() -> Iterator[None]:
    try:
        yield
    except DATABASE_ERRORS as error:
        recover(error)
        raise SourceDownError(f"The database failed: {error}") from error


class DatabaseSource(JobSource):
    look_seconds, poll_seconds = 0, (0.002, 0.05)

    def __init__(self, config: workers.WorkerConfig, stopping: Callable[[], bool]) -> None:
        self.config, self.stopping, self.worker = config, stopping, config.name
        self._turn = ordering.Turn()

    def sign_on(self) -> None:
        workers.sign_on(self.config)

    @_reaching()
    def heartbeat(self) -> str:
        return workers.heartbeat(self.config)

    def sign_off(self) -> None:
        self._retry(lambda: workers.sign_off(self.config))

    @_reaching()
    def has_work(self) -> bool:
        return dispatch.has_work(self.config)

    @_reaching()
    def note_death(self, pid: int, cause: str) -> None:
        dispatch.note_death(self.config, pid, cause)

    def greetings(self) -> list[Greeting]:
        return self._retry(lambda: dispatch.greetings(self.config))

    def answer(self, greeting: Greeting, answers: list[Answer]) -> None:
        self._retry(lambda: dispatch.answer(self.config, greeting.run, answers))

    def claim(self) -> Lease | None:
        token = new_token()
        with suppress(SourceDownError), _reaching():
            return dispatch.claim(self.config, token, self._turn)
        return self._retry(lambda: dispatch.claim(self.config, token, self._turn, again=True))

    @_reaching()
    def renew(self, lease: Lease, position: str = "") -> None:
        leases.renew(lease.match, lease.token, position=position)

    @_reaching()
    def is_held(self, lease: Lease) -> bool:
        return leases.is_held(lease.match, lease.token)

    def report(self, lease: Lease, played: Played) -> None:
        self._retry(lambda: dispatch.report(self.config, lease, played.to_report()))

    def release(self, lease: Lease) -> None:
        self._retry(lambda: leases.release(lease.match, lease.token))

    def fail(self, lease: Lease, cause: str) -> None:
        self._retry(lambda: dispatch.fail(self.config, lease.match, lease.token, cause))

    def decline(
        self, lease: Lease, cause: str, side: str = "", build_log: Sequence[str] = ()
    ) -> None:
        told = self._retry(lambda: dispatch.decline(self.config, lease, cause, side, build_log))
        if told:
            log.warning("%s", told)

    def fetch(self, file: File) -> Path:
        try:
            return jobs.fetch(file)
        except SiteDownError as error:
            raise SourceDownError(str(error)) from None

    def pin(self, engine: str, files: Pinned, *, anew: bool = False) -> Pinned:
        return self._retry(lambda: dispatch.pin(self.config, engine, files, anew=anew))

    def note_node_limit(self, engine: str, *, honoured: bool) -> None:
        self._retry(lambda: dispatch.note_node_limit(self.config, engine, honoured=honoured))

    def agree_on_bench(self, engine: str, nodes: int) -> tuple[int, str]:
        return self._retry(lambda: dispatch.agree_on_bench(self.config, engine, nodes))

    def disconnect(self) -> None:
        connection.close()

    def _retry(self, action: Callable[[], T]) -> T:
        with _reaching():
            return retry_on_db_error(action, self.stopping)
