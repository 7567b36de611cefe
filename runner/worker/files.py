"""Find a seat's files on this host, and check that they have not changed.

At an engine's first use on a host, the files that it names are pinned: their hashes are stored, and
later games are checked against them.
"""

import shlex
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from registry.errors import ArenaError, ConflictError
from registry.games.outcomes import VOID, Termination
from registry.programs import commandline
from registry.services import file_checks, named_files
from runner.games.errors import MissingError
from runner.games.protocols.agent import Report
from runner.job import File, Job, Outcome, Played, Seat
from runner.messages import FilesFinding
from runner.sources import JobSource


@contextmanager
def lacking_for(side: str) -> Iterator[None]:
    """Set `side` on any MissingError that is raised in the `with` block."""
    try:
        yield
    except MissingError as error:
        error.side = side
        raise


def pinned(seat: Seat, source: JobSource) -> Seat:
    """Pin the engine's files on this host if that is due, and return `seat` with the pinned files.

    Call this before the engine is started, because it may write files that its command names. Raise
    MissingError if this host's copy differs from that of the engine's first host. An engine that
    learns is never pinned.
    """
    if seat.learns:
        return seat
    paths = [file.path for file in seat.files]
    for file in seat.files if seat.is_copy else ():
        if file_checks.state(file) is file_checks.State.CHANGED:
            raise MissingError(f"its artifact {file.path} is not the one that was registered")
    anew = seat.is_copy and (seat.differs or bool(file_checks.changes(seat, seat.pinned)))
    if seat.pin_used and not anew:
        return seat
    snapshot = file_checks.snapshot_anew if anew else file_checks.snapshot
    if (new := snapshot(seat, paths, seat.pinned)) is None:
        return seat
    return replace(seat, pinned=_pin(FilesFinding(seat.engine, new, anew), source))


def require_unchanged(seat: Seat) -> None:
    """Raise ConflictError if an artifact or a pinned file of `seat` has changed.

    A missing artifact is no error here, because another host may have it.
    """
    file_checks.require_artifacts(seat.engine, seat.files, missing_ok=True)
    file_checks.require_pinned(seat.engine, seat, seat.pinned)


def local_path(file: File, fetch: Callable[[File], Path]) -> Path:
    """Return the path of `file` on this host, calling `fetch` if it is a stored file.

    Raise MissingError if the file is not here and cannot be fetched.
    """
    try:
        path = Path(file.path) if file.path else fetch(file)
    except ArenaError as error:
        raise MissingError(str(error).rstrip("."), *error.remedies) from None
    if not path.exists():
        raise MissingError(f"Artifact {path} is not on this host")
    return path


def installed(seat: Seat, home: Path, fetch: Callable[[File], Path]) -> Seat:
    """Return `seat` ready to start on this host, with local files and filled placeholders.

    A seat without a working directory gets one in `home`. Raise MissingError if a file is missing.
    """
    self_contained = bool(seat.files) and not any(file.path for file in seat.files)
    here = tuple(replace(file, path=str(local_path(file, fetch))) for file in seat.files)
    seat, paths = replace(seat, files=here), {f"artifact:{file.name}": file.path for file in here}
    if not seat.workdir or (self_contained and not Path(seat.workdir).is_dir()):
        (home / "work").mkdir(mode=0o700, exist_ok=True)
        seat = replace(seat, workdir=str(home / "work"))
    return filled(seat, paths)


def filled(seat: Seat, paths: Mapping[str, str]) -> Seat:
    """Return `seat` with `{seed}`, `{python}` and `paths` filled into its command and options."""
    values = {"seed": str(seat.seed), "python": sys.executable, **paths}
    texts = (seat.command, *(value for _, value in seat.options))
    return replace(
        seat,
        seeded=seat.seeded or any("{seed}" in text for text in texts),
        command=shlex.join(commandline.fill(word, values) for word in seat.argv),
        options=tuple((name, commandline.fill(value, values)) for name, value in seat.options),
    )


def after_agents(
    played: Played, job: Job, reports: Mapping[str, Report], source: JobSource
) -> Played:
    """Apply the Python agents' `reports`, by side, to the game `played`, and return the game.

    Modules that an agent loaded for the first time are pinned, and options that it did not read are
    added to the diagnostics. If the job checks files, the game is void when another process has
    pinned one of those modules with different content.
    """
    for side, report in reports.items():
        seat = job.seat(side)
        if new := _unpinned(seat, report):
            with lacking_for(side):
                host_pins = _pin(FilesFinding(seat.engine, file_checks.hashed(new)), source)
            try:
                if job.checks_files:
                    ours = {name: file for name, file in host_pins.items() if name in new}
                    file_checks.require_pinned(seat.engine, seat, ours)
            except ConflictError as error:
                return Played(Outcome(VOID, Termination.ARTIFACT_CHANGED, str(error), side))
    if unread := {side: list(report.unread) for side, report in reports.items() if report.unread}:
        return replace(played, diagnostics={**played.diagnostics, "unread_options": unread})
    return played


def _unpinned(seat: Seat, report: Report) -> dict[str, Path]:
    """Return the modules that an agent has loaded and that still have to be pinned, by name."""
    tracked = {*(file.path for file in seat.files), *(pin["path"] for pin in seat.pinned.values())}
    if seat.learns or not (loaded := set(report.modules) - tracked):
        return {}
    return named_files.modules(seat, map(Path, loaded), map(Path, tracked))


def _pin(finding: FilesFinding, source: JobSource) -> file_checks.Pinned:
    """Report `finding`, and return the files that are pinned for this host afterwards.

    Raise MissingError if this host's copy of the engine may not play.
    """
    reply = source.tell(finding)
    if reply.problem:
        raise MissingError(reply.problem)
    return dict(reply.files)
