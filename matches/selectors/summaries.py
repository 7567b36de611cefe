"""Summaries for the site's pages, each at a cost that does not grow with history."""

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
    latest: Match
    """Of the games that went wrong in this way."""
    stderr: list[str]


def rating_history(engine: Engine) -> list[tuple[datetime, float]]:
    """Its Elo over time, thinned to what a chart can show. The latest point is always there."""
    changes = engine.rating_changes.all()
    ids = list(changes.values_list("pk", flat=True))
    shown = changes.filter(pk__in=ids[:: -(len(ids) // CHART_POINTS + 1)])
    return [(engine.created_at, engine.initial_rating), *shown.values_list("at", "rating_after")]


def terminations(engine: Engine) -> dict[str, Counter[str]]:
    """How its latest games ended: wins, draws, losses and voids for each termination."""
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
    """The different ways in which the latest of these games went wrong."""
    latest: dict[tuple[str, str, str], Match] = {}
    for match in faulty.defer("setup", "opening").order_by("-id")[:RECENT_FAULTS]:
        latest.setdefault((match.status, match.culprit_id, match.termination), match)
    shown = list(latest.values())[:CAUSES]
    said = dict(GameRecord.objects.filter(match__in=shown).values_list("match", "diagnostics"))
    return [Cause(match, said.get(match.pk, {}).get("stderr", [])[-5:]) for match in shown]
