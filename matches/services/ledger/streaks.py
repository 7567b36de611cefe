"""Keeps on a run what has gone wrong in its games: void games in a row, and overtime."""

from collections.abc import Mapping

from matches.experiments.strength import TOLERATED_SHARE
from matches.models import Match, Run, Shard
from registry.games.outcomes import Termination
from registry.services import pins

VOIDS_IN_A_ROW = 3
NOBODY = ""
FAR_OVER = "went far over its move time"


def note(run: Run, match: Match) -> None:
    """Update the run's streaks of voids. Each culprit has its own, as other games interleave."""
    if match.blamed_patches or match.is_void_by_its_values:
        # The experiment counts this failure against what it has changed, and not the engine.
        return
    streaks = dict(run.void_streaks)
    if match.termination == Termination.BUILD_FAILURE:
        # Building again would only fail again.
        streaks[match.culprit_id] = [match.pk] * VOIDS_IN_A_ROW
    elif match.termination == Termination.DISPUTED and too_many_disputes(run):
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


def too_many_disputes(run: Run) -> str:
    """Return why the run's disputed games of Go spoil its results, or an empty string.

    An engine that names the wrong stones as dead voids its losses and keeps its wins.
    """
    games = run.matches.all()
    disputed = games.filter(termination=Termination.DISPUTED).count()
    if disputed < VOIDS_IN_A_ROW or disputed <= TOLERATED_SHARE * (valid := games.valid().count()):
        return ""
    return (
        f"{disputed} games were void over the dead stones, beside {valid} that counted. One side "
        "may be escaping its losses that way, so do not trust the score."
    )


def note_failed_start(engine_id: str) -> None:
    """Go on tracking the files that appear, unless the engine has played and so may write some."""
    games = (Match.objects.involving(engine_id).valid(), Shard.objects.filter(engine=engine_id))
    if not any(rows.exists() for rows in games):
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
