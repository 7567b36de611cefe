"""Correct a match's result or record while its batch or stage is still open.

At that point, no Elo change and no verdict depends on the match.
"""

from django.db import transaction
from django.db.models import F

from matches.models import GameRecord, Match, Result, Run, Stage
from matches.services.ledger import (
    closing,
    lists,
    openings,
    records,
    repeats,
    results,
    streaks,
    tallies,
)
from matches.services.runs import progress
from registry.errors import ConflictError, InvalidError, Remedy
from registry.inputs.text import storable
from registry.services.audit import Actor


def require_correctable(match: Match) -> None:
    """Raise `ConflictError` unless `match` has a result that may still be corrected.

    Its batch or stage must be open. A game of a tuning or screening stage is refused, and so is a
    void game that its run replaces with another.
    """
    match.require_open()
    if not match.result:
        raise ConflictError(f"{match} is {match.status}, and has no result to correct.")
    if not (run := match.run):
        return
    if match.stage and match.stage.experiment_class.ADAPTS:
        raise ConflictError(f"{match} belongs to {match.place}, whose values have moved with it.")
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
    """Change a match's result, its record or both, and return the match.

    `record` is the new PGN, and `drop_record` deletes the stored one. Whatever is not given stays
    as it is. A new result clears the termination and the side at fault, and an experiment then
    counts its stage's games again.

    Raise `InvalidError` if the result and the record then disagree, and `ConflictError` if nothing
    would change or `require_correctable` refuses the match.
    """
    if result and result not in Result.values:
        raise InvalidError(f"The result must be one of {', '.join(Result.values)}.")
    if not reason.strip():
        raise InvalidError("Say why: the reason is kept in the audit log.")
    if record.strip() and drop_record:
        raise InvalidError("Either give a new record or drop the stored one, not both.")
    with transaction.atomic():
        match = Match.objects.lock(match_id)
        require_correctable(match)
        own = GameRecord.objects.filter(match=match).first() or GameRecord(match=match)
        stored = own.pgn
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
            if was_void and (run := match.run):
                _count_in(run, match)
        if text != stored:
            changes.append("with another record" if text else "without its record")
            own.replace_pgn(text)
            own.save()
        actor.log(action, f"match {match.pk}", ", ".join(changes), reason=reason)
    progress.advance(match.pool_id)
    return match


def _count_in(run: Run, match: Match) -> None:
    """Update the run's streaks of voids and its number of games, for a match that was void.

    A match that was already void when the run began is a game that the run had not planned for.
    """
    streaks.note(run, match)
    Run.objects.filter(pk=run.pk, games__lt=F("scheduled")).update(games=F("scheduled"))


def _store(match: Match, report: results.Report, play: str, reason: str) -> None:
    """Store the corrected result, and have an experiment count its stage's games again.

    The termination and the side at fault are cleared, because they belonged to the wrong result.
    """
    void, earlier = report.result == Result.VOID, repeats.fingerprints([match])
    if void:
        openings.give_back([match])
    elif match.result == Result.VOID and match.batch:
        openings.take_back(match.batch, match)
    # Without its old fingerprint, the game cannot be taken for a repeat of itself.
    Match.objects.filter(pk=match.pk).update(fingerprint=None)
    with tallies.updating([match]):
        match.status = Match.Status.VOID if void else Match.Status.REPORTED
        match.repeat, match.evidence, match.completed_at = False, False, None
        match.result, match.reason = report.result, reason
        match.fault = match.termination = match.summary = ""
        play = results.play_of(match, report, play)
        match.fingerprint = None if void else results.fingerprint_of(match, play)
        match.rating_list = lists.key_with_record(match, report.record)
        if match.stage and not void:
            closing.complete(match.pool, [match])
        outcome = (*closing.COMPLETION, "result", "reason", "fault", "termination", "summary")
        match.save(update_fields=[*outcome, "fingerprint", "opening_number", "rating_list"])
    repeats.review(match.pool, earlier)
    Stage.objects.rewind_for([match])
