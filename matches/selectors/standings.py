"""The leaderboard and the crosstable of a rating list, read from the tallies.

The fit is the set of ratings that is estimated from all of a list's games at once. Elo is the
running rating that each finalized batch changes.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, replace
from datetime import date
from functools import lru_cache, partial
from itertools import compress, pairwise
from operator import ne
from typing import TYPE_CHECKING, Any

from django.conf import settings
from django.db.models import Count, F, Q, QuerySet, Sum

from matches.models import DayTally, EngineTally, Ledger, Match, PairTally, ResultTally, Run, Stage
from matches.models.ledger import TallyQuerySet
from matches.models.snapshot import snapshot
from matches.rating import change
from matches.selectors.games import Record
from matches.selectors.list_view import View
from matches.services.ledger import lists, repeats
from matches.services.ledger.lists import Choice, RatingList
from registry.conditions import Given
from registry.errors import Notice, Remedy
from registry.games.outcomes import BLACK, DRAW, WHITE
from registry.inputs import dates
from registry.models import Engine, Pool

if TYPE_CHECKING:
    from matches.rating.fit import Fit, Fitted, Results

MANY_ENGINES = 400
"""A pool with more engines than this has its fits cached in files, by `large_fits`."""
MOST_NAMED = 5
LONG_LIST = 40
"""The most rows that `Leaderboard.around` leaves unshortened."""
allow_stale_fit: ContextVar[bool] = ContextVar("allow_stale_fit", default=False)
"""Whether the caller would rather not wait for the fit of a pool with more than `MANY_ENGINES`.
If it is set, `fit` may return the previous fit, marked as `updating`."""
SORT_ORDERS = ("fitted", "elo")
_GAMES = F("white_wins") + F("draws") + F("black_wins")


@dataclass(frozen=True)
class Standing:
    """One engine's row on a leaderboard."""

    engine: Engine
    rated: EngineTally
    """The engine's completed rated games in the whole pool, from which its Elo comes."""
    imported: EngineTally
    """The engine's imported games in the whole pool."""
    played: EngineTally
    """The engine's rated and imported games, including those of engines merged into it. On a
    leaderboard, games between two of its own names are left out."""
    rating_list: RatingList
    fitted: "Fitted | None"
    """The engine's fitted rating, or None if it has none in this list."""
    forfeits: int
    voids: int
    champion: bool
    anchor: bool
    fit: "Fit"
    """The fit of the whole list."""
    order: int = 0
    """The engine's place in the pool by time of registration, from 1."""
    was_champion: bool = False
    rank: int | None = None
    """The row's place among the rows that are shown, from 1. None without a fitted rating."""
    los: float | None = None
    """The likelihood that the engine is stronger than the next shown engine by fitted rating."""
    since: date | None = None
    change: float | None = None
    """How much the games from `since` on changed the fitted rating. None if the engine had no
    earlier rating on the same scale."""
    games_since: int | None = None

    @property
    def is_new(self) -> bool:
        """Whether all of the engine's games in the list were played from `since` on."""
        return bool(self.fitted and self.games_since == self.fitted.games)

    @property
    def change_in_words(self) -> str:
        """The change for a table cell: a signed number such as "+12", "new", or empty."""
        if self.change is not None:
            return f"{self.change:+z.0f}"
        return "new" if self.is_new else ""


@dataclass(frozen=True)
class Leaderboard:
    """The ranked engines of one of a pool's rating lists."""

    pool: Pool
    choice: Choice
    rows: list[Standing]
    fit: "Fit"
    hidden: int = 0
    """How many rows the `View` filters or `around` have removed."""
    since: date | None = None

    def around(self, run: Run) -> "Leaderboard":
        """Return the leaderboard cut down to the engines of `run` and their neighbours.

        The ranks are kept. A leaderboard of at most `LONG_LIST` rows is returned whole.
        """
        if len(self.rows) <= LONG_LIST:
            return self
        played = set(run.matches.players())
        named = [place for place, row in enumerate(self.rows) if row.engine in played]
        near = {place + step for place in named for step in (-1, 0, 1)}
        rows = [
            row if place + 1 in near else replace(row, los=None)
            for place, row in enumerate(self.rows)
            if place in near
        ]
        return replace(self, rows=rows, hidden=self.hidden + len(self.rows) - len(rows))

    def apart(self) -> Notice | None:
        """Return a notice that names engines which passed a test but have no place in this list.

        The games of a passed test stay out of the fit, so no games may connect its winner to the
        list's main group. Return None if there is no such engine.
        """
        main_group = {row.engine.pk for row in self.rows if row.fitted and row.fitted.group == 1}
        ids = {row.engine.pk for row in self.rows if row.engine.enabled} - main_group
        ended = self.pool.stages.filter(status=Stage.Status.FINALIZED)
        passed = ended.filter(in_fit=False, settings__new__role="")
        if not ids or not (winners := sorted(ids & {*passed.values_list("run__focus", flat=True)})):
            return None
        named = ", ".join(winners[:MOST_NAMED])
        if more := winners[MOST_NAMED:]:
            named += f" and {len(more)} more"
        return Notice(
            f"This list does not rate {named} yet. The games of a passed test stay out of the fit, "
            "because they tend to overstate its winner's gain.",
            (Remedy("play fresh games", "rate", pool=self.pool),),
        )


