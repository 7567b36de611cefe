"""What a run does about void games that keep coming, and about engines that take too long."""

from collections.abc import Mapping

from django.db import transaction

from matches.models import GameRecord, Match, Run
from matches.rating.forfeits import TOLERATED_SHARE
from matches.services.ledger import closing
from matches.services.runs import kinds
from registry.errors import Notice, Remedy
from registry.games.outcomes import Termination
from registry.models import Engine
from registry.services import copies, pins

VOIDS_IN_A_ROW = 3
NOBODY = ""
FAR_OVER = "went far over its move time"


def note(run: Run, match: Match) -> None:
    """Follow one result. Streaks are kept by culprit, since other games finish in between."""
    streaks = dict(run.void_streaks)
    if match.termination == Termination.BUILD_FAILURE:
        # Building again would only fail again.
        streaks[match.culprit_id] = [match.pk] * VOIDS_IN_A_ROW
    elif match.termination == Termination.DISPUTED and _too_many_disputes(run):
        streaks[NOBODY] = [match.pk] * VOIDS_IN_A_ROW
    elif match.status == Match.Status.VOID:
        streaks[match.culprit_id] = [*streaks.get(match.culprit_id, []), match.pk][-VOIDS_IN_A_ROW:]
    else:
        for key in (match.white_id, match.black_id, NOBODY):
            if len(streaks.get(key, [])) < VOIDS_IN_A_ROW:
                streaks.pop(key, None)
    if streaks != run.void_streaks:
        run.void_streaks = streaks
        run.save(update_fields=["void_streaks"])


def _too_many_disputes(run: Run) -> str:
    """Return why the run's disputed games of Go spoil its results, or an empty string.

    An engine that names the wrong stones as dead voids its losses and keeps its wins.
    """
    games = Match.objects.filter(batch__run=run)
    disputed = games.filter(termination=Termination.DISPUTED).count()
    if disputed < VOIDS_IN_A_ROW or disputed <= TOLERATED_SHARE * (valid := games.valid().count()):
        return ""
    return (
        f"{disputed} games were void over the dead stones, beside {valid} that counted. One side "
        "may be escaping its losses that way, so do not trust the score."
    )


def note_failed_start(engine_id: str) -> None:
    if not Match.objects.involving(engine_id).valid().exists():
        pins.reopen(engine_id)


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


def culprit(run: Run) -> str | None:
    """Whom an active run has yet to deal with, which may be `NOBODY`."""
    full = (key for key, voids in run.void_streaks.items() if len(voids) >= VOIDS_IN_A_ROW)
    return next((key for key in full if key not in run.left_out), None) if run.is_active else None


@transaction.atomic
def handle_void_streak(run_id: int) -> None:
    """Leave the culprit out of the run, or fail the run if it cannot go on that way."""
    run = Run.objects.lock(run_id)
    if (engine := culprit(run)) is None:
        return
    voids = run.void_streaks[engine]
    why, unbuilt = cause(voids[-1]), len(set(voids)) == 1
    if engine == NOBODY:
        what = _too_many_disputes(run) or "Three games in a row were void with no engine at fault."
        closing.halt(run, Run.Status.FAILED, f"{what} {why}")
        return
    run.left_out.append(engine)
    run.save(update_fields=["left_out"])
    kind = kinds.of(run)
    goes_on = kind.can_go_on()
    if goes_on or kind.replaces_games:
        for batch in run.batches.live():
            unplayed = batch.matches.involving(engine).unfinished().locked()
            closing.take_out(batch, unplayed, f"{engine} was left out of the run")
    declined = Match.objects.filter(pk=voids[-1], termination=Termination.UNAVAILABLE).exists()
    if goes_on:
        after = "its build failed" if unbuilt else "three void games in a row"
        run.note(f"{engine} is left out of the run after {after}. {why}")
        return
    what = f"No worker can play {engine}" if declined else f"{engine} voided three games in a row"
    message = f"{what}, and play cannot go on without it. {why}"
    look = Remedy("find the fault", "probe", engine=engine)
    if unbuilt:
        message, look = why, Remedy("read the whole log", "show_log", match=voids[-1])
    hosts = copies.differing(Engine.objects.named(engine)) if declined else {}
    remedies = (
        *([copies.accepting(engine, host) for host in hosts] or [look]),
        Remedy("go on, once it is mended,", "resume_run", run=run.pk),
    )
    closing.halt(run, Run.Status.FAILED, Notice(message, remedies))


def of_slot(last_void: Match) -> Notice:
    return Notice(f"One of its games was void three times. {cause(last_void.pk)}")


def cause(match_id: int) -> str:
    record = GameRecord.objects.select_related("match").get(match=match_id)
    lines = record.diagnostics.get("stderr", [])
    if record.match.termination != Termination.BUILD_FAILURE:
        lines = [f"stderr: {line}" for line in lines[-8:]]
    stderr = "".join(f"\n  {line}" for line in lines)
    return f"Match {match_id}: {record.match.reason or 'no reason was given'}{stderr}"
