"""What a worker does about the modules and the options that a game's agents have used."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from registry.errors import ConflictError
from registry.games.outcomes import VOID, Termination
from registry.services import file_checks, named_files
from runner.games.protocols.agent import Report
from runner.job import Job, Outcome, Played, Seat
from runner.sources import JobSource

from . import files


def follow_up(played: Played, job: Job, reports: Mapping[str, Report], source: JobSource) -> Played:
    """Pin the modules that were loaded for the first time, and add the unread options to the game.

    The game is void if another process has pinned one of those modules with other content.
    """
    for side, report in reports.items():
        seat = job.seat(side)
        if new := _unpinned(seat, report):
            with files.lacking_for(side):
                pinned = source.pin(seat.engine, file_checks.hashed(new))
            try:
                if job.checks_files:
                    ours = {name: file for name, file in pinned.items() if name in new}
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
