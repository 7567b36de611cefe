"""Jobs straight from the ledger, for a worker that can reach the database."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from django import db

from registry.errors import SiteDownError
from runner.job import File
from runner.services import dispatch, jobs, workers
from runner.services.retrying import recover, retry_on_db_error

from . import JobSource, SourceDownError


class DatabaseSource(JobSource):
    look_seconds, poll_seconds = 0, (0.002, 0.05)

    def __init__(self, config: workers.WorkerConfig, stopping: Callable[[], bool]) -> None:
        self.config, self.stopping, self.worker = config, stopping, config.name

    def sign_on(self) -> None:
        workers.sign_on(self.config)

    def fetch(self, file: File) -> Path:
        try:
            return jobs.fetch(file)
        except SiteDownError as error:
            raise SourceDownError(str(error)) from None

    def close(self) -> None:
        db.connection.close()

    def _ask(self, call: str, **arguments: object) -> Any:
        with _reaching():
            return dispatch.CALLS[call](self.config, **arguments)

    def _insist(self, call: str, **arguments: object) -> Any:
        function = dispatch.CALLS[call]
        with _reaching():
            return retry_on_db_error(lambda: function(self.config, **arguments), self.stopping)


@contextmanager
def _reaching() -> Iterator[None]:
    try:
        yield
    except db.Error as error:
        recover(error)
        raise SourceDownError(f"The database failed: {error}") from error
