"""Storing the results of played games in the ledger.

Workers report through `accept_all`. Outside controllers and operators report one game at a time,
through `accept`. Both end in `store`, which also updates the tallies and the run.

A game's `play` is its start position and moves as one string. Repeats are found by comparing it.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from django.db import transaction
from django.db.models import F
from django.utils import timezone

from matches.models import Batch, GameRecord, Match, Result, Run, bulk
from matches.models.compressed import CompressedTextField, LogField
from matches.models.match import any_unfinished, load_groups
from matches.services.ledger import (
    closing,
    controller_games,
    lists,
    openings,
    records,
    repeats,
    streaks,
    tallies,
)
from registry.errors import ConflictError, InvalidError, LostLeaseError, Remedy
from registry.formats.scoresheet import Scoresheet
from registry.games import GameSpec
from registry.games.outcomes import BLACK, NEVER_BEGUN, SIDES, WHITE, Termination
from registry.inputs.text import require_line, storable
from registry.models import Engine
from registry.services.audit import Actor

_STORED = (
    *("result", "fault", "termination", "reason", "summary", "time_factor", "started_at"),
    *("reported_at", "position", "fingerprint", "rating_list", "opening_number", "lease_until"),
)
"""The fields of a match that `store` saves, besides those in `closing.COMPLETION`."""


@dataclass(frozen=True)
class Report:
    """The result of one game as a worker, a controller or an operator reports it."""

    result: str
    """"white", "black", "draw" or "void"."""
    record: str = ""
    """The game in its own notation, such as PGN."""
    reason: str = ""
    summary: str = ""
    termination: str = ""
    fault: str = ""
    """The side to blame for a forfeit or a void: "white", "black", or empty for neither."""
    log: str = ""
    metrics: str = ""
    diagnostics: dict[str, Any] = field(default_factory=dict)
    boards: list[Any] = field(default_factory=list)
    time_factor: float | None = None
    output_log: str = ""
    metrics_csv: str = ""
    sheet: Scoresheet | None = None
    """The scoresheet of the arena's own referee. It replaces `metrics`, and for chess `record`."""
    seconds: float | None = None
    """How long the game took. It is given if the game may have begun later than its lease did."""

    @property
    def is_faulty(self) -> bool:
        """Whether the game was void or has a side at fault."""
        return bool(self.fault) or self.result == Result.VOID


class Entry(NamedTuple):
    """One result for `store`: the locked match, its report, and its unsaved record."""

    match: Match
    report: Report
    record: GameRecord
    play: str = ""
    """The game's start position and moves, as `play_of` returns them."""


@dataclass(frozen=True)
class Receipt:
    """What `accept` did with a report."""

    match: Match
    repeated: bool
    """Whether the match had this result already, so that nothing changed."""
    record_added: bool = False
    """Whether the match had this result already, and the report added its missing record."""
    step_is_due: bool = True
    """Whether the caller should advance the run, which may now have a batch to finalize or games
    to schedule."""


