"""Summaries for the site's pages, each at a cost that does not grow with history."""

from collections import Counter
from datetime import datetime

from matches.models import GameRecord, Match
from registry.models import Engine

RECENT_GAMES = 2000
FAILING_WINDOW = 200
FAILING_FAULTS = 3
CHART_POINTS = 600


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


def failing_engines() -> list[tuple[str, int, Match]]:
    """Enabled engines often at fault in the latest games: ID, faults, and the latest one."""
    ids = list(GameRecord.objects.order_by("-id").values_list("match", flat=True)[:FAILING_WINDOW])
    faults = list(
        Match.objects.filter(pk__in=ids).exclude(fault="").exclude(result="").order_by("id")
    )
    counts = Counter(match.culprit_id for match in faults)
    latest = {match.culprit_id: match for match in faults}
    enabled = Engine.objects.filter(pk__in=counts, enabled=True).values_list("pk", flat=True)
    return [(id, counts[id], latest[id]) for id in enabled if counts[id] >= FAILING_FAULTS]