@dataclass(kw_only=True)
class HeadToHead(Record):
    """One engine's results against one opponent in a list, in both colours."""

    rating_list: RatingList


@dataclass(frozen=True)
class Crosstable:
    """The head-to-head results of the engines in one rating list."""

    choice: Choice
    records: list[HeadToHead]


def rating_lists(pool: Pool) -> list[RatingList]:
    """Return the pool's own rating list, and then its other lists that have games in the fit."""
    return [found for found in lists.of_pool(pool, _fit_sizes(pool)) if found.own or found.games]


def leaderboard(
    pool: Pool,
    conditions: Given | None = None,
    *,
    include_training: bool = False,
    sort: str = "fitted",
    view: View | None = None,
    rating_list: RatingList | None = None,
) -> Leaderboard:
    """Return the leaderboard of the pool's rating list that `conditions` select.

    A caller that has the `rating_list` already passes that instead. `sort` is one of `SORT_ORDERS`,
    and `view` filters the rows. Rating changes count from `view.since`, or else from the pool's
    `changes_since`.

    Without `conditions`, the list is the pool's own if it has games, and otherwise the largest.
    Raise NotFoundError if they match no list, or several. An engine that was merged into another
    has no row.
    """
    view = view or View()
    since = dates.parse(view.since) if view.since else pool.changes_since
    if rating_list:
        choice = Choice(rating_list, [])
    else:
        choice = lists.choose(pool, _fit_sizes(pool), conditions)
    tallies, merged = defaultdict(list), pool.merged_players()
    for tally in EngineTally.objects.filter(engine__pool=pool):
        tallies[merged.get(tally.engine_id, tally.engine_id)].append(tally)
    for tally in _against_itself(merged):
        tallies[tally.engine_id].append(tally)
    found = fit(pool, choice.shown)
    engines = pool.engines.all() if include_training else pool.engines.filter(training=False)
    registered = pool.engines.order_by("created_at", "pk").values_list("pk", flat=True)
    order = {engine_id: place for place, engine_id in enumerate(registered, 1)}
    champions = {merged.get(id, id) for id in pool.reigns.values_list("engine", flat=True)}
    standings = [
        replace(
            _standing(engine, tallies[engine.pk], choice.shown, found),
            order=order.get(engine.pk, 0),
            was_champion=engine.pk in champions,
        )
        for engine in engines.filter(merged_into=None)
    ]
    standings.sort(key=lambda row: rank_key(row.engine.pk, row.engine.rating, found.ratings))
    rows = view.choose(standings)
    ids = [row.engine.pk for row in rows if row.fitted]
    los = {upper: found.los(upper, lower) for upper, lower in pairwise(ids)}
    if sort == "elo":
        rows.sort(key=lambda row: rank_key(row.engine.pk, row.engine.rating, {}))
    rows = [
        replace(row, rank=rank, los=los.get(row.engine.pk)) if row.fitted else row
        for rank, row in enumerate(rows, 1)
    ]
    if since:
        earlier = fit(pool, choice.shown, before=since)
        found = replace(found, updating=found.updating or earlier.updating)
        rows = _with_changes(rows, since, earlier, found, dict(pool.anchors))
    return Leaderboard(pool, choice, rows, found, len(standings) - len(rows), since)


