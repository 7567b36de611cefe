"""Starting a gate."""

from dataclasses import asdict, dataclass
from fractions import Fraction

from django.db import transaction

from matches.models import Batch, Gate, Run
from matches.rating.elo import STANDARD_K
from matches.rating.gate import Rule
from matches.rating.sprt import Sprt
from matches.services import booking, judging, k_factor, matchmaking, runs
from matches.services.runs import Staffing
from registry.conditions import Conditions, Given, search_limit
from registry.errors import ConflictError, InvalidError
from registry.models import Engine, Pool
from registry.services import books, playability, pools
from registry.services.audit import Actor

FIXED_GAMES = 400
DEFAULT_THRESHOLD = 0.55


@dataclass(frozen=True)
class Challenge:
    """A request for a gate. None is the default."""

    candidate: str
    against: str | None = None
    pool: str | None = None
    games: int | None = None
    threshold: float | None = None
    stop_early: bool = False
    sprt: tuple[float, float] | None = None
    model: str | None = None
    alpha: float | None = None
    beta: float | None = None
    k_factor: float | None = None
    manual: bool = False


def make_test(
    elo0: float, elo1: float, model: str | None, alpha: float | None, beta: float | None
) -> Sprt:
    named = {"model": model, "alpha": alpha, "beta": beta}
    try:
        test = Sprt(elo0, elo1, **{k: v for k, v in named.items() if v is not None})  # type: ignore[arg-type]
        test.llr([1] * 5)
    except ValueError as error:
        raise InvalidError(str(error)) from None
    return test


def check(challenge: Challenge, given: Given) -> tuple[Engine, Engine, Rule]:
    """The candidate, its opponent and the rule, or a refusal. Writes nothing."""
    rule = _rule(challenge)
    k_factor.require_valid(challenge.k_factor)
    pool = pools.resolve(challenge.pool, challenge.candidate)
    opponent_id = challenge.against or pool.champion_id
    if not opponent_id:
        raise ConflictError(
            f"Pool {pool} has no champion. Name an opponent with --against, or appoint one with "
            f"`pool update {pool} --champion ID`."
        )
    if opponent_id == challenge.candidate:
        raise InvalidError(f"{opponent_id} cannot be gated against itself. Name another opponent.")
    candidate, opponent = map(Engine.objects.named, (challenge.candidate, opponent_id))
    if opponent.pool_id != pool.pk:
        raise InvalidError(f"{opponent} is in pool {opponent.pool}. Name an opponent in {pool}.")
    for engine in (candidate, opponent):
        engine.require_eligible(rated=True)
    playability.resolve(pool, given, (candidate, opponent))
    booking.require_unchanged([(candidate, opponent)])
    return candidate, opponent, rule


def start(challenge: Challenge, given: Given, staffing: Staffing, *, actor: Actor) -> Gate:
    candidate, opponent, rule = check(challenge, given)
    conditions = Conditions.resolve(candidate.pool.conditions, given)
    book = books.for_conditions(conditions, candidate.pool.game)
    dealt = bool(book or candidate.pool.game)
    with transaction.atomic():
        pool = Pool.objects.lock(candidate.pool_id)
        candidate.refresh_from_db()
        opponent.refresh_from_db()
        notes = runs.adopt_limit(pool, conditions) if search_limit(given) else []
        run = Run(
            pool=pool,
            kind=Run.Kind.GATE,
            rated=False,
            games=rule.games,
            focus=candidate,
            batch_size=staffing.jobs,
            conditions=conditions.stored(),
            manual=challenge.manual,
            notes=notes + runs.list_notes(pool, conditions),
            started_by=actor.name,
        )
        staffing.assign(run)
        run.save()
        batch = Batch.objects.create(
            pool=pool,
            run=run,
            kind=Batch.Kind.GATE,
            rated=False,
            k_factor=challenge.k_factor or STANDARD_K,
            focus=candidate,
            note=f"gate: {candidate} against {opponent}",
            conditions=run.conditions,
            book=book,
            dealt=dealt,
        )
        gate = Gate(
            run=run,
            batch=batch,
            candidate=candidate,
            champion=opponent,
            games=rule.games,
            threshold=str(rule.threshold),
            stop_early=rule.stop_early,
            test=asdict(rule.sprt) if rule.sprt else None,
            elo_before=candidate.rating,
            champion_elo=opponent.rating,
            for_title=pool.champion_id in (None, opponent.pk),
        )
        judging.schedule_pairs(gate, judging.pairs_ahead(gate))
        gate.save()
        judging.note_small_book(gate)
        detail = f"{candidate} against {opponent}: {gate.describe_rule()}"
        actor.did("start gate", f"gate {gate.pk}", detail)
    return Gate.objects.get(pk=gate.pk)


def _rule(challenge: Challenge) -> Rule:
    games = challenge.games
    if games is None:
        games = Batch.MAX_MATCHES if challenge.sprt else FIXED_GAMES
    if games < 2 or games % 2:
        raise InvalidError(f"A gate plays pairs, so it needs an even number of games, not {games}.")
    matchmaking.require_batch_size(games)
    if challenge.sprt:
        if challenge.threshold is not None or challenge.stop_early:
            raise InvalidError("An SPRT stops by itself and has no threshold. Leave those out.")
        test = make_test(*challenge.sprt, challenge.model, challenge.alpha, challenge.beta)
        return Rule(games, sprt=test)
    if (challenge.model, challenge.alpha, challenge.beta) != (None, None, None):
        raise InvalidError("The model, alpha and beta belong to an SPRT. Give its bounds too.")
    threshold = DEFAULT_THRESHOLD if challenge.threshold is None else challenge.threshold
    if not 0 < threshold < 1:
        raise InvalidError(f"The threshold is a win rate between 0 and 1, unlike {threshold:g}.")
    # The shortest decimal of the float is the number that was typed.
    return Rule(games, Fraction(repr(threshold)), challenge.stop_early)
