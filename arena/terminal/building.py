"""Build the git commits that a command is about to play, so that a failure shows at once."""

import time
from collections.abc import Iterable

from arena.terminal.command import warn
from registry.errors import UnavailableError
from registry.models import Engine, Source
from registry.services import builds, notifications
from runner.games.errors import MissingError
from runner.services import jobs
from runner.worker.builds import BuildError


def build(engines: Iterable[Engine], *, here: bool) -> None:
    """Print the commit of each engine that is built from git, and build it if `here` is true.

    `here` means that the games are played on this host. Other engines are skipped. A failed build
    is recorded and sent to the notification recipients, and its `BuildError` is raised.
    """
    for engine in dict.fromkeys(engines):
        if not engine.build:
            continue
        warn(f"{engine} is the commit {engine.build}.")
        if not here:
            continue
        started, is_new = time.monotonic(), jobs.needs_building(engine)
        if is_new:
            warn(f"Building {engine}.")
        try:
            jobs.local_seat(engine)
        except MissingError as error:
            raise UnavailableError(f"{engine} cannot be built here: {error}.") from None
        except BuildError as error:
            builds.note_failure(engine.pk, error.reason)
            about = Source.objects.of(engine) or engine.pool
            notifications.announce(f"{engine} cannot be built", str(error), about)
            raise
        if is_new:
            engine.build.refresh_from_db()
            bench = f" Its bench is {engine.build.bench}." if engine.build.bench_command else ""
            warn(f"Built in {time.monotonic() - started:.0f} s.{bench}")