def _with_changes(
    rows: list[Standing], since: date, earlier: "Fit", now: "Fit", anchors: Collection[str]
) -> list[Standing]:
    """Return `rows` with each engine's change in rating and games between the two fits."""
    rows = [replace(row, since=since, fit=now) for row in rows]
    if now.updating:
        # While a fit is updating, the two may be from different states of the pool.
        return rows
    changes = change.between(earlier.ratings, now.ratings, anchors)
    for place, row in enumerate(rows):
        before = earlier.ratings.get(row.engine.pk)
        games = (row.fitted.games if row.fitted else 0) - (before.games if before else 0)
        rows[place] = replace(row, change=changes.get(row.engine.pk), games_since=games)
    return rows


def after(run: Run) -> Leaderboard:
    """Return the leaderboard of the rating list that the games of a rated `run` count in.

    While that list has no games in the fit, the pool's usual leaderboard may be returned instead.
    """
    key = lists.key_for(run.pool, run.played_under)
    return leaderboard(run.pool, conditions_of(run.pool, key))


def conditions_of(pool: Pool, key: str | None) -> Given | None:
    """Return the conditions of the pool's rating list with `key`, or None if there is none.

    Apart from the pool's own list, only lists with games in the fit are found.
    """
    return next((found.conditions for found in rating_lists(pool) if found.key == key), None)


def standing(engine: Engine) -> tuple[Standing, list[RatingList]]:
    """Return the engine's leaderboard row, and the other rating lists in which it has games.

    The row is from the pool's own list if the engine has games there, and otherwise from the list
    in which it has the most. Its `rank`, `los` and `change` are not filled in.
    """
    choice = lists.choose(engine.pool, _sizes(_results(engine.pool, [Ledger.FIT], engine.pk)))
    found = fit(engine.pool, choice.shown)
    tallies = EngineTally.objects.filter(engine__in=Engine.objects.with_merged(engine.pk))
    return _standing(engine, list(tallies), choice.shown, found), choice.others


def playing_on(engine: Engine) -> str:
    """Return a message for an imported player that has just been given a command.

    The message says which fitted rating the engine starts with, and in which list.
    """
    row, _ = standing(engine)
    if not row.fitted:
        return f"{engine} plays on. It has no fitted rating yet."
    message = (
        f"{engine} plays on, fitted at {row.fitted.rating:.0f} in the list at {row.rating_list}."
    )
    if not row.rating_list.own:
        message += (
            " That is not the pool's own list, so only games under those conditions add to it."
        )
    return message


def fit(pool: Pool, rating_list: RatingList, before: date | None = None) -> "Fit":
    """Return the fitted ratings of `rating_list`, cached until the pool's games or anchors change.

    With `before`, only the games played before that day count. If `allow_stale_fit` is set, a large
    pool's fit may be outdated or empty, and is then marked as `updating`.
    """
    stamp, anchors = Pool.objects.values_list("evidence_stamp", "anchors").get(pk=pool.pk)
    arguments = (pool, rating_list.keys, stamp, tuple(map(tuple, anchors)), before)
    if pool.engines.count() <= MANY_ENGINES:
        return _fit(*arguments)
    from matches.selectors import large_fits  # noqa: PLC0415 (numpy is slow to import)

    name = f"{pool.pk} {rating_list.keys} {before}"
    version = f"{settings.ARENA_VERSION} {stamp} {anchors}"
    # A large fit is kept in its file only, and not in memory too.
    compute = partial(_fit.__wrapped__, *arguments)
    return large_fits.get(name, version, compute, wait=not allow_stale_fit.get())


def evidence(pool: Pool, keys: Sequence[str], before: date | None = None) -> "Results":
    """Return the input for a fit: the pool's results by pair, in the list with these `keys`.

    `keys` is a `RatingList.keys`. With `before`, only the games played before that day count.
    Merged engines count as one player.
    """
    from matches.rating.fit import Results  # noqa: PLC0415 (numpy is slow to import)

    pairs = _results(pool, [Ledger.FIT]).filter(rating_list__in=keys)
    played = pairs.exclude(white_wins=0, draws=0, black_wins=0)
    names, merged = ("white", "black", *ResultTally.COUNTS), pool.merged_players()
    if before is None:
        whites, blacks, *counts = played.columns(*names)
    else:
        days = DayTally.objects.filter(pool=pool, day__gte=before, rating_list__in=keys)
        with snapshot():
            whites, blacks, *counts = _difference(played.columns(*names), days.columns(*names))
    if merged:
        whites, blacks = ([merged.get(id, id) for id in side] for side in (whites, blacks))
        # The tally can still hold a game between two merged engines, if it was being scheduled
        # during their merge.
        apart = list(map(ne, whites, blacks))
        whites, blacks, *counts = (
            list(compress(column, apart)) for column in (whites, blacks, *counts)
        )
    return Results(whites, blacks, *counts)


