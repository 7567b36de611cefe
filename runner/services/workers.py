"""Keep the `Worker` rows: signing on and off, heartbeats, draining, and what each may claim.

A foreground command's worker plays only that command's run. A standing worker, from `serve`,
`worker` or `qcluster`, plays the detached runs, which no command owns. A drained worker finishes
its games and claims no more. A paused worker is one that the arena drained because of its faults.
"""

import os
import socket
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import Count, QuerySet
from django.db.models.functions import Now

from matches.models import Batch, Chunk, Match, Result, Run
from matches.services.queue import chunks, leases
from matches.services.queue.claiming import LEASE, Claimant
from matches.services.runs import lifecycle, speed_tests
from registry.errors import ConflictError, InvalidError, NotFoundError, Notice, Remedy
from registry.models import Pin, Pool
from registry.models.compiled import compiled, matching
from registry.services.audit import ARENA, Actor
from runner.models import Worker, pin_host
from runner.services import declines
from runner.worker import machine

MAX_JOBS = 1024


@dataclass(frozen=True)
class WorkerConfig:
    """The identity and settings of one worker, which is one cluster of processes."""

    name: str
    jobs: int
    """The number of the worker's slots, and of its processes that play games."""
    run: int | None = None
    """The ID of the foreground run that the worker plays, or None for a standing worker."""
    pools: tuple[str, ...] = ()
    """The names of the pools that the worker serves. Empty means all pools."""
    pin_cpus: bool = False
    actor: Actor = ARENA
    syzygy: str = ""
    """The worker's folders with Syzygy tablebases."""
    oversubscribe: bool = False
    """Whether timed games may use more threads than there are cores."""
    host: str = field(default_factory=socket.gethostname)
    url: str = ""
    """The site from which an HTTP worker gets its jobs, or "" if the worker uses the database."""
    user: str = ""
    """The user whose token an HTTP worker has. Only the site's side fills this in."""

    @property
    def pin_host(self) -> str:
        """The name under which this worker's host pins an engine's files."""
        return pin_host(self.user, self.host)

    @property
    def timed_threads(self) -> int:
        """The most engine threads that this worker's timed games may use together."""
        if self.oversubscribe:
            return sys.maxsize
        return self.jobs if self.pin_cpus else machine.cores()


@dataclass
class Activity:
    """What a worker is playing, and how many of its games went wrong, for display.

    Many forfeits or voids on one worker suggest a problem with its host.
    """

    worker: Worker
    state: str = "gone"
    """One of "live", "draining", "paused" and "gone"."""
    games: list[Match] = field(default_factory=list)
    selfplay_runs: list[int] = field(default_factory=list)
    """The run's ID for each self-play chunk that the worker is playing."""
    forfeits: int = 0
    voids: int = 0
    obstacles: list[declines.Obstacle] = field(default_factory=list)

    @property
    def busy_slots(self) -> int:
        return len(self.games) + len(self.selfplay_runs)


def own_name() -> str:
    """Return the name for a worker that this process starts, as `host:pid`."""
    return f"{socket.gethostname()}:{os.getpid()}"


def is_dead_local_process(name: str) -> bool:
    """Return whether the worker name `host:pid` names a process on this host that has ended."""
    host, _, pid = name.rpartition(":")
    if host != socket.gethostname() or not pid.isdecimal():
        return False
    try:
        os.kill(int(pid), 0)
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False


def require_jobs(jobs: int, *, pin_cpus: bool = False) -> None:
    """Raise InvalidError unless this host can run a worker with these `jobs` and `pin_cpus`."""
    if not 1 <= jobs <= MAX_JOBS:
        raise InvalidError(f"--jobs must be from 1 to {MAX_JOBS}.")
    if pin_cpus and not hasattr(os, "sched_getaffinity"):
        raise InvalidError("--pin-cpus works on Linux only. Leave it out.")
    if pin_cpus and jobs > (cores := machine.cores()):
        raise InvalidError(f"--pin-cpus needs a core for each job, so --jobs is at most {cores}.")


def sign_on(config: WorkerConfig) -> None:
    """Create or reset the row of a starting worker, and forget its declines.

    A standing worker inherits the pause or drain of its predecessor on the same host. Self-play
    chunks of dead workers on this host are released. Raise ConflictError if an HTTP worker's name
    belongs to another user or host.
    """
    where = {
        "host": config.host,
        "kind": Worker.Kind.HTTP if config.user else Worker.Kind.DATABASE,
        "user": config.user,
    }
    if config.user and Worker.objects.filter(name=config.name).exclude(**where).exists():
        raise ConflictError(f"Another worker is called {config.name}. Start this one again.")
    row = {
        "slots": config.jobs,
        "version": settings.ARENA_VERSION,
        "pools": list(config.pools),
        "run_id": config.run,
        "stopped": False,
        "started_at": Now(),
        "last_seen": Now(),
    }
    row |= {"draining": False, "paused": ""} if config.run else inherited_pause(where)
    worker, _ = Worker.objects.update_or_create(name=config.name, defaults=where | row)
    worker.declines.all().delete()
    worker.refresh_from_db()
    inherit_drain(worker)
    holders = set(Chunk.objects.leased().values_list("worker", flat=True))
    chunks.release(Chunk.objects.filter(worker__in=list(filter(is_dead_local_process, holders))))
    fit_waves()


