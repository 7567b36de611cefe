"""Starting a gate."""

from dataclasses import MISSING, dataclass
from fractions import Fraction

from django.db import transaction

from matches.models import Batch, Gate, Run
from matches.rating.elo import STANDARD_K
from matches.rating.gate import FixedRule, Rule, SprtRule
from matches.rating.sprt import MODELS, Sprt
from matches.services.ledger import batch_conditions, batches, k_factor, matchmaking
from matches.services.runs import lifecycle
from matches.services.runs.kinds.gate import schedule_pairs
from matches.services.runs.lifecycle import RunOwner
from registry.conditions import Given, search_limit
from registry.errors import ConflictError, InvalidError, Remedy
from registry.fields import declare
from registry.models import Engine, Pool
from registry.services import playability, pools
from registry.services.audit import Actor

FIXED_GAMES = 400
DEFAULT_THRESHOLD = 0.55


@dataclass(frozen=True)
class GateRequest:
    """A request for a gate. None is the default."""

    candidate: str = declare(MISSING, str, "CANDIDATE", "the engine to test", names="engine")
    against: str | None = declare(None, str, "ID", "default: the pool's champion", names="engine")
    pool: str | None = declare(None, str, "NAME", "default: the candidate's", names="pool")
    games: int | None = declare(None, int, "N", "default: 400, or for an SPRT at most 100000")
    stop_early: bool = declare(False, bool, "", "end once the fixed rule's verdict is certain")
    sprt: tuple[float, float] | None = declare(
        None, float, "", "run an SPRT between these bounds", parts=("elo0", "elo1")
    )
    threshold: float | None = declare(
        None, float, "RATE", "the win rate to beat; default: 0.55", advanced=True
    )
    model: str | None = declare(
        None, str, "", "the bounds' scale; default: logistic", choices=MODELS, advanced=True
    )
    alpha: float | None = declare(
        None, float, "A", "chance to pass at elo0; default: 0.05", advanced=True
    )
    beta: float | None = declare(
        None, float, "B", "chance to fail at elo1; default: 0.05", advanced=True
    )
    k_factor: float | None = declare(None, float, "K", "default: 32", advanced=True)
    manual: bool = declare(False, bool, "", "leave the games to API controllers", advanced=True)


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


def check(request: GateRequest, given: Given) -> tuple[Engine, Engine, Rule]:
    """The candidate, its opponent and the rule, or a refusal. Writes nothing."""
    rule = _rule(request)
    k_factor.require_valid(request.k_factor)
    pool = pools.resolve(request.pool, request.candidate)
    opponent_id = request.against or pool.champion_id
    if not opponent_id:
        raise ConflictError(
            f"Pool {pool} has no champion.",
            Remedy("name an opponent", "field", name="against"),
            Remedy("appoint one", "update_pool", pool=pool, flags="--champion ID"),
        )
    if opponent_id == request.candidate:
        raise InvalidError(f"{opponent_id} cannot be gated against itself. Name another opponent.")
    candidate, opponent = map(Engine.objects.named, (request.candidate, opponent_id))
    if opponent.pool_id != pool.pk:
        raise InvalidError(f"{opponent} is in pool {opponent.pool}. Name an opponent in {pool}.")
    for engine in (candidate, opponent):
        engine.require_eligible(rated=True)
    playability.resolve(pool, given, (candidate, opponent))
    batches.require_unchanged([(candidate, opponent)])
    return candidate, opponent, rule


def start(request: GateRequest, given: Given, owner: RunOwner, *, actor: Actor) -> Gate:
    candidate, opponent, rule = check(request, given)
    stored = batch_conditions.resolve(candidate.pool, given)
    conditions = batch_conditions.BatchConditions(candidate.pool, stored)
    with transaction.atomic():
        pool = Pool.objects.lock(candidate.pool_id)
        candidate.refresh_from_db()
        opponent.refresh_from_db()
        run = Run(
            pool=pool,
            kind=Run.Kind.GATE,
            rated=False,
            games=rule.games,
            focus=candidate,
            batch_size=owner.jobs,
            conditions=stored,
            manual=request.manual,
            notes=lifecycle.rated_notes(pool, stored, adopt_limit=bool(search_limit(given))),
            started_by=actor.name,
        )
        owner.assign(run)
        run.save()
        batch = conditions.new_batch(
            run=run,
            kind=Batch.Kind.GATE,
            rated=False,
            k_factor=request.k_factor or STANDARD_K,
            focus=candidate,
            note=f"gate: {candidate} against {opponent}",
        )
        batch.save()
        gate = Gate(
            run=run,
            batch=batch,
            candidate=candidate,
            champion=opponent,
            elo_before=candidate.rating,
            champion_elo=opponent.rating,
            for_title=not pool.champion_id or pool.reigns.filter(engine=opponent).exists(),
        )
        gate.rule = rule
        schedule_pairs(gate)
        gate.save()
        detail = f"{candidate} against {opponent}: {gate.describe_rule()}"
        actor.log("start gate", f"gate {gate.pk}", detail)
    return Gate.objects.get(pk=gate.pk)


def _rule(request: GateRequest) -> Rule:
    games = request.games
    if games is None:
        games = Batch.MAX_MATCHES if request.sprt else FIXED_GAMES
    if games < 2 or games % 2:
        raise InvalidError(f"A gate plays pairs, so it needs an even number of games, not {games}.")
    matchmaking.require_batch_size(games)
    if request.sprt:
        if request.threshold is not None or request.stop_early:
            raise InvalidError("An SPRT stops by itself and has no threshold. Leave those out.")
        test = make_test(*request.sprt, request.model, request.alpha, request.beta)
        return SprtRule(games, sprt=test)
    if (request.model, request.alpha, request.beta) != (None, None, None):
        raise InvalidError("The model, alpha and beta belong to an SPRT. Give its bounds too.")
    threshold = DEFAULT_THRESHOLD if request.threshold is None else request.threshold
    if not 0 < threshold < 1:
        raise InvalidError(f"The threshold is a win rate between 0 and 1, unlike {threshold:g}.")
    # The shortest decimal of the float is the number that was typed.
    return FixedRule(games, Fraction(repr(threshold)), request.stop_early)
