"""Jobs from the site's API, for a worker without a database."""

import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from django.conf import settings

from registry.errors import LostLeaseError, SiteDownError, UnavailableError
from registry.services import site
from runner import job, wire
from runner.job import File
from runner.messages import Death, Ending, Lease, Report
from runner.services import dispatch, jobs, retrying
from runner.services.workers import WorkerConfig

from . import JobSource, SourceDownError, TurnedAwayError

FIRST_PAUSE, LONGEST_PAUSE = 0.1, 2
PATIENCE_WHEN_STOPPING = 10
# A report that fails this often while other calls are answered is not going to get through.
MAX_LONE_FAILURES = 8


def version() -> str:
    """Return the version on which a worker and its site must agree."""
    return f"{settings.ARENA_VERSION} (jobs of version {job.VERSION})"


class HttpSource(JobSource):
    look_seconds, poll_seconds = 3, (0.1, 0.5)

    def __init__(self, config: WorkerConfig, stopping: Callable[[], bool]) -> None:
        self.config, self.stopping, self.worker = config, stopping, config.name

    def sign_on(self) -> None:
        config = self.config
        self._post("sign-on", {"host": config.host, "slots": config.jobs, "pools": config.pools})

    def heartbeat(self, death: Death | None = None) -> str:
        try:
            return super().heartbeat(death)
        except TurnedAwayError:
            # The site does not know this worker any more, as after a restore, or will say why not.
            self.sign_on()
            return ""

    def settle(self, lease: Lease, ending: Ending) -> None:
        """Leave out the job, because the site trusts only its own."""
        super().settle(replace(lease, job={}), ending)

    def fetch(self, file: File) -> Path:
        try:
            return jobs.fetch(file, self.config.url)
        except SiteDownError as error:
            raise SourceDownError(str(error)) from None
        except site.RefusalError as error:
            if error.cause == "not_found":
                raise
            raise TurnedAwayError(str(error)) from None

    def _ask(self, call: str, **arguments: object) -> Any:
        return wire.decode(wire.hints(dispatch.CALLS[call])["return"], self._post(call, arguments))

    def _insist(self, call: str, **arguments: Any) -> Any:
        pause, give_up, lone_failures = FIRST_PAUSE, None, 0
        while True:
            try:
                return self._ask(call, **arguments)
            except TurnedAwayError:
                raise
            except SourceDownError as error:
                if give_up is None and self.stopping():
                    give_up = time.monotonic() + PATIENCE_WHEN_STOPPING
                if give_up is not None and time.monotonic() > give_up:
                    raise
                if isinstance(arguments.get("ending"), Report):
                    lone_failures += self._can_renew(arguments["lease"])
                if lone_failures == MAX_LONE_FAILURES:
                    raise UnavailableError(f"Its report did not get through. {error}") from None
            time.sleep(pause)
            pause = min(2 * pause, LONGEST_PAUSE)

    def _can_renew(self, lease: Lease) -> bool:
        try:
            self.renew(lease)
        except (SourceDownError, LostLeaseError):
            return False
        return True

    def _post(self, call: str, arguments: Mapping[str, object]) -> Any:
        body = {"worker": self.worker, "version": version(), "arguments": wire.encode(arguments)}
        try:
            return site.call(self.config.url, f"jobs/{call}/", body)["reply"]
        except SiteDownError as error:
            raise SourceDownError(str(error)) from None
        except site.RefusalError as error:
            if error.cause == LostLeaseError.code:
                raise LostLeaseError(error.detail) from None
            if error.cause == "database_failed":
                retrying.give_up(str(error))
            # Only the ending of a game can be refused for what is in it.
            if call == "settle" and error.cause in ("invalid", "too_large", "conflict"):
                raise
            raise TurnedAwayError(str(error)) from None
