"""The job source of a worker that reaches only the site's API, and not the database."""

from collections.abc import Callable, Mapping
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

MAX_LONE_FAILURES = 8
"""How often a report may fail while other calls succeed, before it is given up as hopeless."""


def version() -> str:
    """Return the release and job version, which must be the same on a worker and its site."""
    return f"{settings.ARENA_VERSION} (jobs of version {job.VERSION})"


class HttpSource(JobSource):
    """A job source that sends each call to the site, as `POST jobs/NAME/`."""

    look_seconds, poll_seconds, retry_seconds = 2, (0.1, 0.5), 2
    _lone_failures = 0

    def __init__(self, config: WorkerConfig, stopping: Callable[[], bool]) -> None:
        self.config, self.stopping, self.worker = config, stopping, config.name

    def sign_on(self) -> None:
        config = self.config
        self._post("sign-on", {"host": config.host, "slots": config.jobs, "pools": config.pools})

    def heartbeat(self, death: Death | None = None) -> str:
        try:
            return super().heartbeat(death)
        except TurnedAwayError:
            # The site may have forgotten this worker, as after a restore. Signing on again either
            # fixes that or raises the real reason for the refusal.
            self.sign_on()
            return ""

    def settle(self, lease: Lease, endings: Mapping[int, Ending], **how: bool) -> None:
        self._lone_failures = 0
        super().settle(lease, endings, **how)

    def fetch(self, file: File) -> Path:
        try:
            return jobs.fetch(file, self.config.url)
        except SiteDownError as error:
            raise SourceDownError(str(error)) from None
        except site.RefusalError as error:
            if error.cause == "not_found":
                raise
            raise TurnedAwayError(str(error)) from None

    def _ask(self, call: str, **arguments: Any) -> Any:
        """Post one call, and return its decoded reply.

        Raise UnavailableError if a report keeps failing although its lease can be renewed.
        """
        try:
            reply = self._post(call, arguments)
        except SourceDownError as error:
            endings = arguments.get("endings", ())
            reports = [id for id, ending in endings if isinstance(ending, Report)]
            if reports and self._can_renew(arguments["token"], reports):
                self._lone_failures += 1
                if self._lone_failures == MAX_LONE_FAILURES:
                    raise UnavailableError(f"Its report did not get through. {error}") from None
            raise
        return wire.decode(wire.hints(dispatch.CALLS[call])["return"], reply)

    def _can_renew(self, token: str, matches: list[int]) -> bool:
        """Try to renew the lease. Return whether the site answers that it still holds a match."""
        try:
            return bool(self._ask("renew", token=token, matches=matches, position=""))
        except SourceDownError:
            return False

    def _post(self, call: str, arguments: Mapping[str, object]) -> Any:
        """Post one call and return its JSON reply.

        Raise SourceDownError if the site is down, LostLeaseError for a lost lease, RefusalError for
        a report whose content is refused, and TurnedAwayError for any other refusal. If the site's
        database has failed for good, also stop the cluster.
        """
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
            # Only a report can be refused for its content. Other refusals apply to the worker.
            if call in dispatch.REPORTS and error.cause in ("invalid", "too_large", "conflict"):
                raise
            raise TurnedAwayError(str(error)) from None
