"""Leaderboard and crosstable, read from the tallies."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

from django.db.models import Q

from matches.models import EngineTally, Ledger, PairTally
from matches.services import rows
from registry.models import Engine, Pool

if TYPE_CHECKING:
    from matches.rating.fit import Fit, Fitted

SORT_ORDERS = ("elo", "fitted")


@dataclass(frozen=True)
class Standing:
    engine: Engine
    rated: EngineTally
    """Its completed rated games."""
    fitted: "Fitted | None"
    fitted_games: int
    forfeits: int
    voids: int
    champion: bool


@dataclass
class Record:
    """One engine's results against one opponent, in both colours."""

    engine: str
    opponent: str
    wins: int = 0
    draws: int = 0
    losses: int = 0

    @property
    def games(self) -> int:
        return self.wins + self.draws + self.losses

    @property
    def score(self) -> float:
        return (self.wins + self.draws / 2) / self.games


def leaderboard(pool: Pool, *, include_training: bool = False, sort: str = "elo") -> list[Standing]:
    tallies: defaultdict[str, dict[str, EngineTally]] = defaultdict(dict)
    for tally in EngineTally.objects.filter(engine__pool=pool):
        tallies[tally.engine_id][tally.ledger] = tally
    ratings = fit(pool).ratings
    engines = pool.engines.all() if include_training else pool.engines.filter(training=False)
    standings = [_standing(e, tallies[e.pk], ratings.get(e.pk), pool) for e in engines]
    standings.sort(key=lambda row: (-row.engine.rating, row.engine.pk))
    if sort == "fitted":
        unfitted = (float("inf"), 0.0)
        standings.sort(key=lambda s: (s.fitted.group, -s.fitted.rating) if s.fitted else unfitted)
    return standings


def standing(engine: Engine) -> Standing:
    tallies = {tally.ledger: tally for tally in engine.tallies.all()}
    return _standing(engine, tallies, fit(engine.pool).ratings.get(engine.pk), engine.pool)


def fit(pool: Pool) -> "Fit":
    """The pool's fitted ratings, computed once for each state of its evidence."""
    stamp, anchor = Pool.objects.values_list("evidence_stamp", "anchor").get(pk=pool.pk)
    return _fit(pool.pk, stamp, anchor)


@lru_cache(maxsize=32)
def _fit(pool_id: int, _stamp: str, anchor: str | None) -> "Fit":
    from matches.rating.fit import Results, fit  # noqa: PLC0415 (numpy is slow to import)

    engines = Engine.objects.filter(pool=pool_id)
    pairs = PairTally.objects.filter(ledger=Ledger.FIT, white__in=engines.values("pk"))
    played = pairs.exclude(white_wins=0, draws=0, black_wins=0)
    results = Results(*rows.columns(played, "white", "black", "white_wins", "draws", "black_wins"))
    return fit(results, dict(engines.values_list("pk", "initial_rating")), anchor)


def crosstable(
    pool: Pool, *, unrated: bool = False, among: list[str] | None = None, engine: str | None = None
) -> list[Record]:
    """A record for each engine and opponent that have met: in rated and imported games, or else
    in unrated and gate games."""
    ledgers = [Ledger.UNRATED] if unrated else [Ledger.RATED, Ledger.IMPORTED]
    pairs = PairTally.objects.filter(ledger__in=ledgers)
    if engine:
        pairs = pairs.filter(
            Q(white=engine, ledger__in=ledgers) | Q(black=engine, ledger__in=ledgers)
        )
    elif among is not None:
        pairs = pairs.filter(white__in=among, black__in=among)
    else:
        pairs = pairs.filter(white__in=pool.engines.values("pk"))
    records: dict[tuple[str, str], Record] = {}
    columns = ("white", "black", "white_wins", "draws", "black_wins")
    for white, black, white_wins, draws, black_wins in pairs.values_list(*columns):
        for one, other, wins, losses in (
            (white, black, white_wins, black_wins),
            (black, white, black_wins, white_wins),
        ):
            if wins + draws + losses and engine in (None, one):
                record = records.setdefault((one, other), Record(one, other))
                record.wins += wins
                record.draws += draws
                record.losses += losses
    return [records[key] for key in sorted(records)]


def _standing(
    engine: Engine, tallies: Mapping[str, EngineTally], fitted: "Fitted | None", pool: Pool
) -> Standing:
    return Standing(
        engine=engine,
        rated=tallies.get(Ledger.RATED) or EngineTally(),
        fitted=fitted,
        fitted_games=tallies[Ledger.FIT].games if Ledger.FIT in tallies else 0,
        forfeits=sum(tally.forfeits for tally in tallies.values()),
        voids=sum(tally.voids for tally in tallies.values()),
        champion=engine.pk == pool.champion_id,
    )
