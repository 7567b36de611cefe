"""A leaderboard laid out for the page, with each error bar placed on one scale."""

from dataclasses import dataclass

from matches.services import standings
from matches.services.standings import Standing
from registry.models import Pool


@dataclass(frozen=True)
class Bar:
    """In percent of the scale."""

    left: float
    width: float


@dataclass(frozen=True)
class Ranking:
    pool: Pool
    rows: list[tuple[Standing, Bar | None]]
    total: int
    grouped: bool


def of(pool: Pool, most: int) -> Ranking:
    everyone = standings.leaderboard(pool, sort="fitted")
    shown = everyone[:most]
    spans = {
        row.engine.pk: (
            row.fitted.rating - row.fitted.error95,
            row.fitted.rating + row.fitted.error95,
        )
        for row in shown
        if row.fitted
    }
    low = min((span[0] for span in spans.values()), default=0)
    scale = 100 / (max((span[1] for span in spans.values()), default=0) - low or 1)
    bars = {
        id: Bar((start - low) * scale, (end - start) * scale) for id, (start, end) in spans.items()
    }
    grouped = len({row.fitted.group for row in everyone if row.fitted}) > 1
    return Ranking(pool, [(row, bars.get(row.engine.pk)) for row in shown], len(everyone), grouped)