def accept(
    match_id: int,
    report: Report,
    *,
    lease: str | None = None,
    auto_finalize: bool = True,
    actor: Actor | None = None,
) -> Receipt:
    """Check one game's report, and store its result and its record.

    A controller passes the `lease` that it holds. An operator passes none, and is logged as
    `actor`. Such a report takes a running match from whoever is playing it. Reporting the same
    result again changes nothing, except that it can add a missing record. With
    `auto_finalize=False`, a batch that this result completes stays open until an operator finalizes
    it.

    Raise InvalidError for a malformed report or the record of another game, LostLeaseError if
    `lease` does not hold the match, and ConflictError if the match was aborted or has another
    result or record.
    """
    _require_valid(report)
    reading = records.examine(storable(report.record), report.result)
    record = record_of(match_id, report)
    with transaction.atomic():
        match = Match.objects.lock(match_id)
        known = _is_already_reported(match, report.result, lease)
        require_fitting(match, report, reading)
        if known:
            record_added, due = _add_record(match, report, reading.play), True
            if actor and record_added:
                actor.log("report", f"match {match.pk}", "its record", reason=report.reason)
        else:
            if lease is None and match.status == Match.Status.RUNNING:
                closing.end_leases([match])
                match.refresh_from_db(fields=["lease", "lease_until"])
            else:
                match.lease_until = None
            store([Entry(match, report, record, play_of(match, report, reading.play))])
            complete = bool(match.batch_id and not any_unfinished(match.batch_id))
            if match.batch_id and complete and not auto_finalize:
                Batch.objects.filter(pk=match.batch_id).update(held=True)
            # A rated run has nothing to do until its wave is complete or a game is void.
            is_unrated = bool(match.run and not match.run.rated)
            record_added, due = False, complete or is_unrated or report.result == Result.VOID
            if actor:
                actor.log("report", f"match {match.pk}", report.result, reason=report.reason)
    return Receipt(match, known and not record_added, record_added, due)


def accept_all(run: Run, reports: Mapping[int, Report], lease: str, worker: str) -> None:
    """Store a worker's `reports`, which are keyed by match ID, in one transaction.

    A match is skipped if it has a result already, or if `worker` does not hold it under `lease`.
    The arena's own referee wrote the records, so they are not checked against the matches. Raise
    InvalidError, and store nothing, if any report is malformed. The caller advances the run.
    """
    plays = {id: _play_in(report, run.pool.spec) for id, report in reports.items()}
    unsaved = {id: record_of(id, report) for id, report in reports.items()}
    with transaction.atomic():
        run = Run.objects.lock(run.pk)
        held = (run.pk, Match.Status.RUNNING, lease, worker)
        matches = Match.objects.filter(pk__in=reports).locked()
        matches = [m for m in matches if (m.run_id, m.status, m.lease, m.worker) == held]
        load_groups(matches, run.pool)
        entries = []
        for match in matches:
            match.run, match.lease_until, report = run, None, reports[match.pk]
            report = _with_summary(match, report)
            entries.append(Entry(match, report, unsaved[match.pk], plays[match.pk]))
        # A controller's games are stored one at a time, because a game without a record is compared
        # with the games stored before it.
        if run.pool.spec.has_controller:
            for entry in entries:
                store([entry])
        else:
            store(entries)


def _require_valid(report: Report) -> None:
    if report.result not in Result.values:
        raise InvalidError(f"The result must be one of {', '.join(Result.values)}.")
    if report.fault == report.result:
        raise InvalidError("The side at fault cannot be the winner.")
    require_line(report.termination, "The termination", 40)
    records.require_size(report.record)


def _play_in(report: Report, game: GameSpec) -> str:
    """Validate a worker's report, and return the game's start position and moves."""
    _require_valid(report)
    if report.sheet and report.sheet.chess:
        return report.sheet.chess.play()
    return game.play_in(storable(report.record))


def _with_summary(match: Match, report: Report) -> Report:
    result = report.result
    summary = f"{result} ({match.engine_id(result)}) wins" if result in SIDES else result
    return replace(report, summary=summary)


def store(entries: Sequence[Entry]) -> None:
    """Save the results and records of `entries`, in order, and update the tallies and the run.

    The matches must be locked, unfinished, and all of one run or batch. A valid result completes
    its match at once, unless the match is in a batch: it is then `REPORTED` until the batch is
    finalized.
    """
    if not entries:
        return
    matches, now = [entry.match for entry in entries], timezone.now()
    with tallies.updating(matches):
        for entry in entries:
            _set_result(entry, now)
        # A void game's opening is reused only if no worker began the game. An opening that was
        # played and led to a void would only do so again.
        voids = (match for match in matches if match.status == Match.Status.VOID)
        openings.give_back([m for m in voids if m.termination in NEVER_BEGUN or not m.worker])
        # The games of a batch are completed together, when the batch is finalized.
        unbatched = [m for m in matches if m.status == Match.Status.REPORTED and not m.batch_id]
        closing.complete(matches[0].pool, unbatched)
        bulk.update(matches, *closing.COMPLETION, *_STORED)
    GameRecord.objects.bulk_create(entry.record for entry in entries)
    for match in matches:
        if match.termination in (Termination.START_FAILURE, Termination.CONTROLLER_FAILURE):
            for id in [match.culprit_id] if match.fault else [match.white_id, match.black_id]:
                streaks.note_failed_start(id)
    if run := matches[0].run:
        _note_in_run(run, entries, now)