def config_of(name: str, user: str) -> WorkerConfig:
    """Return the configuration of the HTTP worker `name`, which `user` has signed on.

    Raise NotFoundError if that user has no such worker.
    """
    for worker in matching(Worker, name=name):
        if (worker.kind, worker.user) == (Worker.Kind.HTTP, user):
            return WorkerConfig(
                name, worker.slots, pools=tuple(worker.pools), host=worker.host, user=user
            )
    raise NotFoundError(f"No worker {name} has signed on with a token of {user}.")


@transaction.atomic
def heartbeat(config: WorkerConfig) -> str:
    """Record that the worker is alive, and renew its hold on its foreground run.

    Return why the worker gets no games if it is drained or paused, and otherwise "". A worker
    without a row also gets "", although it cannot claim.
    """
    if config.run:
        lifecycle.renew(config.run, config.name)
    own = Worker.objects.filter(name=config.name)
    for row in own:
        own.update(stopped=False, last_seen=Now())
        if row.stopped:
            transaction.on_commit(fit_waves)
        inherit_drain(row)
        if row.draining:
            return f"It is paused: {row.paused}" if row.paused else "It is drained."
    return ""


def sign_off(config: WorkerConfig) -> None:
    """Mark the worker as stopped, release its leases, and interrupt its foreground run.

    Call this after the worker's processes have ended. It is idempotent.
    """
    if config.run:
        lifecycle.interrupt(config.run, config.name, actor=config.actor)
    else:
        leases.requeue(Match.objects.leased().filter(worker=config.name))
    chunks.release(Chunk.objects.filter(worker=config.name))
    speed_tests.release(config.name)
    Worker.objects.filter(name=config.name).update(stopped=True)
    fit_waves()


def allow_for_outage() -> None:
    """Extend the leases of HTTP workers and outside controllers when the site starts.

    They could not renew their leases while the site was down.
    """
    through_site = Worker.objects.exclude(kind=Worker.Kind.DATABASE).values("name")
    leases.prolong(Match.objects.leased().filter(worker__in=through_site), LEASE)
    chunks.renew(Chunk.objects.filter(worker__in=through_site, run__status=Run.Status.ACTIVE))


def fit_waves() -> None:
    """Set the wave size of detached runs to the number of slots that the standing workers have.

    Only runs with `fits_workers` are changed, and only while some worker serves their pool.
    """
    fitting = Run.objects.exclude(status__in=Run.OVER).filter(fits_workers=True, owner="")
    for pool in Pool.objects.filter(pk__in=fitting.values("pool")):
        if slots := standing_slots(pool):
            # The runs are updated one by one, so that no run stays locked while another is awaited.
            for run in list(fitting.filter(pool=pool).exclude(batch_size=slots)):
                fitting.filter(pk=run.pk).update(batch_size=slots)


@transaction.atomic
def drain(worker: Worker, *, undo: bool = False, reason: str = "", actor: Actor) -> None:
    """Let `worker` finish its games and claim no more. With `undo`, let it claim games again.

    `undo` also ends a pause, and the worker's earlier faults are then not held against it. Raise
    ConflictError if the worker is already in that state, or is gone and cannot be drained.
    """
    row = Worker.objects.filter(pk=worker.pk, draining=undo)
    if undo and row.exclude(paused="").exists():
        # Also resume this host's earlier workers, or their pause would return at the next start.
        _paused_like(worker).update(draining=False, paused="", resumed_at=Now())
    elif not (row if undo else row.live()).update(draining=not undo):
        raise ConflictError(
            f"{worker} is {'not draining' if undo else 'draining already or gone'}."
        )
    actor.log("undo drain" if undo else "drain", f"worker {worker}", reason=reason)
    transaction.on_commit(fit_waves)


def inherited_pause(where: Mapping[str, str]) -> dict[str, Any]:
    """Return the fields that pause a new worker if an earlier one is paused, or else no fields.

    `where` gives the `host`, `kind` and `user` that the two must share. A pause must outlast a
    restart, or a service manager that restarts the worker would undo it.
    """
    before = _paused_like(Worker(**where)).first()
    return {"draining": True, "paused": before.paused} if before else {}


