"""Prepare a pool's leaderboard and crosstable for the admin's templates."""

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
"""The most engines that a crosstable shows."""
_usual_fits: dict[int, tuple[object, "Fit"]] = {}
"""The cache of `usual_fit`: by pool ID, the pool's state and the fit that belongs to it."""


@dataclass(frozen=True)
class Bar:
    """An engine's 95% interval as a bar, in percent of a scale that all shown rows share."""

    left: float
    width: float


@dataclass(frozen=True)
class Ranking:
    """A leaderboard as the template shows it."""

    pool: Pool
    rating_list: RatingList
    others: list[tuple[RatingList, str]]
    """The pool's other rating lists, each with its URL."""
    rows: list[tuple[Standing, Bar | None]]
    """The rows that are shown, each with its error bar if the engine has a fitted rating."""
    everyone: list[Standing]
    """All rows of the leaderboard, including those beyond the number that is shown."""
    grouped: bool
    """Whether the engines form several groups with no games between them."""
    updating: bool
    """Whether the fit lacks the latest games, because a new one is still being computed."""
    apart: Notice | None
    """A notice of the engines that passed a test but have no games that join them to the list."""
    hidden: int
    """How many engines the user's filters leave out."""
    since: date | None
    """The date from which rating changes are shown, if any."""

    @property
    def total(self) -> int:
        return len(self.everyone)


def address(pool: Pool, rating_list: RatingList) -> str:
    """Return the URL of the pool's page with `rating_list` selected."""
    return f"{links.page_of(pool)}?{urlencode({'list': rating_list.key})}"


def of(pool: Pool, most: int, key: str | None = None, view: View | None = None) -> Ranking:
    """Return the leaderboard of `pool`, with at most `most` rows shown.

    `key` chooses a rating list. If it is None or unknown, the pool's own list is shown, or its
    largest if its own has no games. `view` filters the rows.
    """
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
    """Return the fit of the pool's own rating list, or of its largest if its own has no games.

    The fit is cached, so this makes no query while the pool is unchanged. A fit that is `updating`
    lacks the latest games, and is fetched again on each call.
    """
    state = (pool.evidence_stamp, pool.anchors, pool.conditions)
    known_state, fit = _usual_fits.get(pool.pk, (None, None))
    if fit is None or fit.updating or known_state != state:
        lists = standings.rating_lists(pool)
        fit = standings.fit(pool, next((found for found in lists if found.games), lists[0]))
        _usual_fits[pool.pk] = (state, fit)
    return fit


def crosstable(records: Sequence[Record], ids: Sequence[str], **filters: object) -> dict[str, Any]:
    """Return the template context for a crosstable of the first `CROSSED` engines of `ids`.

    Each cell links to the matches between its two engines that also pass `filters`.
    """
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