def _difference(results: list[list[Any]], later: list[list[Any]]) -> list[list[Any]]:
    """Return the columns of `results` without the games in `later`, and without empty pairs."""
    pairs: defaultdict[tuple[str, str], list[int]] = defaultdict(lambda: [0, 0, 0])
    for sign, columns in ((1, results), (-1, later)):
        for white, black, *counts in zip(*columns, strict=True):
            for outcome, games in enumerate(counts):
                pairs[white, black][outcome] += sign * games
    rows = [(*pair, *counts) for pair, counts in pairs.items() if any(counts)]
    return [[row[column] for row in rows] for column in range(len(results))]


def crosstable(
    pool: Pool, conditions: Given | None = None, *, unrated: bool = False, engine: str | None = None
) -> Crosstable:
    """Return the head-to-head results in the pool's rating list that `conditions` select.

    The games are those that the fit uses, or with `unrated` those of unrated runs and tests.
    Excluded games are in neither. With `engine`, only that engine's results are returned. Raise
    NotFoundError if `conditions` match no list, or several.
    """
    if engine:
        engine = pool.merged_players().get(engine, engine)
    sizes = _sizes(_results(pool, [Ledger.UNRATED if unrated else Ledger.FIT], engine))
    if conditions:
        # A list whose games are all in other ledgers is shown as empty, and not refused as unknown.
        sizes = dict.fromkeys(_sizes(_results(pool, Ledger.values)), 0) | sizes
    choice = lists.choose(pool, sizes, conditions)
    return Crosstable(choice, records(pool, choice.shown, unrated=unrated, engine=engine))


def records(
    pool: Pool,
    rating_list: RatingList,
    *,
    unrated: bool = False,
    engine: str | None = None,
    among: Collection[str] | None = None,
) -> list[HeadToHead]:
    """Return a `HeadToHead` for each engine and opponent that have met in `rating_list`.

    Each meeting appears from both sides, unless `engine` selects one engine's side. `among` keeps
    only the games between those engines. `unrated` is as for `crosstable`.
    """
    ledgers = [Ledger.UNRATED, Ledger.REPEATED] if unrated else [Ledger.FIT]
    pairs = _results(pool, ledgers, engine).filter(rating_list__in=rating_list.keys)
    merged = pool.merged_players()
    if among is not None:
        among = [*among, *(old for old, new in merged.items() if new in among)]
        pairs = pairs.filter(white__in=among, black__in=among)
    rows = list(pairs.values_list("ledger", "white", "black", *ResultTally.COUNTS))
    if unrated:
        rows += _repeats_in_play(pool, rating_list, among)
    found: dict[tuple[str, str], HeadToHead] = {}
    for ledger, white_id, black_id, white_wins, draws, black_wins in rows:
        white, black = merged.get(white_id, white_id), merged.get(black_id, black_id)
        for player, opponent, wins, losses in (
            (white, black, white_wins, black_wins),
            (black, white, black_wins, white_wins),
        ):
            if wins + draws + losses and player != opponent and engine in (None, player):
                if not (record := found.get((player, opponent))):
                    record = found[player, opponent] = HeadToHead(
                        player, opponent, rating_list=rating_list
                    )
                if ledger == Ledger.REPEATED:
                    record.repeats.update(win=wins, draw=draws, loss=losses)
                else:
                    record.add(wins, draws, losses)
    return [found[key] for key in sorted(found)]


def _repeats_in_play(
    pool: Pool, rating_list: RatingList, among: Collection[str] | None
) -> list[tuple[Any, ...]]:
    """Return rows like those of the `REPEATED` tally, for the repeats in live unrated batches.

    The tally lacks them, because a game is marked as a repeat only when its batch is finalized.
    """
    batches = pool.batches.live().filter(rated=False)
    games = Match.objects.filter(batch__in=list(batches), rating_list__in=rating_list.keys)
    if among is not None:
        games = games.filter(white__in=among, black__in=among)
    repeats = {
        name: Count("fingerprint", filter=Q(result=result))
        - Count("fingerprint", filter=Q(result=result), distinct=True)
        for name, result in zip(ResultTally.COUNTS, (WHITE, DRAW, BLACK), strict=True)
    }
    counted = games.values_list("white", "black").annotate(**repeats)
    return [(Ledger.REPEATED, *row) for row in counted]


