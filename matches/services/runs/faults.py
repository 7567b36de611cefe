"""What a run does about void games that keep coming, and about engines that take too long."""

from collections.abc import Mapping

from django.db import transaction
from django.db.models import Q

from matches.models import GameRecord, Match, Run
from matches.services.ledger import closing
from registry.models import Pool

VOIDS_IN_A_ROW = 3
NOBODY = ""
FAR_OVER = "went far over its move time"


def note(run: Run, match: Match) -> None:
    """Follow one result. Streaks are kept by culprit, since other games finish in between."""
    streaks = dict(run.void_streaks)
    if match.status == Match.Status.VOID:
        streaks[match.culprit_id] = [*streaks.get(match.culprit_id, []), match.pk][-VOIDS_IN_A_ROW:]
    else:
        for key in (match.white_id, match.black_id, NOBODY):
            if len(streaks.get(key, [])) < VOIDS_IN_A_ROW:
                streaks.pop(key, None)
    if streaks != run.void_streaks:
        run.void_streaks = streaks
        run.save(update_fields=["void_streaks"])


def note_overtime(run: Run, match: Match, overtime: Mapping[str, Mapping[str, float]]) -> None:
    """Name each engine once. `overtime` has the seconds used and allowed, by side."""
    for side, spent in overtime.items():
        start = f"{match.engine_id(side)} {FAR_OVER}"
        if not any(note.startswith(start) for note in run.notes):
            run.note(
                f"{start}: in match {match.pk} it took {spent['seconds']:.1f} s where "
                f"{spent['allowed']:.1f} s were allowed."
            )


def overtime_notes(run: Run) -> list[str]:
    return [note for note in run.notes if FAR_OVER in note]


def culprits(run: Run) -> list[str]:
    """Whom an active run has yet to deal with."""
    if run.status != Run.Status.ACTIVE:
        return []
    full = (key for key, voids in run.void_streaks.items() if len(voids) >= VOIDS_IN_A_ROW)
    return [key for key in full if key not in run.left_out]


@transaction.atomic
def handle_void_streak(run: Run) -> None:
    """Leave the culprit out of the run, or fail the run if it cannot go on that way."""
    Pool.objects.lock(run.pool_id)
    run.refresh_from_db()
    for culprit in culprits(run)[:1]:
        why = cause(run.void_streaks[culprit][-1])
        if culprit == NOBODY:
            message = f"Three games in a row were void with no engine at fault. {why}"
            closing.halt(run, Run.Status.FAILED, message)
            return
        run.left_out.append(culprit)
        run.save(update_fields=["left_out"])
        goes_on = _can_do_without(run, culprit)
        for batch in run.batches.live() if goes_on or run.kind == Run.Kind.WAVES else ():
            unplayed = batch.matches.involving(culprit).unfinished().locked()
            closing.take_out(batch, unplayed, f"{culprit} was left out of the run")
        if goes_on:
            run.note(f"{culprit} is left out of the run after three void games in a row. {why}")
        else:
            message = (
                f"{culprit} voided three games in a row, and play cannot go on without it. {why}\n"
                f"Check it with `probe {culprit}`, then `resume --run {run.pk}`."
            )
            closing.halt(run, Run.Status.FAILED, message)


def _can_do_without(run: Run, culprit: str) -> bool:
    if run.kind == Run.Kind.WAVES:
        others = run.pool.engines.eligible(rated=run.rated).exclude(pk__in=run.left_out)
        return culprit != run.focus_id and others.count() >= 2
    theirs = Q(white__in=run.left_out) | Q(black__in=run.left_out)
    return Match.objects.filter(batch__run=run).exclude(theirs).exists()


def cause(match_id: int) -> str:
    record = GameRecord.objects.select_related("match").get(match=match_id)
    stderr = "".join(f"\n  stderr: {line}" for line in record.diagnostics.get("stderr", [])[-8:])
    return f"Match {match_id}: {record.match.reason or 'no reason was given'}{stderr}"
