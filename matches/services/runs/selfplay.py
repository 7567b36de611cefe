"""Check and start a self-play run, in which one engine plays itself for training data."""

import secrets
from dataclasses import MISSING, asdict, dataclass
from typing import Any

from django.db import transaction
from django.db.models import QuerySet

from matches.experiments.requests import RunRequest
from matches.models import Run, SelfPlay
from matches.services.ledger import group_conditions
from matches.services.runs import kinds, resuming
from matches.services.runs.kinds.selfplay import require_player
from matches.services.runs.lifecycle import MAX_GAMES, RunOwner
from registry import games
from registry.conditions import OPENING_CHOICES, Given
from registry.errors import ConflictError, InvalidError, Remedy
from registry.formats.training_data import Folder
from registry.inputs.fields import declare
from registry.inputs.text import require_line
from registry.models import Engine, Pool
from registry.services import artifacts, builds, pins, playability, pools
from registry.services.audit import Actor

MAX_RANDOM_PLIES = 100
MAX_SEED = 2**53
_RESUMABLE = (*Run.UNFINISHED, Run.Status.FAILED)


@dataclass(frozen=True, kw_only=True)
class SelfPlayRequest(RunRequest):
    """A request for a self-play run. Each field is a flag, a form field and an API key."""

    engine: str | None = declare(
        None, str, "ENGINE", "who plays itself; default: the champion", names="engine"
    )
    games: int = declare(MISSING, int, "N", "how many games to make")
    follow_champion: bool = declare(
        False, bool, "", "give each new chunk of games to the engine that has the title then"
    )
    random_plies: int | None = declare(
        None,
        int,
        "N",
        "random turns at the start, or after the book's opening; default: enough for the games "
        "to differ",
    )
    genfens: bool = declare(
        False, bool, "", "take the openings from the engine's `genfens` command", advanced=True
    )
    genfens_args: str = declare(
        "", str, "TEXT", "more words for that command", advanced=True, maintainer=True
    )
    seed: int | None = declare(
        None,
        int,
        "N",
        "decides the random plies and the order of a book; default: a new one for each run",
        advanced=True,
    )
    again: bool = declare(
        False, bool, "", "start a run even if the same one is unfinished", advanced=True
    )
    pool: str | None = declare(None, str, "NAME", "which pool; default: the engine's", names="pool")

    def plan(self) -> dict[str, Any]:
        """Return the fields that a `SelfPlay` takes from this request."""
        names = ("follow_champion", "random_plies", "genfens", "genfens_args")
        return {name: getattr(self, name) for name in names}


def engine_of(request: SelfPlayRequest) -> Engine:
    """Check a request, and return the engine that plays its first chunk.

    That is the named engine, or else the champion. Without either, it is the pool's only enabled
    engine, unless the request follows the champion. Raise `ConflictError` if there is none.
    """
    _require_coherent(request)
    pool = pools.resolve(request.pool, request.engine)
    if request.engine:
        return require_player(Engine.objects.named(request.engine))
    if pool.champion:
        return require_player(pool.champion)
    enabled = list(pool.engines.eligible(rated=False)[:2])
    if len(enabled) == 1 and not request.follow_champion:
        return require_player(enabled[0])
    appoint = Remedy("appoint one", "update_pool", pool=pool, flags="--champion ID")
    instead = "" if request.follow_champion else " Name the engine that is to play itself."
    raise ConflictError(f"Pool {pool} has no champion.{instead}", appoint)


def start(
    request: SelfPlayRequest,
    given: Given,
    owner: RunOwner,
    folder: Folder | None = None,
    *,
    actor: Actor,
) -> Run:
    """Start a self-play run and return it. `folder` is where a command writes the games.

    If the same request already has a run that is unfinished, or whose folder lacks shards, return
    that run with `asked_before` set, and resume it if it is halted. A script that is restarted thus
    gets the games that it asked for, and not those of two runs. `request.again` forces a new run.
    """
    engine = engine_of(request)
    pool, stored = engine.pool, _conditions(request, engine, given)
    if folder:
        folder.require_fitting(pool.game, has_scores=not engine.agent)
        folder.create()
    pins.use([engine])
    artifacts.require_unchanged({engine})
    run = Run(
        pool=pool,
        kind=Run.Kind.SELFPLAY,
        focus=None if request.follow_champion else engine,
        rated=False,
        games=request.games,
        seed=secrets.randbelow(MAX_SEED) if request.seed is None else request.seed,
        conditions=stored,
        started_by=actor.name,
        **request.of_run(),
    )
    plan = SelfPlay(run=run, out=asdict(folder) if folder else {}, **request.plan())
    other_run = "" if request.again else _shared_with(folder) or _left_behind(request, plan)
    run.notes = list(filter(None, [builds.uncommitted(engine), other_run]))
    with transaction.atomic():
        Pool.objects.lock(pool.pk)
        if not (earlier := _earlier(request, plan)):
            owner.assign(run)
            run.save()
            plan.save()
            detail = f"{plan}: {kinds.of(run).summary().order}"
            actor.log("start run", f"run {run.pk}", detail, reason=run.description)
    if not earlier:
        return Run.objects.get(pk=run.pk)
    if not earlier.is_active and earlier.status not in Run.OVER:
        earlier = resuming.resume(earlier, {}, owner, actor=actor)
    earlier.asked_before = True
    return earlier


