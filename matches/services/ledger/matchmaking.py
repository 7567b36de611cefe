"""Feeds the pairing rules from the tallies."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import MISSING, dataclass

from matches import pairing
from matches.models import Batch, EngineTally, Ledger, PairTally
from matches.services.ledger import k_factor
from registry.errors import ConflictError, InvalidError, Remedy, TooLargeError
from registry.inputs.fields import declare
from registry.models import Engine, Pool, bulk
from registry.services import pools

Pair = tuple[Engine, Engine]
"""White and Black."""
READS_ONE_BY_ONE = 100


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


class _History:
    """How often pairs have met, read when pairing asks. It rarely needs more than a few engines."""

    def __init__(self, ledgers: Sequence[str], players: Collection[str], focus: str | None) -> None:
        self._ledgers, self._games = ledgers, Counter[tuple[str, str]]()
        self._unread, self._reads = set() if focus else set(players), 0
        if focus:
            self._read("white", [focus])
            self._read("black", [focus])

    def get(self, pair: tuple[str, str], default: int, /) -> int:
        if pair[0] in self._unread:
            self._reads += 1
            whites = {pair[0]} if self._reads < READS_ONE_BY_ONE else set(self._unread)
            self._unread -= whites
            self._read("white", whites)
        return self._games.get(pair, default)

    def _read(self, side: str, ids: Collection[str]) -> None:
        for white, black, games in PairTally.objects.meetings(self._ledgers, side, ids):
            self._games[white, black] += games


def propose(pool: Pool, request: GamesRequest, left_out: Collection[str] = ()) -> list[Pair]:
    """The next games; fewer than asked when caps intervene. Writes nothing."""
    require_batch_size(request.games)
    ledgers = [Ledger.RATED] if request.rated else [Ledger.RATED, Ledger.UNRATED, Ledger.IMPORTED]
    rows = EngineTally.objects.players(pool.pk, ledgers, rated=request.rated)
    players = [pairing.Player(*row) for row in rows if row[0] not in left_out]
    _require_playable(pool, request, {player.id for player in players})
    reachable = players if request.engine else pairing.contenders(players, request.games)
    planned = pairing.plan(
        reachable,
        _History(ledgers, [player.id for player in reachable], request.engine),
        request.games,
        focus=request.engine,
        strategy=request.strategy,
        seed=request.seed,
    )
    seated = {id for game in planned for id in (game.white, game.black)}
    caps = {player.id: player.cap for player in reachable if player.id in seated}
    if (engines := _unchanged(caps, rated=request.rated)) is None:
        return propose(pool, request, left_out)
    return [(engines[game.white], engines[game.black]) for game in planned]


def refreshed(
    pairs: Sequence[Pair], *, rated: bool, left_out: Collection[str] = ()
) -> list[Pair] | None:
    """The same pairs with their engines' present ratings. The caller holds the pool's lock.

    None if an engine may not play them any more: the caller lets go of the lock and pairs again.
    """
    caps = {engine.pk: engine.max_parallel for pair in pairs for engine in pair}
    present = _unchanged(caps, rated=rated)
    if present is None or not caps.keys().isdisjoint(left_out):
        return None
    return [(present[white.pk], present[black.pk]) for white, black in pairs]


def _unchanged(caps: Mapping[str, int], *, rated: bool) -> dict[str, Engine] | None:
    """These engines as they are now, or None if one has lost its cap or its right to play."""
    found = {
        engine.pk: engine
        for engine in bulk(Engine).rows_with("id", *caps)
        if engine.is_eligible(rated=rated) and engine.max_parallel == caps[engine.pk]
    }
    return found if len(found) == len(caps) else None


def _require_playable(pool: Pool, request: GamesRequest, engines: Collection[str]) -> None:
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
