"""Jobs from the site's API, for a worker without a database. Every call is safe to repeat."""

import logging
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from django.conf import settings

from registry.errors import LostLeaseError, SiteDownError, UnavailableError
from registry.inputs.text import storable
from registry.services import site
from registry.services.file_checks import Pinned
from runner import job
from runner.games.errors import MissingError
from runner.job import Answer, File, Greeting, Played
from runner.services import jobs, retrying
from runner.services.workers import WorkerConfig

from . import JobSource, Lease, SourceDownError, TurnedAwayError, new_token

FIRST_PAUSE, LONGEST_PAUSE = 0.1, 2
PATIENCE_WHEN_STOPPING = 10
# A report that fails this often while other calls are answered is not going to get through.
MAX_LONE_FAILURES = 8
_FOR_GOOD = ("not_authenticated", "version_mismatch", "database_failed")
log = logging.getLogger(__name__)


def version() -> str:
    """A worker and its site must agree on it."""
    return f"{settings.ARENA_VERSION} (jobs of version {job.VERSION})"


class HttpSource(JobSource):
    look_seconds, poll_seconds = 3, (0.1, 0.5)

    def __init__(self, config: WorkerConfig, stopping: Callable[[], bool]) -> None:
        self.config, self.stopping, self.worker = config, stopping, config.name
        self._turn: dict[str, Any] = {}

    def sign_on(self) -> None:
        config = self.config
        about = {"host": config.host, "slots": config.jobs, "pools": config.pools}
        try:
            self._call("sign-on", version=version(), **about)
        except site.RefusalError as error:
            if "no such route" in error.detail:
                raise TurnedAwayError(
                    f"The site at {config.url} is of a release without HTTP workers. Upgrade it to "
                    f"Engine Arena {settings.ARENA_VERSION}."
                ) from None
            raise TurnedAwayError(str(error)) from None

    def heartbeat(self) -> str:
        try:
            return str(self._call("heartbeat", version=version())["resting"])
        except site.RefusalError:
            # The site does not know this worker any more, as after a restore, or will say why not.
            self.sign_on()
            return ""

    def sign_off(self) -> None:
        self._insist("sign-off")

    def has_work(self) -> bool:
        return bool(self._ask("poll", version=version())["has_work"])

    def note_death(self, pid: int, cause: str) -> None:
        self._ask("death", pid=pid, cause=cause)

    def greetings(self) -> list[Greeting]:
        return [Greeting(**one) for one in self._insist("greetings", version=version())]

    def answer(self, greeting: Greeting, answers: list[Answer]) -> None:
        told = [asdict(one) | {"problem": storable(one.problem)} for one in answers]
        self._insist("answers", run=greeting.run, answers=told)

    def claim(self) -> Lease | None:
        """The token is the worker's choice, so a claim whose reply was lost finds its match."""
        reply = self._insist("claim", version=version(), token=new_token(), turn=self._turn)
        self._turn = reply["turn"]
        return Lease(**reply["lease"]) if reply["lease"] else None

    def renew(self, lease: Lease, position: str = "") -> None:
        self._ask("renew", **_named(lease), position=storable(position))

    def is_held(self, lease: Lease) -> bool:
        try:
            return bool(self._ask("held", **_named(lease))["held"])
        except LostLeaseError:
            return False

    def report(self, lease: Lease, played: Played) -> None:
        failures = 0

        def count(error: SourceDownError) -> None:
            nonlocal failures
            try:
                self.renew(lease)
            except (SourceDownError, LostLeaseError):
                return
            if (failures := failures + 1) == MAX_LONE_FAILURES:
                raise UnavailableError(f"Its report did not get through. {error}")

        self._insist("report", count, **_named(lease), report=played.to_report())

    def release(self, lease: Lease) -> None:
        self._insist("release", **_named(lease))

    def fail(self, lease: Lease, cause: str) -> None:
        with suppress(LostLeaseError):
            self._insist("fail", **_named(lease), cause=storable(cause))

    def decline(
        self, lease: Lease, cause: str, side: str = "", build_log: Sequence[str] = ()
    ) -> None:
        why = {"cause": storable(cause), "side": side, "build_log": list(map(storable, build_log))}
        reply = self._insist("decline", None, **_named(lease), **why)
        log.warning("%s", reply["told"])

    def fetch(self, file: File) -> Path:
        try:
            return jobs.fetch(file, self.config.url)
        except SiteDownError as error:
            raise SourceDownError(str(error)) from None
        except site.RefusalError as error:
            if error.cause == "not_found":
                raise
            raise TurnedAwayError(str(error)) from None

    def pin(self, engine: str, files: Pinned, *, anew: bool = False) -> Pinned:
        reply = self._insist("pin", engine=engine, files=files, anew=anew)
        if "differs" in reply:
            raise MissingError(reply["differs"])
        return dict(reply["files"])

    def note_node_limit(self, engine: str, *, honoured: bool) -> None:
        self._insist("node-limit", engine=engine, honoured=honoured)

    def agree_on_bench(self, engine: str, nodes: int) -> tuple[int, str]:
        reply = self._insist("bench", engine=engine, nodes=nodes)
        return reply["nodes"], reply["origin"]

    def disconnect(self) -> None:
        """Its threads share the process's connections."""

    def _call(self, route: str, **body: object) -> Any:
        try:
            return site.call(self.config.url, f"jobs/{route}/", {"worker": self.worker, **body})
        except SiteDownError as error:
            raise SourceDownError(str(error)) from None
        except site.RefusalError as error:
            if error.cause == LostLeaseError.code:
                raise LostLeaseError(error.detail) from None
            if error.cause == "database_failed":
                retrying.give_up(str(error))
            if error.cause in _FOR_GOOD:
                raise TurnedAwayError(str(error)) from None
            raise

    def _ask(self, route: str, **body: object) -> Any:
        """One try. Only a report can be refused for what is in it."""
        try:
            return self._call(route, **body)
        except site.RefusalError as error:
            if route == "report" and error.cause in ("invalid", "too_large", "conflict"):
                raise
            raise TurnedAwayError(str(error)) from None

    def _insist(
        self,
        route: str,
        on_failure: Callable[[SourceDownError], None] | None = None,
        **body: object,
    ) -> Any:
        """Try until the site answers, or for a last few seconds once the worker is stopping."""
        pause, give_up = FIRST_PAUSE, None
        while True:
            try:
                return self._ask(route, **body)
            except TurnedAwayError:
                raise
            except SourceDownError as error:
                if give_up is None and self.stopping():
                    give_up = time.monotonic() + PATIENCE_WHEN_STOPPING
                if give_up is not None and time.monotonic() > give_up:
                    raise
                if on_failure:
                    on_failure(error)
            time.sleep(pause)
            pause = min(2 * pause, LONGEST_PAUSE)


def _named(lease: Lease) -> dict[str, Any]:
    return {"match": lease.match, "token": lease.token}
