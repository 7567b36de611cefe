"""Start, pause and interrupt runs, and track the foreground command that owns a run.

`check` and `start` are for plain runs in waves. Other kinds start in their own modules, such as
`experiment_runs` and `rating_runs`.
"""

from contextlib import suppress
from dataclasses import dataclass, replace

from django.db import OperationalError, transaction
from django.db.models import Model
from django.db.models.functions import Now

from matches.experiments.requests import RunRequest, require_priority
from matches.models import Batch, Match, Run
from matches.models.match import any_unfinished
from matches.services.ledger import batches, group_conditions, lists, matchmaking
from matches.services.ledger.matchmaking import GamesRequest
from matches.services.queue import leases
from matches.services.queue.claiming import LEASE
from matches.services.runs import expiry, kinds, progress
from registry.conditions import Conditions, Given, describe_limit, search_limit
from registry.errors import InvalidError, Notice
from registry.inputs.text import count
from registry.models import Engine, Pool
from registry.programs import controllers
from registry.services import builds, pins, playability
from registry.services.audit import Actor

MAX_GAMES = 1_000_000_000


@dataclass(frozen=True)
class RunOwner:
    """Who plays a run: a foreground command's own workers, or the standing workers."""

    owner: str = ""
    """The foreground command's worker name. If it is empty, standing workers play the run."""
    jobs: int = 1
    """How many games can be played at once."""
    logs_dir: str = ""
    standing: bool = False
    """Whether `jobs` is the standing workers' capacity, which a new run then keeps following."""

    def assign(self, run: Run) -> None:
        """Make this the owner of `run`, with a new lease if it is a command. The caller saves."""
        run.owner, run.logs_dir = self.owner, self.logs_dir or run.logs_dir
        run.owner_until = Now() + LEASE if self.owner else None
        if self.owner and run.fits_workers:
            run.batch_size = self.jobs


@dataclass(frozen=True)
class WavesRequest(GamesRequest, RunRequest):
    """A request for a plain run: a number of games, which are paired in waves."""


def check(request: GamesRequest, given: Given, batch_size: int) -> Pool:
    """Return the request's pool, or raise if the run could not schedule its first wave.

    `batch_size` is the number of games in a wave. No run is saved, but engines that are new to this
    host are pinned. For a rated run this calls `expiry.expire`, so call it outside any transaction.
    """
    if request.games > MAX_GAMES or batch_size < 1:
        raise InvalidError(f"A run has up to {MAX_GAMES:,} games, in waves of at least 1.")
    matchmaking.require_batch_size(batch_size)
    pool = request.find_pool()
    engines = list(pool.engines.eligible(rated=request.rated))
    playability.resolve(pool, given, engines)
    pins.use(engines)
    first = matchmaking.propose(pool, replace(request, games=min(request.games, batch_size)))
    if request.rated:
        expiry.expire()
        batches.require_rated_lock(pool, may_wait=True)
        batches.require_unchanged(first)
    return pool


def start(
    request: WavesRequest,
    given: Given,
    owner: RunOwner,
    *,
    batch_size: int | None = None,
    overlap: bool | None = None,
    actor: Actor,
) -> Run:
    """Check and start a plain run in waves, and return it.

    `batch_size` is the number of games in a wave, and defaults to `owner.jobs`. `overlap` lets a
    rated wave start before the one before it is finished, and defaults to the pool's setting.
    """
    size = owner.jobs if batch_size is None else batch_size
    pool = check(request, given, size)
    run = Run(
        pool=pool,
        rated=request.rated,
        games=request.games,
        focus_id=request.engine,
        strategy=request.method,
        seed=request.seed,
        k_factor=request.k_factor,
        batch_size=size,
        fits_workers=owner.standing and batch_size is None,
        overlap=pool.overlap if overlap is None else overlap,
        **request.of_run(),
    )
    return launch(run, given, owner, actor=actor)


def launch(
    run: Run, given: Given, owner: RunOwner, plan: Model | None = None, *, actor: Actor
) -> Run:
    """Save a checked run that is played in waves, schedule its first games, and return it.

    `plan` is the unsaved row that the run's kind keeps beside it, such as a `Tournament`. A rated
    run may give its search limit to a pool that has none (see `rated_notes`). It is refused with
    `ConflictError` if no active run is playing the batch that holds the rated lock.
    """
    named = [run.focus_id, *getattr(plan, "engines", ())]
    run.notes = builds.notes(Engine.objects.filter(pk__in=named, build__isnull=False))
    with transaction.atomic():
        run.pool = pool = Pool.objects.lock(run.pool_id)
        run.conditions, run.started_by = group_conditions.resolve(pool, given), actor.name
        if run.rated:
            batches.require_rated_lock(pool, may_wait=True)
            run.notes += rated_notes(pool, run.conditions)
        owner.assign(run)
        run.save()
        if plan:
            plan.pk = run.pk
            plan.save(force_insert=True)
        games = count(run.games, "rated game" if run.rated else "unrated game")
        detail = kinds.of(run).summary().order if plan else games
        actor.log("start run", f"run {run.pk}", f"{detail} in pool {pool}", reason=run.description)
    # The run is saved, so an error here would only make the user start a second run. The next poll
    # advances the run anyway.
    with suppress(OperationalError):
        progress.advance(pool.pk)
    return Run.objects.get(pk=run.pk)