def _set_result(entry: Entry, now: datetime) -> None:
    """Copy the report onto the match object, with its rating list and its fingerprint."""
    match, report = entry.match, entry.report
    void = report.result == Result.VOID
    match.status = Match.Status.VOID if void else Match.Status.REPORTED
    match.result, match.fault = report.result, report.fault
    match.termination, match.time_factor = report.termination, report.time_factor
    match.reason, match.summary = storable(report.reason), storable(report.summary)
    match.reported_at, match.position = now, ""
    if match.started_at and report.seconds is not None:
        leased_for = (now - match.started_at).total_seconds()
        match.started_at = now - timedelta(seconds=min(report.seconds, leased_for))
    match.rating_list = lists.key_of(match, report.record)
    if not void:
        match.fingerprint = fingerprint_of(match, entry.play)


def _note_in_run(run: Run, entries: Sequence[Entry], now: datetime) -> None:
    """Add the games' time to the run's `seconds_used`, and record their voids and overtime."""
    if run.seconds_used is not None:
        used = sum((now - (entry.match.started_at or now)).total_seconds() for entry in entries)
        Run.objects.filter(pk=run.pk).update(seconds_used=F("seconds_used") + used)
    for match, report, *_ in entries:
        streaks.note(run, match)
        streaks.note_overtime(run, match, report.diagnostics.get("overtime", {}))


def _is_already_reported(match: Match, result: str, lease: str | None) -> bool:
    """Return whether `match` has this `result` already.

    Raise LostLeaseError if `lease` is given and does not hold the match. Raise ConflictError if the
    match was aborted or has another result.
    """
    if lease is not None and (not lease or match.lease != lease or match.status == "aborted"):
        raise lost_lease(match)
    if match.status == Match.Status.ABORTED:
        raise ConflictError(f"{match} was aborted and takes no result. Schedule a new game.")
    if match.result and match.result != result:
        cause = f"{match} has the result {match.result} already, not {result}."
        if not match.is_open:
            raise ConflictError(cause, Remedy("if that is wrong, take it out", "exclude"))
        raise ConflictError(
            cause,
            Remedy("if that is wrong, take it out", "abort_match", match=match.pk),
            Remedy("change it", "correct_match", match=match.pk),
        )
    return bool(match.result)


def require_fitting(match: Match, report: Report, reading: records.Reading) -> None:
    """Raise InvalidError if the report's record cannot be the record of `match`.

    `reading` is the parsed record. It is refused if it is not the PGN of one game with the reported
    result, names other engines, or has the colours reversed. A void game, or a game that is not
    recorded as PGN, may have any text.
    """
    if report.result == Result.VOID or not match.pool.spec.variants:
        return
    if reading.problem:
        raise InvalidError(reading.problem)
    if not reading.white and not reading.black:
        return
    players = Engine.objects.filter(pk__in=(match.white_id, match.black_id))
    names = dict(players.values_list("pk", "name"))
    white = (match.white_id, names[match.white_id], match.white_command)
    black = (match.black_id, names[match.black_id], match.black_command)
    if records.is_of_other_engines(reading, (*white, *black), _names_in_pool(match)):
        problem = "is of another game"
    elif records.is_reversed(reading, white, black):
        problem = "has the players reversed"
    else:
        return
    raise InvalidError(
        f"The record {problem}: {reading.white[:200] or '?'} as White and "
        f"{reading.black[:200] or '?'} as Black, but in match {match.pk} {match.white_id} is "
        f"White and {match.black_id} is Black. Check the match number and the file."
    )


