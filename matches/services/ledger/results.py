"""The one way a result enters the ledger."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from django.db import transaction
from django.utils import timezone

from matches.models import Batch, GameRecord, Match, Result, Run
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
from registry.games.outcomes import BLACK, NEVER_BEGUN, WHITE, Termination
from registry.inputs.text import require_line, storable
from registry.models import Engine
from registry.services.audit import Actor


@dataclass(frozen=True)
class Report:
    result: str
    record: str = ""
    reason: str = ""
    summary: str = ""
    termination: str = ""
    fault: str = ""
    log: str = ""
    metrics: str = ""
    diagnostics: dict[str, Any] = field(default_factory=dict)
    boards: list[Any] = field(default_factory=list)
    time_factor: float | None = None
    output_log: str = ""
    metrics_csv: str = ""
    refereed: bool = False
    """The arena's own referee wrote the record, so it is never refused."""

    @property
    def is_faulty(self) -> bool:
        return bool(self.fault) or self.result == Result.VOID


@dataclass(frozen=True)
class Receipt:
    match: Match
    repeated: bool
    """The match had this result already, and nothing changed."""
    record_added: bool = False
    """The match had this result already, but no record."""
    step_is_due: bool = True
    """Its run or its batch may have something to do now."""


def accept(
    match_id: int,
    report: Report,
    *,
    lease: str | None = None,
    auto_finalize: bool = True,
    actor: Actor | None = None,
) -> Receipt:
    """Store a result with its record. A player names its `lease`; an operator is the `actor`."""
    if report.result not in Result.values:
        raise InvalidError(f"The result must be one of {', '.join(Result.values)}.")
    if report.fault == report.result:
        raise InvalidError("The side at fault cannot be the winner.")
    require_line(report.termination, "The termination", 40)
    reading = records.examine(storable(report.record), report.result)
    with transaction.atomic():
        match = Match.objects.lock(match_id)
        known = _is_repeat(match, report.result, lease)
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
            record_added, due = False, store(match, report, reading.play, hold=not auto_finalize)
            if actor:
                actor.log("report", f"match {match.pk}", report.result, reason=report.reason)
    return Receipt(match, known and not record_added, record_added, due)


def store(match: Match, report: Report, play: str = "", *, hold: bool = False) -> bool:
    """Write the result of a locked, unfinished match. Return whether a step may be due."""
    void = report.result == Result.VOID
    with tallies.following([match]):
        match.status = Match.Status.VOID if void else Match.Status.REPORTED
        match.result, match.fault = report.result, report.fault
        match.termination, match.time_factor = report.termination, report.time_factor
        match.reason, match.summary = storable(report.reason), storable(report.summary)
        match.reported_at, match.position = timezone.now(), ""
        # An opening that was played and led to a void would only do so again.
        if void and (report.termination in NEVER_BEGUN or not match.worker):
            openings.give_back([match])
        match.rating_list = lists.key_of(match, report.record)
        if not void:
            match.fingerprint = fingerprint_of(match, report, play)
        # Only the games of a batch wait for each other.
        if not void and not match.batch_id:
            closing.complete(match.pool, [match])
        outcome = (
            *closing.COMPLETION,
            "result",
            "fault",
            "termination",
            "reason",
            "summary",
            "reported_at",
        )
        derived = ("position", "fingerprint", "rating_list", "opening_number", "lease_until")
        Match.objects.update_rows([match], *outcome, *derived, "time_factor")
    GameRecord.objects.insert_rows([_record(match, report)])
    if report.termination in (Termination.START_FAILURE, Termination.CONTROLLER_FAILURE):
        for engine_id in [match.culprit_id] if match.fault else [match.white_id, match.black_id]:
            streaks.note_failed_start(engine_id)
    if run := match.run:
        if match.started_at and run.seconds_used is not None:
            Run.objects.add_seconds(run.pk, (match.reported_at - match.started_at).total_seconds())
        streaks.note(run, match)
        streaks.note_overtime(run, match, report.diagnostics.get("overtime", {}))
    complete = bool(match.batch_id and not Match.objects.any_unfinished(match.batch_id))
    if match.batch_id and complete and hold:
        Batch.objects.filter(pk=match.batch_id).update(held=True)
    # A rated run can do nothing before its wave is complete.
    return complete or void or bool(run and not run.rated)


def _is_repeat(match: Match, result: str, lease: str | None) -> bool:
    """Refuse a report that comes too late; say whether it only repeats the stored one."""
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
    """Refuse a record that is not of this game. A void or a custom game may have any text."""
    if report.refereed or report.result == Result.VOID or not match.pool.spec.variants:
        return
    if reading.problem:
        raise InvalidError(reading.problem)
    if not reading.white and not reading.black:
        return
    names = Match.objects.player_names(match)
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

    Imported players are left out, because they have the very names that real engines announce.
    """
    engines = Engine.objects.filter(pool=match.pool_id).exclude(command="")
    for id_and_name in engines.values_list("pk", "name"):
        yield from id_and_name


def _add_record(match: Match, report: Report, play: str) -> bool:
    """Store a record that comes after its result. False if there is nothing new in it."""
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
    record.pgn = text
    record.log = record.log or storable(report.log)
    record.metrics = record.metrics or storable(report.metrics)
    record.save(update_fields=["pgn", "log", "metrics"])
    identify(match, report, play)
    return True


def identify(match: Match, report: Report, play: str) -> None:
    """Decide a locked match's list again, and whether it is a repeat, for its new record."""
    if match.status in Match.VALID:
        fingerprint = fingerprint_of(match, report, play)
        # Taking the fingerprint may have changed what the match is marked as.
        match.refresh_from_db(fields=["fingerprint", "repeat", "evidence"])
        with tallies.following([match]):
            match.rating_list = lists.key_with_record(match, report.record)
            Match.objects.update_rows([match], "rating_list")
        repeats.identify(match, fingerprint)


def fingerprint_of(match: Match, report: Report, play: str) -> int | None:
    spec = match.pool.spec
    if not spec.variants:
        play = spec.play_in(storable(report.record))
    if spec.has_controller:
        return controller_games.fingerprint(match, play)
    return records.fingerprint(match.player(WHITE), match.player(BLACK), play)


def lost_lease(match: Match) -> LostLeaseError:
    why = "was aborted" if match.status == Match.Status.ABORTED else "is not held under this lease"
    return LostLeaseError(f"{match} {why}. Stop playing it and claim another.")


def _record(match: Match, report: Report) -> GameRecord:
    return GameRecord(
        match_id=match.pk,
        pgn=storable(report.record),
        log=storable(report.log),
        metrics=storable(report.metrics),
        diagnostics=report.diagnostics,
        boards=report.boards,
        output_log=report.output_log,
        metrics_csv=report.metrics_csv,
    )