def inherit_drain(worker: Worker) -> None:
    """Move the drain of an ended worker to `worker`, if `worker` was started in its place.

    A killed worker seems alive for a while, so every heartbeat calls this again.
    """
    if worker.draining or worker.run_id:
        return
    drained = _like(worker).filter(draining=True, paused="", run=None)
    for earlier in drained.filter(last_seen__lte=worker.started_at):
        row = drained.filter(pk=earlier.pk)
        has_ended = is_dead_local_process(earlier.name) or earlier not in Worker.objects.live()
        if has_ended and earlier.pools == worker.pools:
            with transaction.atomic():
                if row.update(draining=False):
                    worker.draining = True
                    worker.save(update_fields=["draining"])
                    transaction.on_commit(fit_waves)
                    return


@transaction.atomic
def rename_user(old: str, new: str) -> None:
    """Move the workers of the user `old`, and their hosts' pinned files, to the name `new`.

    The workers then stay signed on after their user is renamed.
    """
    own = Worker.objects.filter(user=old)
    for host in set(own.values_list("host", flat=True)):
        taken = Pin.objects.filter(host=pin_host(new, host)).values("engine")
        pins = Pin.objects.filter(host=pin_host(old, host)).exclude(engine__in=taken)
        pins.update(host=pin_host(new, host))
    own.update(user=new)


def _like(worker: Worker) -> QuerySet[Worker]:
    """Return the workers with the same host, kind and user as `worker`."""
    return Worker.objects.filter(host=worker.host, kind=worker.kind, user=worker.user)


def _paused_like(worker: Worker) -> QuerySet[Worker]:
    return _like(worker).exclude(paused="")


def claimant(config: WorkerConfig, token: str = "", games: int = 1) -> Claimant | None:
    """Return the `Claimant` that tells the queue which games this worker may claim.

    `token` is for the lease, and `games` is the number wanted. Return None if the worker is drained
    or has no row.
    """
    worker = next(iter(matching(Worker, name=config.name)), None)
    if not worker or worker.draining:
        return None
    avoided = declines.avoided_by(worker)
    return Claimant(
        config.name,
        run=config.run,
        pools=config.pools,
        avoid=tuple(player.engine.pk for player in avoided if not player.patched),
        avoid_patched=tuple(player.patched for player in avoided if player.patched),
        token=token,
        games=games,
        slots=slots_beside(config) if games > 1 else config.jobs,
    )


def slots_beside(config: WorkerConfig) -> int:
    """Return how many processes share the games that this worker plays, including its own."""
    return config.jobs if config.run else max(config.jobs, sum(_standing_slots()))


@compiled
def _standing_slots() -> QuerySet[Worker, int]:
    return Worker.objects.standing().order_by().values_list("slots", flat=True)


def activities(workers: Iterable[Worker]) -> list[Activity]:
    """Return an `Activity` for each of `workers`, in the same order."""
    by_name = {worker.name: Activity(worker) for worker in workers}
    for name in Worker.objects.live().filter(name__in=by_name).values_list("name", flat=True):
        worker = by_name[name].worker
        state = "draining" if worker.draining else "live"
        by_name[name].state = "paused" if worker.paused else state
    for obstacle in declines.obstacles(
        [activity.worker for activity in by_name.values() if activity.state != "gone"]
    ):
        by_name[obstacle.worker.name].obstacles.append(obstacle)
    for match in Match.objects.filter(worker__in=by_name).in_play():
        by_name[match.worker].games.append(match)
    for chunk in Chunk.objects.leased().filter(worker__in=by_name).order_by("run"):
        by_name[chunk.worker].selfplay_runs.append(chunk.run_id)
    faulty = Match.objects.faulty().filter(worker__in=by_name).values_list("worker", "result")
    for name, result, number in faulty.annotate(Count("pk")):
        if result == Result.VOID:
            by_name[name].voids += number
        elif result:
            by_name[name].forfeits += number
    return list(by_name.values())


def standing_slots(pool: Pool) -> int:
    """Return how many games of `pool` the standing workers can play at once."""
    return sum(worker.slots for worker in Worker.objects.standing() if worker.serves(pool.name))


def unserved(run: Run) -> list[Notice]:
    """Return a warning if `run` waits for a standing worker and none serves its pool, or else [].

    A run that is not active, or that a foreground command or outside controllers play, gets no
    warning. If another run holds the rated lock that `run` waits for, the warning is about that
    run.
    """
    holder = Batch.objects.rated_lock_holder(run.pool_id) if run.rated else None
    due = holder.run if holder and holder.run else run
    if due.status != Run.Status.ACTIVE or due.owner or due.manual or standing_slots(run.pool):
        return []
    remedies = (
        Remedy("start one", "start_worker"),
        Remedy("play it", "command", words=f"resume --run {due.pk}"),
        Remedy("drop it", "abort_run", run=due.pk),
    )
    return [
        Notice(f"Waiting for a worker for run {due.pk}: none serves pool {run.pool}.", remedies)
    ]


def standing_owner(pool: Pool) -> lifecycle.RunOwner:
    """Return the owner for a run of standing workers, whose waves are sized to their slots."""
    return lifecycle.RunOwner(jobs=standing_slots(pool) or 1, standing=True)