def rated_notes(pool: Pool, conditions: Given, *, adopt_limit: bool = True) -> list[str]:
    """Return the notes for rated games that are about to start under `conditions`.

    With `adopt_limit`, a pool that has no search limit is saved with that of `conditions`. The
    notes mention this, and say if the games count in another rating list than the pool's own. The
    caller holds the pool's lock.
    """
    notes = []
    takes_none = pool.spec.has_controller and not controllers.limits(pool)
    if adopt_limit and not takes_none and not search_limit(pool.conditions):
        pool.conditions |= search_limit(conditions)
        pool.save(update_fields=["conditions"])
        notes.append(f"Pool {pool} takes {describe_limit(conditions)} as its search limit.")
    key, own = lists.key_for(pool, Conditions.from_stored(conditions)), lists.own_key(pool)
    if key != own:
        notes.append(
            f"These games count in the rating list at {lists.flags_of(key)}. Pool {pool}'s own is "
            f"at {lists.flags_of(own)}."
        )
    return notes


def pause(run_id: int, *, reason: str = "", actor: Actor) -> Run:
    """Pause a run and return it. Its running games finish, and no new games start."""
    with transaction.atomic():
        run = Run.objects.lock(run_id)
        run.stop(Run.Status.PAUSED, reason)
        actor.log("pause run", f"run {run_id}", reason=reason)
    progress.advance(run.pool_id)
    return run


def prioritize(run_id: int, priority: int, *, reason: str = "", actor: Actor) -> Run:
    """Set a run's priority, and return the run. Workers finish their current pairs first."""
    with transaction.atomic():
        run = Run.objects.lock(run_id)
        run.require_transition(Run.Status.ACTIVE)
        if priority == run.priority:
            return run
        detail = f"priority from {run.priority} to {priority}"
        run.priority, run.seconds_used = require_priority(priority), None
        run.save(update_fields=["priority", "seconds_used"])
        actor.log("prioritize", f"run {run_id}", detail, reason=reason)
    return run


def renew(run_id: int, owner: str) -> None:
    """Renew the lease of the foreground command `owner` on its run, to show that it is alive."""
    Run.objects.filter(pk=run_id, owner=owner).update(owner_until=Now() + LEASE)


def was_presumed_dead(run: Run, owner: str) -> bool:
    """Return whether `run` was interrupted because its command `owner` let its lease expire."""
    return run.status == Run.Status.INTERRUPTED and run.message == expiry.gone_message(owner)


def take_back(run_id: int, owner: str) -> None:
    """Reactivate a run for its command `owner`, which was wrongly presumed dead.

    The run is left as it is if somebody has resumed, stopped or aborted it meanwhile.
    """
    with transaction.atomic():
        run = Run.objects.lock(run_id)
        if was_presumed_dead(run, owner):
            run.activate()
            RunOwner(owner).assign(run)
            run.save()
    progress.advance(run.pool_id)


def interrupt(run_id: int, owner: str, *, actor: Actor) -> None:
    """Requeue the games of the foreground command `owner`, and mark its run as interrupted.

    Call this when the command is exiting and its workers have stopped. A run that is not active, or
    that has another owner, keeps its status. Calling this again does no harm.
    """
    with transaction.atomic():
        run = Run.objects.lock(run_id)
        leases.requeue(Match.objects.leased().filter(worker=owner))
        if run.is_active and run.owner == owner:
            kinds.of(run).halt(Run.Status.INTERRUPTED, "")
            played = f"{run.played} of {run.games} games played"
            actor.log("interrupt run", f"run {run_id}", run.done() if run.is_speed_test else played)
    progress.advance(run.pool_id)


def waiting_for(run: Run) -> Notice | str:
    """Return why an active run has no games to play, or "" if nothing is holding it up."""
    if not run.is_active:
        return ""
    if run.message:
        return run.notice
    if not (run.pool.game or run.manual or run.is_speed_test):
        return "Waiting for a worker to start an engine and learn the pool's game."
    holder = Batch.objects.rated_lock_holder(run.pool_id) if run.rated else None
    awaited = holder or _oldest_batch_if_idle(run)
    if awaited and batches.awaits_finalize(awaited):
        return Notice(
            f"Waiting for batch {awaited.pk}, which is complete.", batches.closing_remedies(awaited)
        )
    if holder and holder.run_id != run.pk:
        return f"Waiting for run {holder.run_id}, whose batch {holder.pk} holds the rated lock."
    return kinds.of(run).waiting_for()


def _oldest_batch_if_idle(run: Run) -> Batch | None:
    """Return the run's oldest live batch, or None if any live batch has a game to play."""
    own = list(run.batches.live())
    if not own or any(any_unfinished(batch.pk) for batch in reversed(own)):
        return None
    return own[0]
