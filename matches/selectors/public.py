"""Which runs and games appear on a pool's public pages, and paging through them.

A visitor's query looks at a bounded number of rows, however long the history is.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import or_
from typing import Any

from django.db.models import Q, QuerySet

from matches.models import Match, Run
from matches.models.match import WHITE_SCORE
from registry.models import Engine, Pool

TEST_KINDS = (Run.Kind.GATE, Run.Kind.COMPARE, Run.Kind.SCREEN, Run.Kind.TUNE)
"""The kinds of run that have a public page of their own."""
GAME_KINDS = (
    *TEST_KINDS,
    Run.Kind.WAVES,
    Run.Kind.BATCH,
    Run.Kind.RATE,
    Run.Kind.TOURNAMENT,
    Run.Kind.IMPORT,
)
"""The kinds of run whose games are public. A new kind is private until it is named here."""
SHOWN_GAMES = Q(result__in=tuple(WHITE_SCORE)) & (Q(run=None) | Q(run__kind__in=GAME_KINDS))
"""The filter for public matches: those with a valid result, unless their run is private."""
SHOWN_TESTS = Q(kind__in=TEST_KINDS)
WINDOW = 2000
"""The most rows of each source that one page looks at, however few of them it shows."""

Source = QuerySet[Any]
"""A query whose rows a database index yields in the order of their IDs, without a sort."""


@dataclass(frozen=True)
class IdPage:
    """One page of rows, as `latest` returns it."""

    ids: list[int]
    """The IDs of the rows on the page, the latest first."""
    older: int | None
    """The value of `before` for the next page, or None on the last page."""


def path_of_test(run_id: int) -> str:
    """Return the path of a test's page, relative to its pool's public URL."""
    return f"tests/{run_id}.html"


def url_of(run: Run) -> str:
    """Return the public URL that shows the result of `run`, or an empty string if there is none."""
    if run.kind not in GAME_KINDS or not (home := run.pool.public_url):
        return ""
    return home + path_of_test(run.pk) if run.kind in TEST_KINDS else home


def games_of_pool(pool: Pool) -> list[Source]:
    return [Match.objects.filter(pool=pool)]


def games_of_engine(engine_id: str) -> list[Source]:
    """Return the queries with which `latest` pages through an engine's games.

    There is one for each colour and each of its merged IDs. They include private games, which
    `SHOWN_GAMES` filters out.
    """
    ids = Engine.objects.with_merged(engine_id)
    return [Match.objects.filter(**{side: id}) for id in ids for side in ("white", "black")]


def games_of_test(run_id: int) -> list[Source]:
    return [Match.objects.filter(run=run_id, status=Match.Status.COMPLETED)]


def latest(
    sources: Sequence[Source],
    shown: Q,
    size: int,
    *,
    before: int | None = None,
    oldest: int = 0,
    is_bounded: bool = True,
) -> IdPage:
    """Return one page: the IDs of the latest `size` rows of `sources` that pass `shown`.

    The IDs are at least `oldest` and below `before`. Pages go by ID and not by offset, so the last
    page costs as much as the first. With `is_bounded`, a page ends after `WINDOW` rows of any
    source, even if it is not full. So an empty page is the last one only if its `older` is None.
    """
    below = {} if before is None else {"pk__lt": before}
    ids = [rows.filter(**below).order_by("-pk").values_list("pk", flat=True) for rows in sources]
    floor = max([oldest, *(id for rows in ids if is_bounded for id in rows[WINDOW - 1 : WINDOW])])
    found = {id for rows in ids for id in rows.filter(shown, pk__gte=floor)[: size + 1]}
    page = sorted(found, reverse=True)[:size]
    if len(found) > size:
        return IdPage(page, page[-1])
    return IdPage(page, floor if floor > oldest else None)


def total(sources: Sequence[Source], shown: Q, oldest: int) -> int:
    """Count the rows of `sources` that pass `shown`, from the ID `oldest` on.

    This scans history, so only `publish` may use it.
    """
    return reduce(or_, sources).filter(shown, pk__gte=oldest).count()
