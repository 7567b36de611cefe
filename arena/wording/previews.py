"""Describes the effects of an abort or a finalization, as a preview or as a report afterwards.

Each function takes `done`, which is False for a preview and True once the action has happened.
"""

from matches.models import Batch, Match, Run
from matches.services.runs.effects import Effects
from matches.services.runs.removal import MOVED_GAMES_STAY
from registry.inputs.text import count

CHANGES_SHOWN = 12


def describe(effects: Effects, *, done: bool) -> list[str]:
    """Return sentences about `effects`: first the rating changes, then each batch and run.

    `done` is False for a preview in the future tense, and True for a report afterwards.
    """
    be = "is" if done else "will be"
    lines = _ratings(effects, done=done) + leftovers(effects, done=done)
    lines += losses(effects, done=done)
    rated = {change.batch_id for change in effects.changes}
    lines += [f"{batch} {be} {batch.status}." for batch in effects.closed if batch.pk not in rated]
    return lines


def losses(effects: Effects, *, done: bool) -> list[str]:
    """Return sentences about the results and matches that `effects` removes from batches and runs.

    `done` is False for a preview in the future tense.
    """
    lines = []
    for place, counts in sorted(effects.taken_out.items(), key=lambda item: item[0].pk):
        results = sum(counts[status] for status in Match.VALID)
        if isinstance(place, Run) and place.kind == Run.Kind.IMPORT:
            players = count(len(effects.removed_players), "player")
            lines.append(
                f"{count(results, 'game')} of {str(place).lower()} and {players} with no other "
                f"games {'are' if done else 'will be'} deleted, which changes the fitted ratings. "
                "The file can be imported again."
            )
            lines += [note for note in place.notes if note == MOVED_GAMES_STAY]
        elif counts.total():
            cleared = "cleared" if done else "will be cleared"
            lines.append(
                f"In {str(place).lower()}, {count(results, 'result')} {cleared}, "
                f"{count(counts[Match.Status.RUNNING], 'game')} stopped and "
                f"{count(counts[Match.Status.SCHEDULED], 'unplayed match')} dropped."
            )
    return lines


def leftovers(effects: Effects, *, done: bool) -> list[str]:
    """Return sentences about the batches that `effects` leaves unrated and the runs it aborts.

    `done` is False for a preview in the future tense.
    """
    be = "is" if done else "will be"
    lines = [
        f"{batch} {be} left unrated with the results it has. No other rated games are played in "
        "its pool until you finalize or abort it."
        for batch in effects.held
    ]
    return lines + [f"{run} {be} aborted." for run in effects.aborted_runs]


def _ratings(effects: Effects, *, done: bool) -> list[str]:
    """Return a sentence for each batch that changes ratings, or one that says that none change."""
    if not effects.changes:
        return ["No rating moved." if done else "No rating moves."]
    lines = []
    for batch in effects.closed:
        changes = [change for change in effects.changes if change.batch_id == batch.pk]
        if changes:
            lines.append(_finalized(batch, {c.engine_id: c.delta for c in changes}, done=done))
    return lines


def _finalized(batch: Batch, deltas: dict[str, float], *, done: bool) -> str:
    """Return a sentence with the largest rating changes of `batch`. `deltas` is by engine ID."""
    largest = sorted(deltas, key=lambda id: (-abs(deltas[id]), id))[:CHANGES_SHOWN]
    moves = ", ".join(f"{id} {deltas[id]:+.1f}" for id in largest)
    if len(deltas) > CHANGES_SHOWN:
        moves += f" and {len(deltas) - CHANGES_SHOWN} more"
    ratings = count(len(deltas), "rating")
    if done:
        return f"{batch} is finalized, and {ratings} changed: {moves}."
    return f"{batch} will be finalized for good, and {ratings} will move: {moves}."
