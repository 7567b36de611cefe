"""Changing a result or a record while its batch is open, so before any rating rests on it."""

from django.db import transaction
from django.db.models import F

from matches.models import GameRecord, Gate, Match, Result, Run
from matches.services.ledger import lists, openings, records, results, tallies
from matches.services.runs import faults, progress
from registry.errors import ConflictError, InvalidError, Remedy
from registry.inputs.text import storable
from registry.services.audit import Actor


def require_correctable(match: Match) -> None:
    match.batch.require_live()
    if not match.result:
        raise ConflictError(f"{match} is {match.status}, and has no result to correct.")
    if not (run := match.batch.run):
        return
    if run.kind == Run.Kind.TUNE:
        raise ConflictError(f"{match} belongs to a tuning, whose values have moved with it.")
    if match.result == Result.VOID and run.kind != Run.Kind.BATCH:
        raise ConflictError(f"{match} is void, and run {run.pk} has made up for it.")


def correct(
    match_id: int,
    result: str | None = None,
    *,
    record: str = "",
    drop_record: bool = False,
    reason: str,
    actor: Actor,
) -> Match:
    """Change a match's result, its record, or both. What is not given stays, and has to fit."""
    if result and result not in Result.values:
        raise InvalidError(f"The result must be one of {', '.join(Result.values)}.")
    if not reason.strip():
        raise InvalidError("Say why: the reason is kept in the audit log.")
    if record.strip() and drop_record:
        raise InvalidError("Either give a new record or drop the stored one, not both.")
    with transaction.atomic():
        match = Match.objects.lock(match_id)
        require_correctable(match)
        own = GameRecord.objects.filter(match=match)
        stored = own.values_list("pgn", flat=True).first() or ""
        text = "" if drop_record else storable(record) if record.strip() else stored
        report = results.Report(result or match.result, text)
        if report.result == match.result and text.split() == stored.split():
            raise ConflictError(
                f"{match} has the result {match.result} and this record already. "
                "Give another result or another record."
            )
        reading = records.examine(text, report.result)
        try:
            results.require_fitting(match, report, reading)
        except InvalidError as error:
            if text != stored:
                raise
            raise InvalidError(
                str(error),
                Remedy("replace the stored record", "field", name="pgn"),
                Remedy("drop it", "field", name="drop_record"),
            ) from None
        changes = []
        if report.result == match.result:
            action = "correct record"
            results.identify(match, report, reading.play)
        else:
            action, was_void = "correct result", match.result == Result.VOID
            changes.append(f"from {Result(match.result).label} to {Result(report.result).label}")
            _store(match, report, reading.play, f"Corrected by {actor.name}: {storable(reason)}")
            if was_void and (run := match.batch.run):
                _count_in(run, match)
        if text != stored:
            changes.append("with another record" if text else "without its record")
            GameRecord.objects.update_or_create(match=match, defaults={"pgn": text})
        actor.log(action, f"match {match.pk}", ", ".join(changes), reason=reason)
    progress.advance(match.pool_id)
    return match


def _count_in(run: Run, match: Match) -> None:
    """For a game that is no longer void. One that was void before the run began is one more."""
    faults.note(run, match)
    Run.objects.filter(pk=run.pk, games__lt=F("booked")).update(games=F("booked"))


def _store(match: Match, report: results.Report, play: str, reason: str) -> None:
    """How the game ended and who was at fault belonged to the wrong result."""
    void = report.result == Result.VOID
    if void:
        openings.give_back(match.batch, [match])
    elif match.result == Result.VOID:
        openings.take_back(match.batch, match)
    with tallies.following(match.batch, [match]):
        match.status = Match.Status.VOID if void else Match.Status.REPORTED
        match.result, match.reason = report.result, reason
        match.fault = match.termination = match.summary = ""
        match.fingerprint = None if void else results.fingerprint_of(match, report, play)
        match.rating_list = lists.key_with_record(match, report.record)
        outcome = ("status", "result", "reason", "fault", "termination", "summary", "fingerprint")
        Match.objects.update_rows([match], *outcome, "opening_number", "rating_list")
    # A test counts its pairs again from the first.
    Gate.objects.filter(batch=match.batch_id).update(counted={}, trace=[])
