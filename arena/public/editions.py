"""Precomputes a pool's public rating lists, so that no visitor's request has to fit ratings.

An edition is all of a pool's lists as they were last fitted. A background thread makes a new
edition when the pool has changed, and stores it in a file. Pages only read that file.
"""

import fcntl
import hashlib
import json
import logging
import math
import os
import threading
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Any

from django.conf import settings
from django.db import connection

from arena.admin import charts, ranking
from arena.public import drawing, wording
from arena.public.page import slug
from matches.models import DayTally, Run
from matches.models.snapshot import snapshot
from matches.selectors import public, standings
from matches.selectors.list_view import View
from matches.selectors.standings import Standing
from matches.services.ledger.lists import RatingList
from registry.inputs import families
from registry.models import Event, Pool
from runner.services.retrying import DATABASE_ERRORS

MOST_LISTS = 50
LOOK_EVERY_SECONDS = 1
# After a refresh, a pool waits REST times as long as the refresh took, but at most LONGEST_REST
# seconds. Up to LONGEST_REST seconds of earlier idle time count toward the wait, so a change to a
# quiet pool shows at once.
REST, LONGEST_REST = 20, 600
REST_AFTER_ERROR = 60
log = logging.getLogger(__name__)

Row = dict[str, Any]
"""One engine's row in one rating list, with the keys of `COLUMNS`. Its figures are unrounded."""
COLUMNS = (
    *("rank", "id", "name", "family", "best_version", "rating", "error95", "los", "group"),
    *("games", "wins", "draws", "losses", "score", "draw_rate", "average_opponent"),
    *("since", "change", "games_since", "champion", "anchor", "series", "step"),
)


@dataclass(frozen=True, kw_only=True)
class PublicList(RatingList):
    """A fitted rating list, with all that its public pages show."""

    title: str
    draw_rate: float
    advantage: float
    advantage_error95: float
    since: str
    last_day: str
    """The date of the list's latest game."""
    rows: list[Row]
    hidden: list[Row]
    """The rows that the filters of `publish` leave out. The engines' own pages need them."""
    crossed: list[tuple[str, str, int, int, int]]
    """The crosstable's cells, each as (engine ID, opponent ID, wins, draws, losses)."""
    curve: str
    """The learning curve as HTML, or an empty string if the list has none."""

    @cached_property
    def folder(self) -> str:
        """The path of the list's pages within the pool's pages, as `lists/SLUG/`."""
        return f"lists/{slug(self.key, str(wording.public_conditions(self.conditions)))}/"

    @cached_property
    def by_id(self) -> dict[str, Row]:
        """All rows by engine ID, including the hidden rows."""
        return {row["id"]: row for row in (*self.rows, *self.hidden)}


@dataclass(frozen=True)
class Edition:
    """A snapshot of a pool's rating lists, from which the public pages are rendered."""

    version: str = ""
    """A hash of the pool's state when the edition was made. Empty if none has been made yet."""
    lists: list[PublicList] = field(default_factory=list)
    """The rating lists that have games. The first is the default, which the front page shows."""
    has_tests: bool = True
    champion: tuple[str, str] | None = None
    """The champion's ID and name."""

    def has_curve(self, folder: str = "") -> bool:
        """Return whether the list in `folder`, by default the first, has a learning curve."""
        for public_list in self.lists:
            if folder in ("", public_list.folder):
                return bool(public_list.curve)
        return False

    @cached_property
    def ids_by_slug(self) -> dict[str, str]:
        """The ID of each engine in any of the lists, by the slug in its page's URL."""
        return {slug(id): id for public_list in self.lists for id in public_list.by_id}


def make(pool: Pool, view: View | None = None) -> Edition:
    """Fit the rating lists of `pool` and return a new edition, without storing it.

    It has at most `MOST_LISTS` lists, and none without rated engines to show. `view` has the
    filters that hide rows, if any.
    """
    with snapshot():
        pool = Pool.objects.select_related("champion").get(pk=pool.pk)
        found = [entry for entry in standings.rating_lists(pool) if entry.games][:MOST_LISTS]
        made = (_list(pool, rating_list, view) for rating_list in found)
        return Edition(
            _version(pool),
            [public_list for public_list in made if public_list.rows],
            Run.objects.filter(public.SHOWN_TESTS, pool=pool).exists(),
            (pool.champion.pk, pool.champion.name) if pool.champion else None,
        )


