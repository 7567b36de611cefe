"""A seat's files on this host: whether they have changed, and where they are."""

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
    """Mark a MissingError that is raised inside as being about this side's engine."""
    try:
        yield
    except MissingError as error:
        error.side = side
        raise


def pinned(seat: Seat, source: JobSource) -> Seat:
    """Call it before the engine is started, which may write files that its command names.

    Raises MissingError if this host's copy is not the one that the engine's first host has.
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
    look = file_checks.snapshot_anew if anew else file_checks.snapshot
    if (new := look(seat, paths, seat.pinned)) is None:
        return seat
    return replace(seat, pinned=_pin(FilesFinding(seat.engine, new, anew), source))


def require_unchanged(seat: Seat) -> None:
    """Raises ConflictError. An artifact that is missing here may be on another host."""
    file_checks.require_artifacts(seat.engine, seat.files, missing_ok=True)
    file_checks.require_pinned(seat.engine, seat, seat.pinned)


def local_path(file: File, fetch: Callable[[File], Path]) -> Path:
    """Raises MissingError if it is not on this host and cannot be fetched."""
    try:
        path = Path(file.path) if file.path else fetch(file)
    except ArenaError as error:
        raise MissingError(str(error).rstrip("."), *error.remedies) from None
    if not path.exists():
        raise MissingError(f"Artifact {path} is not on this host")
    return path


def installed(seat: Seat, home: Path, fetch: Callable[[File], Path]) -> Seat:
    """As this host starts it. Raises MissingError if its files are not here."""
    self_contained = bool(seat.files) and not any(file.path for file in seat.files)
    here = tuple(replace(file, path=str(local_path(file, fetch))) for file in seat.files)
    seat, paths = replace(seat, files=here), {f"artifact:{file.name}": file.path for file in here}
    if not seat.workdir or (self_contained and not Path(seat.workdir).is_dir()):
        (home / "work").mkdir(mode=0o700, exist_ok=True)
        seat = replace(seat, workdir=str(home / "work"))
    return filled(seat, paths)


def filled(seat: Seat, paths: Mapping[str, str]) -> Seat:
    """With its seed and these values in place of the placeholders."""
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
    """Pin the modules that were loaded for the first time, and add the unread options to the game.

    The game is void if another process has pinned one of those modules with other content.
    """
    for side, report in reports.items():
        seat = job.seat(side)
        if new := _unpinned(seat, report):
            with lacking_for(side):
                stands = _pin(FilesFinding(seat.engine, file_checks.hashed(new)), source)
            try:
                if job.checks_files:
                    ours = {name: file for name, file in stands.items() if name in new}
                    file_checks.require_pinned(seat.engine, seat, ours)
            except ConflictError as error:
                return Played(Outcome(VOID, Termination.ARTIFACT_CHANGED, str(error), side))
    if unread := {side: list(one.unread) for side, one in reports.items() if one.unread}:
        return replace(played, diagnostics={**played.diagnostics, "unread_options": unread})
    return played


def _unpinned(seat: Seat, report: Report) -> dict[str, Path]:
    tracked = {*(file.path for file in seat.files), *(one["path"] for one in seat.pinned.values())}
    if seat.learns or not (loaded := set(report.modules) - tracked):
        return {}
    return named_files.modules(seat, map(Path, loaded), map(Path, tracked))


def _pin(finding: FilesFinding, source: JobSource) -> file_checks.Pinned:
    """Return the files that stand pinned. Raise MissingError if this host's copy may not play."""
    stands = source.tell(finding)
    if stands.problem:
        raise MissingError(stands.problem)
    return dict(stands.files)