def _results(
    pool: Pool, ledgers: Sequence[str], engine: str | None = None
) -> TallyQuerySet[ResultTally]:
    """Return the pool's result tallies in `ledgers`, or only those that involve `engine`."""
    if engine:
        # The ledger filter is repeated on both sides of the OR, so that each side can use an index.
        ids = Engine.objects.with_merged(engine)
        as_white, as_black = (
            Q(white__in=ids, ledger__in=ledgers),
            Q(black__in=ids, ledger__in=ledgers),
        )
        return ResultTally.objects.filter(as_white | as_black)
    return ResultTally.objects.filter(ledger__in=ledgers, white__in=pool.engines.values("pk"))


def _sizes(results: QuerySet[ResultTally]) -> dict[str, int]:
    """Return the number of games in `results` for each stored list key."""
    return dict(results.values_list("rating_list").annotate(games=Sum(_GAMES)))


def _fit_sizes(pool: Pool) -> Counter[str]:
    stamp = Pool.objects.values_list("evidence_stamp", flat=True).get(pk=pool.pk)
    return Counter(_stamped_fit_sizes(pool, stamp))


@lru_cache(maxsize=32)
def _stamped_fit_sizes(pool: Pool, _stamp: str) -> dict[str, int]:
    return _sizes(_results(pool, [Ledger.FIT]))


@lru_cache(maxsize=32)
def _fit(
    pool: Pool,
    keys: tuple[str, ...],
    _stamp: str,
    anchors: tuple[tuple[str, float], ...],
    before: date | None,
) -> "Fit":
    """Compute a list's fit. `_stamp` is only part of the cache key."""
    from matches.rating.fit import fit, solve  # noqa: PLC0415 (numpy is slow to import)

    results = evidence(pool, keys, before)
    given = (results, dict(pool.engines.values_list("pk", "initial_rating")), dict(anchors))
    # The fit of an earlier date omits the large matrix for the likelihood of superiority, which no
    # caller needs from it.
    return solve(*given).fit if before else fit(*given)


def rank_key(
    engine_id: str, elo: float, ratings: Mapping[str, "Fitted"]
) -> tuple[float, float, float, str]:
    """Return the key that sorts a leaderboard: by group and fitted rating, then Elo, then ID."""
    if not (fitted := ratings.get(engine_id)):
        return float("inf"), 0, -elo, engine_id
    # Fitted ratings that differ only by rounding are equal.
    return fitted.group, -round(fitted.rating, 3), -elo, engine_id


def _against_itself(merged: Mapping[str, str]) -> Iterator[EngineTally]:
    """Yield tallies with negative counts, which cancel the games between merged engines."""
    names = {*merged, *merged.values()}
    ledgers = (Ledger.RATED, Ledger.IMPORTED)
    met = PairTally.objects.filter(ledger__in=ledgers, white__in=names, black__in=names)
    for white, black in set(met.values_list("white", "black")):
        if not repeats.is_between_merged(white, black, merged):
            continue
        kinds = (Match.Kind.RATED, Match.Kind.IMPORTED)
        between = Match.objects.completed().filter(white=white, black=black, kind__in=kinds)
        games, draws = between.count(), between.filter(result=DRAW).count()
        yield EngineTally(
            engine_id=merged.get(white, white),
            wins=draws - games,
            draws=-2 * draws,
            losses=draws - games,
            whites=-games,
        )


def _standing(
    engine: Engine, tallies: Sequence[EngineTally], rating_list: RatingList, found: "Fit"
) -> Standing:
    rated = [tally for tally in tallies if tally.ledger == Ledger.RATED]
    imported = [tally for tally in tallies if tally.ledger == Ledger.IMPORTED]
    played = [tally for tally in tallies if tally.ledger != Ledger.UNRATED]
    return Standing(
        engine=engine,
        rated=_sum([tally for tally in rated if tally.engine_id == engine.pk]),
        imported=_sum(imported),
        played=_sum(played),
        rating_list=rating_list,
        fitted=found.ratings.get(engine.pk),
        forfeits=sum(tally.forfeits for tally in tallies),
        voids=sum(tally.voids for tally in tallies),
        champion=engine.pk == engine.pool.champion_id,
        anchor=engine.pk in dict(engine.pool.anchors),
        fit=found,
    )


def _sum(tallies: Sequence[EngineTally]) -> EngineTally:
    if len(tallies) == 1:
        return tallies[0]
    sums = {name: sum(getattr(tally, name) for tally in tallies) for name in EngineTally.COUNTS}
    return EngineTally(**sums)
