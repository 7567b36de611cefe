"""Feeds the pairing rules from the tallies."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import MISSING, dataclass
from itertools import product

from django.db.models import Q

from matches import pairing
from matches.models import Batch, EngineTally, Ledger, PairTally
from matches.services.ledger import k_factor
from registry.errors import ConflictError, InvalidError, Remedy, TooLargeError
from registry.fields import declare
from registry.models import Engine, Pool
from registry.services import pools

Pair = tuple[Engine, Engine]
"""White and Black."""


@dataclass(frozen=True)
class GamesRequest:
    """Which games are wanted."""

    games: int = declare(MISSING, int, "N", "how many games", low=1)
    pool: str | None = declare(None, str, "NAME", "default: the engine's", names="pool")
    engine: str | None = declare(None, str, "ID", "give this engine every game", names="engine")
    strategy: str | None = declare(
        None,
        str,
        "",
        "how that engine's opponents are chosen; default: adaptive",
        choices=tuple(pairing.STRATEGIES),
        advanced=True,
    )
    seed: int = declare(0, int, "S", "decides exact ties", advanced=True)
    rated: bool = declare(True, bool, "", "whether the games change ratings")
    k_factor: float | None = declare(None, float, "K", "default: 32, less if unsafe", advanced=True)

    def __post_init__(self) -> None:
        if self.games < 1:
            raise InvalidError("The number of games must be at least 1.")
        if self.strategy and not self.engine:
            raise InvalidError("A strategy chooses opponents for one engine. Name the engine too.")
        if self.strategy and self.strategy not in pairing.STRATEGIES:
            raise InvalidError(f"The strategy must be one of {', '.join(pairing.STRATEGIES)}.")
        if abs(self.seed) >= 2**62:
            raise InvalidError("The seed must be smaller than 2^62.")
        k_factor.require_valid(self.k_factor)

    @property
    def method(self) -> str:
        """The strategy in force; empty for global matchmaking."""
        return self.strategy or ("adaptive" if self.engine else "")

    def find_pool(self) -> Pool:
        return pools.resolve(self.pool, self.engine)


def require_batch_size(games: int) -> None:
    if games > Batch.MAX_MATCHES:
        raise TooLargeError(f"A batch holds at most {Batch.MAX_MATCHES:,} matches, not {games:,}.")


def propose(pool: Pool, request: GamesRequest, left_out: Collection[str] = ()) -> list[Pair]:
    """The next games; fewer than asked when caps intervene. Writes nothing."""
    require_batch_size(request.games)
    eligible = pool.engines.eligible(rated=request.rated)
    engines = {engine.pk: engine for engine in eligible if engine.pk not in left_out}
    _require_playable(pool, request, engines)

    ledgers = [Ledger.RATED] if request.rated else [Ledger.RATED, Ledger.UNRATED, Ledger.IMPORTED]
    games: Counter[str] = Counter()
    whites: Counter[str] = Counter()
    totals = EngineTally.objects.filter(ledger__in=ledgers, engine__pool=pool)
    for id, booked, booked_white in totals.values_list("engine", "booked", "booked_white"):
        games[id] += booked
        whites[id] += booked_white
    players = [
        pairing.Player(id, engine.rating, games[id], whites[id], engine.max_parallel)
        for id, engine in engines.items()
    ]
    reachable = players if request.engine else pairing.contenders(players, request.games)
    if request.engine:
        wanted = [Q(white=request.engine), Q(black=request.engine)]
    else:
        ids = [player.id for player in reachable]
        wanted = [Q(white__in=ids, black__in=ids)]
    meetings: Counter[tuple[str, str]] = Counter()
    for ledger, pairs in product(ledgers, wanted):
        history = PairTally.objects.filter(pairs, ledger=ledger)
        *sides, games_played = history.columns("white", "black", "booked")
        meetings.update(dict(zip(zip(*sides, strict=True), games_played, strict=True)))

    planned = pairing.plan(
        reachable,
        meetings,
        request.games,
        focus=request.engine,
        strategy=request.strategy,
        seed=request.seed,
    )
    return [(engines[game.white], engines[game.black]) for game in planned]


def refreshed(
    pool: Pool, pairs: Sequence[Pair], *, rated: bool, left_out: Collection[str] = ()
) -> list[Pair] | None:
    """The same pairs with their engines' present ratings. The caller holds the pool's lock.

    None if an engine may not play them any more: the caller lets go of the lock and pairs again.
    """
    paired = {engine for pair in pairs for engine in pair}
    present = pool.engines.eligible(rated=rated).in_bulk([engine.pk for engine in paired])
    for engine in paired:
        if engine.pk in left_out or engine.pk not in present:
            return None
        if present[engine.pk].max_parallel != engine.max_parallel:
            return None
    return [(present[white.pk], present[black.pk]) for white, black in pairs]


def _require_playable(pool: Pool, request: GamesRequest, engines: dict[str, Engine]) -> None:
    if request.engine and request.engine not in engines:
        Engine.objects.named(request.engine).require_eligible(rated=request.rated)
    if len(engines) < 2:
        which = "enabled, non-training" if request.rated else "enabled"
        remedies = [Remedy("add one", "register")]
        if idle := pool.engines.filter(enabled=False).exclude(command="").first():
            remedies.append(Remedy("enable one", "enable", engine=idle))
        if elsewhere := pools.others_with_engines(pool):
            remedies.append(Remedy(f"choose a pool ({elsewhere})", "field", name="pool"))
        cause = f"Games need two {which} engines, and pool {pool} has {len(engines)}."
        raise ConflictError(cause, *remedies)