def forget_folder(run_id: int) -> None:
    """Clear the run's output folder setting, once that folder has every shard.

    The same command then starts a new run, instead of returning this one.
    """
    SelfPlay.objects.filter(run=run_id).update(out={})


def _require_coherent(request: SelfPlayRequest) -> None:
    """Raise `InvalidError` if the request's fields are out of range or contradict each other."""
    request.of_run()
    if not 1 <= request.games <= MAX_GAMES:
        raise InvalidError(f"--games must be from 1 to {MAX_GAMES:,}.", fields=["games"])
    if not 0 <= (request.random_plies or 0) <= MAX_RANDOM_PLIES:
        problem = f"--random-plies must be from 0 to {MAX_RANDOM_PLIES}."
        raise InvalidError(problem, fields=["random_plies"])
    if not 0 <= (request.seed or 0) <= MAX_SEED:
        raise InvalidError("--seed must be from 0 to 2^53.", fields=["seed"])
    if request.follow_champion and request.engine:
        problem = "With --follow-champion the champion plays, so name no engine."
        raise InvalidError(problem, fields=["follow_champion", "engine"])
    if require_line(request.genfens_args, "The text for genfens", 1000) and not request.genfens:
        problem = "--genfens-args has no effect without --genfens."
        raise InvalidError(problem, fields=["genfens_args", "genfens"])


def _conditions(request: SelfPlayRequest, engine: Engine, given: Given) -> dict[str, Any]:
    """Return the conditions for the run to store, or raise if self-play cannot use them."""
    pool = engine.pool
    if pool.spec.has_controller:
        raise ConflictError(
            f"A controller plays the games of pool {pool}, so the arena does not see their moves."
        )
    conditions = playability.resolve(pool, given, [engine])
    stored = group_conditions.resolve(pool, given)
    if not request.genfens:
        return stored
    if any(given.get(name) for name in OPENING_CHOICES):
        problem = "With --genfens the engine makes the openings, so name no others."
        raise InvalidError(problem, fields=["genfens"])
    if engine.agent or conditions.variant or pool.game not in ("", games.CHESS.name):
        problem = "--genfens is for a program that plays standard chess or Chess960."
        raise InvalidError(problem, fields=["genfens"])
    stored.pop("book", None)
    return stored | {"no_book": False}


def _shared_with(folder: Folder | None) -> str:
    """Return a note if an unfinished run already has games in `folder`, or else "".

    That happens, for example, when a command is repeated after its branch has moved.
    """
    if not folder:
        return ""
    runs = Run.objects.filter(kind=Run.Kind.SELFPLAY, status__in=_RESUMABLE, played__gt=0)
    if not (run := runs.filter(selfplay__out__path=folder.path).order_by("pk").last()):
        return ""
    return (
        f"This is a new run. The folder also has games of run {run.pk}, which is unfinished and "
        f"was asked for in another way ({run.selfplay}). `resume --run {run.pk}` goes on with it."
    )


def _left_behind(request: SelfPlayRequest, plan: SelfPlay) -> str:
    """Return a note if this request has an unfinished run of an earlier champion or commit."""
    if not (engine := plan.run.focus):
        return ""
    others = _alike(request, plan).filter(status__in=_RESUMABLE).exclude(focus=engine)
    if not request.engine:
        others = others.filter(focus__in=engine.pool.reigns.values("engine"))
    elif engine.build:
        others = others.filter(focus__build__source=engine.build.source)
    else:
        return ""
    if not (run := others.order_by("pk").last()):
        return ""
    return f"This is a new run, of {engine}. Run {run.pk} of {run.focus_id} is still unfinished."


def _earlier(request: SelfPlayRequest, plan: SelfPlay) -> Run | None:
    """Return an earlier run of this request, if it is unfinished or its folder lacks shards."""
    if request.again:
        return None
    statuses = [*_RESUMABLE, Run.Status.FINISHED] if plan.out else _RESUMABLE
    alike = _alike(request, plan).filter(status__in=statuses, focus=plan.run.focus)
    for pk, conditions, out in alike.values_list("pk", "conditions", "selfplay__out"):
        if (conditions, out) == (plan.run.conditions, plan.out):
            return Run.objects.get(pk=pk)
    return None


def _alike(request: SelfPlayRequest, plan: SelfPlay) -> QuerySet[Run]:
    """Return the runs that match `request`, ignoring engine, conditions, folder and status."""
    run = plan.run
    return Run.objects.filter(
        kind=Run.Kind.SELFPLAY,
        pool=run.pool,
        games=run.games,
        description=run.description,
        started_by=run.started_by,
        **({} if request.seed is None else {"seed": request.seed}),
        **{f"selfplay__{name}": value for name, value in request.plan().items()},
    )
