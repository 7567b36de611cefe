"""The job source of a worker that has access to the database."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from django import db

from registry.errors import SiteDownError
from runner.job import File
from runner.services import dispatch, jobs, workers
from runner.services.retrying import PAUSE, is_transient, recover

from . import JobSource, SourceDownError, TurnedAwayError


class DatabaseSource(JobSource):
    """A job source that calls the functions of `dispatch` directly, in the worker's own process."""

    look_seconds, poll_seconds, retry_seconds = 0.4, (0.002, 0.05), PAUSE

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
        try:
            return dispatch.CALLS[call](self.config, **arguments)
        except db.Error as error:
            recover(error)
            kind = SourceDownError if is_transient(error) else TurnedAwayError
            raise kind(f"The database failed: {error}") from error
