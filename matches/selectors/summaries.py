"""Summaries of an engine's rating and of recent games, for the site's pages.

Each is limited in size, so that a page does not grow with history.
"""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime

from matches.models import GameRecord, Match
from matches.models.match import MatchQuerySet
from registry.models import Engine

RECENT_GAMES = 2000
RECENT_FAULTS = 200
CAUSES = 5
CHART_POINTS = 600


@dataclass(frozen=True)
class Cause:
    """One way in which games went wrong, shown by its latest example."""

    latest: Match
    """The latest match that went wrong in this way."""
    stderr: list[str]
    """The last lines of standard error that were stored with that match."""


def rating_history(engine: Engine) -> list[tuple[datetime, float]]:
    """Return `(time, Elo)` points for the engine's chart, thinned to about `CHART_POINTS`.

    The initial rating and the latest change are always included.
    """
    changes = engine.rating_changes.all()
    ids = list(changes.values_list("pk", flat=True))
    shown = changes.filter(pk__in=ids[:: -(len(ids) // CHART_POINTS + 1)])
    return [(engine.created_at, engine.initial_rating), *shown.values_list("at", "rating_after")]


def terminations(engine: Engine) -> dict[str, Counter[str]]:
    """Count how the engine's latest `RECENT_GAMES` games ended, the commonest termination first.

    Each termination maps to its "wins", "draws", "losses" and "voids".
    """
    ids: list[int] = []
    for side in ("white", "black"):
        ids += (
            Match.objects.filter(**{side: engine})
            .order_by("-id")
            .values_list("pk", flat=True)[:RECENT_GAMES]
        )
    latest = Match.objects.filter(pk__in=sorted(ids)[-RECENT_GAMES:]).exclude(result="")
    found: dict[str, Counter[str]] = {}
    for white, result, termination in latest.values_list("white", "result", "termination"):
        won = (result == "white") == (white == engine.pk)
        outcome = {"draw": "draws", "void": "voids"}.get(result, "wins" if won else "losses")
        found.setdefault(termination, Counter())[outcome] += 1
    return dict(sorted(found.items(), key=lambda item: -item[1].total()))


def causes(faulty: MatchQuerySet) -> list[Cause]:
    """Return up to `CAUSES` different ways in which the latest `faulty` games went wrong.

    Games went wrong in the same way if they have the same status, engine at fault and termination.
    """
    latest: dict[tuple[str, str, str], Match] = {}
    for match in faulty.defer("setup", "opening").order_by("-id")[:RECENT_FAULTS]:
        latest.setdefault((match.status, match.culprit_id, match.termination), match)
    shown = list(latest.values())[:CAUSES]
    diagnostics = dict(
        GameRecord.objects.filter(match__in=shown).values_list("match", "diagnostics")
    )
    return [Cause(match, diagnostics.get(match.pk, {}).get("stderr", [])[-5:]) for match in shown]
