"""Choosing who plays whom, by giving `matches.pairing` the ratings and the counts of past games."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import MISSING, dataclass
from typing import Any

from django.db.models import QuerySet

from matches import pairing
from matches.models import Batch, EngineTally, Ledger, PairTally, bulk
from matches.services.ledger import k_factor
from registry.errors import ConflictError, InvalidError, Remedy, TooLargeError
from registry.inputs.fields import declare
from registry.models import Engine, Pool
from registry.models.compiled import compiled, matching
from registry.services import pools

Pair = tuple[Engine, Engine]
"""The two engines of one game: White, and then Black."""
READS_ONE_BY_ONE = 100
"""After about this many queries for single engines, `_History` reads all the rest at once."""
ROWS_FOR_A_GAME = 1000
"""`_History` reads all pair tallies at once if there are at most this many for each game to be
paired. Otherwise it reads one engine's at a time, as they are needed."""


@dataclass(frozen=True)
class GamesRequest:
    """A request for games: how many, in which pool, for which engine, and whether rated."""

    games: int = declare(MISSING, int, "N", "how many games", low=1)
    pool: str | None = declare(None, str, "NAME", "which pool; default: the engine's", names="pool")
    engine: str | None = declare(None, str, "ID", "give this engine every game", names="engine")
    strategy: str | None = declare(
        None,
        str,
        "",
        "how that engine's opponents are chosen; default: adaptive",
        choices=tuple(pairing.STRATEGIES),
        advanced=True,
    )
    seed: int = declare(0, int, "S", "decides exact ties in the pairing", advanced=True)
    rated: bool = declare(True, bool, "", "whether the games change ratings")
    k_factor: float | None = declare(
        None, float, "K", "the K of Elo; by default 32, or less in large batches", advanced=True
    )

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
        """The strategy that chooses the opponents of `engine`. Empty if no engine is named."""
        return self.strategy or ("adaptive" if self.engine else "")

    def find_pool(self) -> Pool:
        """Return the pool that `engine` or `pool` names, or a default. See `pools.resolve`."""
        return pools.resolve(self.pool, self.engine)


def require_batch_size(games: int) -> None:
    """Raise TooLargeError if one batch cannot hold this many games."""
    if games > Batch.MAX_MATCHES:
        raise TooLargeError(f"A batch holds at most {Batch.MAX_MATCHES:,} matches, not {games:,}.")


class _History:
    """How many games each White and Black have had together, read from the tallies on demand.

    Pairing rarely needs the counts of more than a few engines.
    """

    def __init__(
        self,
        ledgers: Sequence[str],
        players: Collection[pairing.Player],
        pool_size: int,
        games: int,
        focus: str | None,
    ) -> None:
        self._ledgers, self._games = ledgers, Counter[tuple[str, str]]()
        self._unread = set() if focus else {player.id for player in players}
        rows = sum(min(player.whites, pool_size) for player in players)
        self._single_reads_left = 0 if rows <= ROWS_FOR_A_GAME * games else READS_ONE_BY_ONE
        if focus:
            self._read("white", [focus])
            self._read("black", [focus])

    def get(self, pair: tuple[str, str], default: int, /) -> int:
        if pair[0] in self._unread:
            self._single_reads_left -= 1
            whites = {pair[0]} if self._single_reads_left > 0 else set(self._unread)
            self._unread -= whites
            self._read("white", whites)
        return self._games.get(pair, default)

    def add(self, game: pairing.Pairing) -> None:
        self._games[game.white, game.black] += 1

    def _read(self, side: str, ids: Collection[str]) -> None:
        for some in bulk.parts(sorted(ids)):
            for white, black, games in _meetings(tuple(self._ledgers), side, some):
                self._games[white, black] += games


@compiled
def _meetings(
    ledgers: tuple[str, ...], side: str, ids: tuple[str, ...]
) -> QuerySet[PairTally, Any]:
    """Return White, Black and the scheduled games of each pair with one of `ids` on `side`."""
    tallies = PairTally.objects.filter(ledger__in=ledgers, **{f"{side}__in": ids})
    return tallies.values_list("white", "black", "scheduled")


def propose(pool: Pool, request: GamesRequest) -> list[Pair]:
    """Return White and Black for each game of `request`, without writing anything.

    There may be fewer games than requested, because of the engines' `max_parallel`. Raise
    ConflictError if fewer than two engines may play.
    """
    return propose_waves(pool, [request])[0]