def _list(pool: Pool, rating_list: RatingList, view: View | None) -> PublicList:
    """Fit `rating_list`, and return all that its public page shows.

    That is the ratings, a crosstable of the leaders and, for engines in development, a chart of
    their progress. The rows that the filters in `view` leave out go into `hidden`.
    """
    board = standings.leaderboard(pool, view=view, rating_list=rating_list)
    rated = [row for row in board.rows if row.fitted]
    hidden = []
    if view and board.hidden:
        everyone = standings.leaderboard(pool, view=View(since=view.since), rating_list=rating_list)
        shown = {row.engine.pk for row in rated}
        hidden = [row for row in everyone.rows if row.fitted and row.engine.pk not in shown]
    first = [row.engine.pk for row in rated[: ranking.CROSSED]]
    records = standings.records(pool, rating_list, among=first)
    # The order in which imported players were added says nothing about progress. So a curve needs
    # an engine with a step, or a majority of engines with a command.
    is_developed = any(row.engine.step is not None for row in rated) or (
        2 * sum(bool(row.engine.command) for row in rated) > len(rated)
    )
    curve = charts.curve(board.rows) if is_developed else None
    days = DayTally.objects.filter(pool=pool, rating_list__in=rating_list.keys).order_by("-day")
    last_day = (
        days.exclude(white_wins=0, draws=0, black_wins=0).values_list("day", flat=True).first()
    )
    return PublicList(
        **asdict(rating_list),
        title=wording.conditions(rating_list.conditions) or "The usual conditions",
        draw_rate=board.fit.draw_rate,
        advantage=board.fit.advantage,
        advantage_error95=board.fit.advantage_error95,
        since=board.since.isoformat() if board.since else "",
        last_day=str(last_day or ""),
        rows=_rows(rated),
        hidden=_rows(hidden),
        crossed=[(r.engine, r.opponent, r.wins, r.draws, r.losses) for r in records],
        curve=drawing.draw(curve) if curve else "",
    )


def _rows(rated: list[Standing]) -> list[Row]:
    """Return the public rows for leaderboard rows, which must be ordered strongest first."""
    rows, spellings = [], dict[str, str]()
    for row in rated:
        assert row.fitted
        engine, fitted, family = row.engine, row.fitted, families.key(row.engine.family)
        values = {
            "rank": row.rank,
            "id": engine.pk,
            "name": engine.name,
            "best_version": family not in spellings,
            "family": spellings.setdefault(family, engine.family),
            "los": row.los,
            "since": row.since and row.since.isoformat(),
            "change": row.change,
            "games_since": row.games_since,
            "champion": row.champion,
            "anchor": row.anchor,
            "series": engine.series or None,
            "step": engine.step,
        }
        rows.append(
            {key: values[key] if key in values else getattr(fitted, key) for key in COLUMNS}
        )
    return rows


def _version(pool: Pool) -> str:
    """Return a hash that changes with the pool's fitted games and with every audit log entry.

    An edition is outdated when its `version` differs from this.
    """
    event = Event.objects.order_by("-pk").values_list("pk", flat=True).first()
    state = (pool.evidence_stamp, pool.anchors, pool.conditions, pool.champion_id, event)
    return hashlib.sha256(repr(state).encode()).hexdigest()


def stored(pool: Pool) -> Edition:
    """Return the pool's latest edition, or an empty one if there is none that can be read."""
    with suppress(OSError, ValueError, TypeError, KeyError):
        path = _path(pool)
        info = path.stat()
        return _read(path, (info.st_ino, info.st_mtime_ns))
    return Edition()


@lru_cache(maxsize=16)
def _read(path: Path, _signature: tuple[int, int]) -> Edition:
    """Load the edition at `path`. `_signature` only keys the cache, so a new file is read."""
    values = json.loads(path.read_bytes())
    return Edition(**values | {"lists": [PublicList(**fields) for fields in values["lists"]]})


def _path(pool: Pool) -> Path:
    return _file_for(f"{pool.pk} {pool.name}")


def _file_for(name: str) -> Path:
    """Return the path of the cache file for `name`, distinct for each release and database."""
    key = f"{settings.ARENA_VERSION} {connection.settings_dict['NAME']} {name}"
    return Path(settings.ARENA_HOME, "fits", f"public-{hashlib.sha256(key.encode()).hexdigest()}")


def refresh(pool: Pool) -> bool:
    """Store a new edition if the old one is missing or outdated. Return whether one was made."""
    if stored(pool).version == _version(pool):
        return False
    text, path = json.dumps(asdict(make(pool))), _path(pool)
    path.parent.mkdir(mode=0o700, exist_ok=True)
    draft = path.with_suffix(f".{os.getpid()}")
    draft.write_text(text)
    draft.replace(path)
    return True


def refresh_due(due: dict[int, float]) -> None:
    """Refresh the edition of each public pool whose wait since its last refresh is over.

    `due` maps a pool's ID to the monotonic time at which its wait ends, and is updated here.
    """
    for pool in Pool.objects.filter(public=True):
        started = time.monotonic()
        rested_since = max(due.get(pool.pk, -math.inf), started - LONGEST_REST)
        if started < rested_since:
            continue
        try:
            refresh(pool)
        except DATABASE_ERRORS:
            raise
        except Exception:
            log.exception("The public lists of pool %s could not be made.", pool)
            due[pool.pk] = time.monotonic() + REST_AFTER_ERROR
            continue
        took = time.monotonic() - started
        due[pool.pk] = rested_since + took + min(REST * took, LONGEST_REST)


@cache
def keep_fresh() -> None:
    """Start the thread that refreshes the editions, unless this process has done so already.

    A file lock lets only one process on a host refresh at a time.
    """

    def loop() -> None:
        (path := _file_for("lock")).parent.mkdir(mode=0o700, exist_ok=True)
        due: dict[int, float] = {}
        with path.open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            while True:
                try:
                    refresh_due(due)
                except DATABASE_ERRORS:
                    # The workers and the site report a database outage, so this thread only
                    # retries.
                    connection.close()
                time.sleep(LOOK_EVERY_SECONDS)

    threading.Thread(target=loop, daemon=True).start()
