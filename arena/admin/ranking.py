"""A leaderboard laid out for the page, with each error bar placed on one scale."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode

from arena.admin import links
from matches.selectors import standings
from matches.selectors.games import Record
from matches.selectors.list_view import View
from matches.selectors.standings import Standing
from matches.services.ledger.lists import RatingList
from registry.errors import Notice
from registry.models import Pool

if TYPE_CHECKING:
    from matches.rating.fit import Fit

CROSSED = 24
_usual_fits: dict[int, tuple[object, "Fit"]] = {}


@dataclass(frozen=True)
class Bar:
    """In percent of the scale."""

    left: float
    width: float


@dataclass(frozen=True)
class Ranking:
    pool: Pool
    rating_list: RatingList
    others: list[tuple[RatingList, str]]
    """The pool's other lists, each with its address."""
    rows: list[tuple[Standing, Bar | None]]
    everyone: list[Standing]
    grouped: bool
    updating: bool
    """Its fit lacks the latest games."""
    apart: Notice | None
    hidden: int
    since: date | None

    @property
    def total(self) -> int:
        return len(self.everyone)


def address(pool: Pool, rating_list: RatingList) -> str:
    """Of the pool's page, showing this list."""
    return f"{links.page_of(pool)}?{urlencode({'list': rating_list.key})}"


def of(pool: Pool, most: int, key: str | None = None, view: View | None = None) -> Ranking:
    """`key` is that of a list. One that the pool does not have shows the usual list."""
    board = standings.leaderboard(pool, standings.conditions_of(pool, key), view=view)
    everyone = board.rows
    shown = everyone[:most]
    fits = {row.engine.pk: row.fitted for row in shown if row.fitted}
    spans = {id: (fit.rating - fit.error95, fit.rating + fit.error95) for id, fit in fits.items()}
    low = min((span[0] for span in spans.values()), default=0)
    scale = 100 / (max((span[1] for span in spans.values()), default=0) - low or 1)
    bars = {
        id: Bar((start - low) * scale, (end - start) * scale) for id, (start, end) in spans.items()
    }
    grouped = any(row.fitted.group > 1 for row in everyone if row.fitted)
    return Ranking(
        pool=pool,
        rating_list=board.choice.shown,
        others=[(found, address(pool, found)) for found in board.choice.others],
        rows=[(row, bars.get(row.engine.pk)) for row in shown],
        everyone=everyone,
        grouped=grouped,
        updating=board.fit.updating,
        apart=board.apart(),
        hidden=board.hidden,
        since=board.since,
    )


def usual_fit(pool: Pool) -> "Fit":
    """Of its usual list. It takes no query while the pool is as it was."""
    state = (pool.evidence_stamp, pool.anchors, pool.conditions)
    known_state, fit = _usual_fits.get(pool.pk, (None, None))
    if fit is None or fit.updating or known_state != state:
        lists = standings.rating_lists(pool)
        fit = standings.fit(pool, next((one for one in lists if one.games), lists[0]))
        _usual_fits[pool.pk] = (state, fit)
    return fit


def crosstable(records: Sequence[Record], ids: Sequence[str], **filters: object) -> dict[str, Any]:
    """For the template. Each cell leads to the matches that also pass these filters."""
    found, shown = {(record.engine, record.opponent): record for record in records}, ids[:CROSSED]
    rows = [(id, [_cell(found.get((id, other)), filters) for other in shown]) for id in shown]
    return {"crossed": shown, "crosstable": rows if records else []}


def _cell(record: Record | None, filters: dict[str, object]) -> dict[str, Any] | None:
    if record is None:
        return None
    lean = record.score - 0.5
    return {
        "score": f"{record.score:.0%}",
        "games": record.games,
        "url": links.listing("match", engine=record.engine, opponent=record.opponent, **filters),
        "title": f"Against {record.opponent}: +{record.wins} ={record.draws} -{record.losses}",
        "tone": "up" if lean > 0 else "down",
        "strength": round(abs(lean) * 130),
    }