def propose_waves(
    pool: Pool, requests: Sequence[GamesRequest], left_out: Collection[str] = ()
) -> list[list[Pair]]:
    """Return the pairings for each of `requests`, as if the earlier ones had been scheduled.

    The requests must differ only in their numbers of games and their seeds. The engines whose IDs
    are in `left_out` get no games. Nothing is written. Raise ConflictError if fewer than two
    engines may play.
    """
    first, total = requests[0], sum(request.games for request in requests)
    require_batch_size(first.games)
    ledgers = [Ledger.RATED] if first.rated else [Ledger.RATED, Ledger.UNRATED, Ledger.IMPORTED]
    eligible = [p for p in _players(pool, ledgers, rated=first.rated) if p.id not in left_out]
    _require_playable(pool, first, {player.id for player in eligible})
    focus = first.engine
    players = {p.id: p for p in (eligible if focus else pairing.contenders(eligible, total))}
    history, waves = _History(ledgers, players.values(), len(eligible), total, focus), []
    for request in requests:
        everyone = list(players.values())
        reachable = everyone if focus else pairing.contenders(everyone, request.games)
        games, strategy, seed = request.games, request.strategy, request.seed
        waves.append(
            pairing.plan(reachable, history, games, focus=focus, strategy=strategy, seed=seed)
        )
        for game in waves[-1]:
            history.add(game)
            white, black = players[game.white], players[game.black]
            players[white.id] = white._replace(games=white.games + 1, whites=white.whites + 1)
            players[black.id] = black._replace(games=black.games + 1)
    caps = {id: players[id].cap for wave in waves for g in wave for id in (g.white, g.black)}
    if (engines := _unchanged(caps, rated=first.rated)) is None:
        return propose_waves(pool, requests, left_out)
    return [[(engines[game.white], engines[game.black]) for game in wave] for wave in waves]


def _players(pool: Pool, ledgers: Sequence[str], *, rated: bool) -> list[pairing.Player]:
    """Return the pool's eligible engines as input for pairing, with their games in `ledgers`."""
    games, whites = Counter[str](), Counter[str]()
    for id, scheduled, as_white in _scheduled(pool.pk, tuple(ledgers)):
        games[id] += scheduled
        whites[id] += as_white
    engines = eligible_engines(pool.pk, rated=rated)
    return [pairing.Player(id, rating, games[id], whites[id], cap) for id, rating, cap in engines]


@compiled
def _scheduled(pool_id: int, ledgers: tuple[str, ...]) -> QuerySet[EngineTally, Any]:
    tallies = EngineTally.objects.filter(ledger__in=ledgers, engine__pool=pool_id)
    return tallies.values_list("engine", "scheduled", "scheduled_white")


@compiled
def eligible_engines(
    pool_id: int, *, rated: bool, limit: int | None = None
) -> QuerySet[Engine, Any]:
    """Return the ID, rating and `max_parallel` of each engine of the pool that may be paired."""
    engines = Engine.objects.filter(pool=pool_id).eligible(rated=rated)
    return engines.values_list("pk", "rating", "max_parallel")[:limit]


def refreshed(
    waves: Sequence[Sequence[Pair]], *, rated: bool, left_out: Collection[str] = ()
) -> list[list[Pair]] | None:
    """Return the same pairings with the engines reloaded, so that their ratings are current.

    The caller holds the pool's lock. None means that an engine has become ineligible, has a
    different `max_parallel`, or is in `left_out`. The caller then releases the lock and pairs
    again.
    """
    caps = {engine.pk: engine.max_parallel for wave in waves for pair in wave for engine in pair}
    present = _unchanged(caps, rated=rated)
    if present is None or not caps.keys().isdisjoint(left_out):
        return None
    return [[(present[white.pk], present[black.pk]) for white, black in wave] for wave in waves]


def _unchanged(caps: Mapping[str, int], *, rated: bool) -> dict[str, Engine] | None:
    """Reload and return the engines in `caps`, which maps IDs to their earlier `max_parallel`.

    Return None if any of them is no longer eligible, or its `max_parallel` has changed.
    """
    found = {
        engine.pk: engine
        for some in bulk.parts(sorted(caps))
        for engine in matching(Engine, pk__in=some)
        if engine.is_eligible(rated=rated) and engine.max_parallel == caps[engine.pk]
    }
    return found if len(found) == len(caps) else None


def _require_playable(pool: Pool, request: GamesRequest, engines: Collection[str]) -> None:
    """Raise an error unless `engines` has at least two IDs, and the requested engine may play."""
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
