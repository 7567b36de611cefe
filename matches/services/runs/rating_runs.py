"""Check and start the runs that build a rating list: rating runs (`rate`) and tournaments."""

from collections.abc import Sequence
from dataclasses import MISSING, dataclass

from matches.experiments.requests import RunRequest, require_pairs
from matches.models import RatingPlan, Run, Tournament
from matches.pairing import round_robin
from matches.services.ledger import batches, k_factor
from matches.services.runs import expiry, lifecycle
from matches.services.runs.lifecycle import MAX_GAMES, RunOwner
from registry.conditions import Given
from registry.errors import ConflictError, InvalidError, Remedy, TooLargeError
from registry.inputs.fields import declare
from registry.models import Engine, Pool
from registry.services import artifacts, playability, pools
from registry.services.audit import Actor

DEFAULT_ERROR = 50
MAX_ERROR = 1000


@dataclass(frozen=True, kw_only=True)
class _AmongEngines(RunRequest):
    """The fields that the requests for a rating run and for a tournament share."""

    pool: str | None = declare(None, str, "NAME", "which pool; default: the engines'", names="pool")
    k_factor: float | None = declare(
        None, float, "K", "the K of Elo; by default 32, or less in large batches", advanced=True
    )


@dataclass(frozen=True)
class RateRequest(_AmongEngines):
    """A request to play until the ratings reach a target error, or for a number of games."""

    engines: Sequence[str] = declare(
        (), str, "ID", "whose ratings are wanted; default: all", names="engine", many=True
    )
    games: int | None = declare(None, int, "N", "stop after this many")
    error: float | None = declare(
        None,
        float,
        "POINTS",
        "stop once every 95% error is within this; 50 if no games are given",
    )
    seed: int = declare(0, int, "S", "decides exact ties in the pairing", advanced=True)


@dataclass(frozen=True)
class TournamentRequest(_AmongEngines):
    """A request for a round robin, or for a gauntlet if `gauntlet` names an engine."""

    rounds: int = declare(
        MISSING, int, "N", "in each round, every pairing plays one opening with both colours", low=1
    )
    engines: Sequence[str] = declare(
        (), str, "ID", "who plays; default: all", names="engine", many=True
    )
    gauntlet: str | None = declare(
        None, str, "ID", "this engine plays all others, who do not play each other", names="engine"
    )
    unrated: bool = declare(False, bool, "", "change no rating")


Request = RateRequest | TournamentRequest


def pool_of(request: Request) -> Pool:
    """Return the pool that `request` names or implies. See `pools.resolve`."""
    return pools.resolve(request.pool, next(iter(_named(request)), None))


def _named(request: Request) -> list[str]:
    """Return the IDs of the engines that `request` names, with a gauntlet's engine first."""
    gauntlet = request.gauntlet if isinstance(request, TournamentRequest) else None
    return list(dict.fromkeys([gauntlet, *request.engines] if gauntlet else request.engines))


def check(request: Request, given: Given) -> tuple[Pool, list[Engine]]:
    """Validate `request`, and return its pool and all the engines that may play.

    The named engines come first, starting with a gauntlet's own engine. No run is saved. Unless the
    games are unrated, this calls `expiry.expire`, so call it outside any transaction.
    """
    request.of_run()
    k_factor.require_valid(request.k_factor)
    is_tournament = isinstance(request, TournamentRequest)
    rated = not (isinstance(request, TournamentRequest) and request.unrated)
    pool, named = pool_of(request), [Engine.objects.named(id) for id in _named(request)]
    for engine in named:
        pools.resolve(pool.name, engine.pk)
        engine.require_eligible(rated=rated)
    others = [] if is_tournament and request.engines else list(pool.engines.eligible(rated=rated))
    players = list(dict.fromkeys([*named, *others]))
    if len(players) < 2:
        cause = f"Games need two engines that can play, and there are {len(players)}."
        raise ConflictError(cause, Remedy("see those registered", "list_engines"))
    if not 0 < _games(request, len(players)) <= MAX_GAMES:
        raise TooLargeError(f"A run has from 1 to {MAX_GAMES:,} games.")
    playability.resolve(pool, given, players)
    if rated:
        expiry.expire()
        batches.require_rated_lock(pool, may_wait=True)
        artifacts.require_unchanged(players)
    return pool, players


def start(request: Request, given: Given, owner: RunOwner, *, actor: Actor) -> Run:
    """Check and start a rating run or a tournament, and return the run."""
    pool, players = check(request, given)
    run = Run(
        pool=pool,
        rated=True,
        games=_games(request, len(players)),
        k_factor=request.k_factor,
        batch_size=owner.jobs,
        fits_workers=owner.standing,
        overlap=True,
        **request.of_run(),
    )
    plan: RatingPlan | Tournament
    if isinstance(request, RateRequest):
        run.kind, run.seed = Run.Kind.RATE, request.seed
        error = request.error or (None if request.games else DEFAULT_ERROR)
        wanted = list(dict.fromkeys(request.engines))
        plan = RatingPlan(engines=wanted, max_games=request.games, error=error)
        plan.seen = wanted or [engine.pk for engine in players]
    else:
        run.kind, run.rated, run.focus_id = (
            Run.Kind.TOURNAMENT,
            not request.unrated,
            request.gauntlet,
        )
        ids = [engine.pk for engine in players]
        plan = Tournament(engines=ids, gauntlet=bool(request.gauntlet), rounds=request.rounds)
    return lifecycle.launch(run, given, owner, plan, actor=actor)


def _games(request: Request, players: int) -> int:
    """Check the request's numbers, and return how many games the run starts with.

    `players` is the number of engines. A rating run revises its number after each fit.
    """
    if isinstance(request, TournamentRequest):
        if request.rounds < 1:
            raise InvalidError("A tournament has at least one round.")
        return 2 * request.rounds * round_robin.size(players, gauntlet=bool(request.gauntlet))
    if request.error is not None and not 0 < request.error <= MAX_ERROR:
        raise InvalidError(f"--error must be above 0 and at most {MAX_ERROR}.", fields=["error"])
    if abs(request.seed) >= 2**62:
        raise InvalidError("The seed must be smaller than 2^62.")
    if request.games is not None:
        require_pairs(request.games)
    return request.games or 2
