"""Recording on a run what goes wrong in its games: consecutive void games, and overtime."""

from collections.abc import Mapping

from matches.experiments.strength import TOLERATED_SHARE
from matches.models import Match, Run, Shard
from registry.games.outcomes import Termination
from registry.services import pins

VOIDS_IN_A_ROW = 3
"""A streak of this many void games is full, and `runs.faults` then acts on it."""
NOBODY = ""
"""The key in `Run.void_streaks` for void games in which neither side is at fault."""
FAR_OVER = "went far over its move time"
"""The phrase by which a run's notes about overtime are recognized."""


def note(run: Run, match: Match) -> None:
    """Update and save the run's `void_streaks` for a `match` that has just got its result.

    Each engine at fault has its own streak, because other engines' games come in between. A valid
    game ends the streaks of its players and of `NOBODY`, unless they are full. A failed build, or
    one dispute too many, fills a streak at once. A void that a screen's patches or a tuning's
    values may have caused is ignored.
    """
    if match.blamed_patches or match.is_void_by_its_values:
        # The experiment blames this failure on its patches or tuned values, not on the engine.
        return
    streaks = dict(run.void_streaks)
    if match.termination == Termination.BUILD_FAILURE:
        # One failed build fills the streak, because building again would only fail again.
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
    """Return why the run must fail if too many of its Go games were disputed, or else "".

    A disputed game is void, so an engine that names the wrong stones as dead voids its losses and
    keeps its wins.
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
    """Reopen the pins of an engine that failed to start, so that files added later are pinned.

    The start may have failed for lack of such a file. Nothing changes if the engine has ever played
    a game, because it may then write files of its own.
    """
    games = (Match.objects.involving(engine_id).valid(), Shard.objects.filter(engine=engine_id))
    if not any(rows.exists() for rows in games):
        pins.reopen(engine_id)


def note_overtime(run: Run, match: Match, overtime: Mapping[str, Mapping[str, float]]) -> None:
    """Add a note to `run` for each engine that went far over its move time in `match`.

    An engine gets one such note in a run. `overtime` maps a side to its "seconds" and "allowed".
    """
    for side, spent in overtime.items():
        start = f"{match.engine_id(side)} {FAR_OVER}"
        if not any(note.startswith(start) for note in run.notes):
            run.note(
                f"{start}: in match {match.pk} it took {spent['seconds']:.1f} s where "
                f"{spent['allowed']:.1f} s were allowed."
            )


def overtime_notes(run: Run) -> list[str]:
    """Return the run's notes about engines that went far over their move time."""
    return [note for note in run.notes if FAR_OVER in note]