def _names_in_pool(match: Match) -> Iterator[str]:
    """Yield the IDs and names of the pool's engines. The query runs only if they are read.

    Imported players are left out, because their names are exactly those that real engines announce.
    """
    engines = Engine.objects.filter(pool=match.pool_id).exclude(command="")
    for id_and_name in engines.values_list("pk", "name"):
        yield from id_and_name


def _add_record(match: Match, report: Report, play: str) -> bool:
    """Store the record of a match whose result was reported earlier without one.

    Return False if the report has no record, or the one that is stored. Raise ConflictError if the
    match has a different record.
    """
    text = storable(report.record)
    if not text.strip():
        return False
    record, _ = GameRecord.objects.get_or_create(match=match)
    if record.pgn.split() == text.split():
        return False
    if record.pgn.strip():
        cause = (
            f"{match} has this result already, with another record, which stays. "
            "Check the match number and the file."
        )
        if match.is_open:
            raise ConflictError(cause, Remedy("replace it", "correct_match", match=match.pk))
        raise ConflictError(cause)
    record.replace_pgn(text)
    record.log = record.log or storable(report.log)
    record.given_metrics = record.given_metrics or storable(report.metrics)
    record.save()
    identify(match, report, play)
    return True


def identify(match: Match, report: Report, play: str) -> None:
    """Update a locked match's rating list, fingerprint and repeat flags for a new record.

    `play` is `Reading.play` of the report's record. A match without a valid result is left alone.
    """
    if match.status in Match.VALID:
        fingerprint = fingerprint_of(match, play_of(match, report, play))
        # For a controller's game, `fingerprint_of` may have changed these fields in the database.
        match.refresh_from_db(fields=["fingerprint", "repeat", "evidence"])
        with tallies.updating([match]):
            match.rating_list = lists.key_with_record(match, report.record)
            match.save(update_fields=["rating_list"])
        repeats.identify(match, fingerprint)


def play_of(match: Match, report: Report, as_pgn: str) -> str:
    """Return the game's start position and moves, from which its fingerprint is made.

    `as_pgn` is that text from the record read as PGN. It is returned for games that are recorded as
    PGN. The record of any other game is read in that game's own way.
    """
    spec = match.pool.spec
    return as_pgn if spec.variants else spec.play_in(storable(report.record))


def fingerprint_of(match: Match, play: str) -> int | None:
    """Return the hash of the players and `play`, which is equal for games that repeat.

    None means that the game cannot be compared with others, as when its moves are unknown. For a
    controller's game this may also write: see `controller_games.fingerprint`. The caller holds the
    pool's lock.
    """
    if match.pool.spec.has_controller:
        return controller_games.fingerprint(match, play)
    return records.fingerprint(match.player(WHITE), match.player(BLACK), play)


def lost_lease(match: Match) -> LostLeaseError:
    """Return the error that tells a holder to stop playing `match`, for the caller to raise."""
    why = "was aborted" if match.status == Match.Status.ABORTED else "is not held under this lease"
    return LostLeaseError(f"{match} {why}. Stop playing it and claim another.")


def record_of(match_id: int, report: Report) -> GameRecord:
    """Return an unsaved `GameRecord` with the contents of `report`.

    Call it before taking a lock, because it compresses the log and the scoresheet.
    """
    packed: dict[str, Any] = {
        "sheet": CompressedTextField.pack(report.sheet.dumps() if report.sheet else ""),
        "log": LogField.pack(storable(report.log)),
    }
    return GameRecord(
        match_id=match_id,
        given_pgn=storable(report.record),
        given_metrics=storable(report.metrics),
        diagnostics=report.diagnostics,
        boards=report.boards,
        output_log=report.output_log,
        metrics_csv=report.metrics_csv,
        **packed,
    )
