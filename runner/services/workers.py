"""Workers' rows: signing on and off, draining, and what each one may claim."""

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
    """What one cluster is there to do."""

    name: str
    jobs: int
    run: int | None = None
    pools: tuple[str, ...] = ()
    pin_cpus: bool = False
    actor: Actor = ARENA
    syzygy: str = ""
    """Its folders with tablebases."""
    oversubscribe: bool = False
    """Timed games may have more threads than there are cores."""
    host: str = field(default_factory=socket.gethostname)
    url: str = ""
    """The site that it gets its jobs from, if it has no database."""
    user: str = ""
    """On that site, whose token it has."""

    @property
    def pin_host(self) -> str:
        return pin_host(self.user, self.host)

    @property
    def timed_threads(self) -> int:
        """The most that timed games may have together."""
        if self.oversubscribe:
            return sys.maxsize
        return self.jobs if self.pin_cpus else machine.cores()


@dataclass
class Activity:
    """What a worker is doing. Many forfeits or voids on one host point at the host."""

    worker: Worker
    state: str = "gone"
    games: list[Match] = field(default_factory=list)
    selfplay_runs: list[int] = field(default_factory=list)
    """The run of each self-play chunk that it is playing."""
    forfeits: int = 0
    voids: int = 0
    obstacles: list[declines.Obstacle] = field(default_factory=list)

    @property
    def busy_slots(self) -> int:
        return len(self.games) + len(self.selfplay_runs)


def own_name() -> str:
    return f"{socket.gethostname()}:{os.getpid()}"


def is_dead_here(name: str) -> bool:
    """Whether a name is that of a process on this host that no longer exists."""
    host, _, pid = name.rpartition(":")
    if host != socket.gethostname() or not pid.isdecimal():
        return False
    try:
        os.kill(int(pid), 0)
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False


def require_jobs(jobs: int, *, pin_cpus: bool = False) -> None:
    if not 1 <= jobs <= MAX_JOBS:
        raise InvalidError(f"--jobs must be from 1 to {MAX_JOBS}.")
    if pin_cpus and not hasattr(os, "sched_getaffinity"):
        raise InvalidError("--pin-cpus works on Linux only. Leave it out.")
    if pin_cpus and jobs > (cores := machine.cores()):
        raise InvalidError(f"--pin-cpus needs a core for each job, so --jobs is at most {cores}.")


def sign_on(config: WorkerConfig) -> None:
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
    chunks.release(Chunk.objects.filter(worker__in=list(filter(is_dead_here, holders))))
    fit_waves()


def config_of(name: str, user: str) -> WorkerConfig:
    """Of a worker that has signed on over HTTP with this user's token."""
    for own in matching(Worker, name=name):
        if (own.kind, own.user) == (Worker.Kind.HTTP, user):
            return WorkerConfig(name, own.slots, pools=tuple(own.pools), host=own.host, user=user)
    raise NotFoundError(f"No worker {name} has signed on with a token of {user}.")


@transaction.atomic
def heartbeat(config: WorkerConfig) -> str:
    """Returns why it gets no games, if it is drained or paused."""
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
    """After its processes have ended: give back what they held. Idempotent."""
    if config.run:
        lifecycle.interrupt(config.run, config.name, actor=config.actor)
    else:
        leases.requeue(Match.objects.leased().filter(worker=config.name))
    chunks.release(Chunk.objects.filter(worker=config.name))
    speed_tests.release(config.name)
    Worker.objects.filter(name=config.name).update(stopped=True)
    fit_waves()


def allow_for_outage() -> None:
    """The site starts. While it was down, those that play through it could not renew."""
    through_site = Worker.objects.exclude(kind=Worker.Kind.DATABASE).values("name")
    leases.prolong(Match.objects.leased().filter(worker__in=through_site), LEASE)
    chunks.renew(Chunk.objects.filter(worker__in=through_site, run__status=Run.Status.ACTIVE))


def fit_waves() -> None:
    """Make detached runs' waves as wide as the standing workers can play now."""
    fitting = Run.objects.exclude(status__in=Run.OVER).filter(fits_workers=True, owner="")
    for pool in Pool.objects.filter(pk__in=fitting.values("pool")):
        if slots := standing_slots(pool):
            # Row by row, so that this never holds one run while it waits for another.
            for run in list(fitting.filter(pool=pool).exclude(batch_size=slots)):
                fitting.filter(pk=run.pk).update(batch_size=slots)


@transaction.atomic
def drain(worker: Worker, *, undo: bool = False, reason: str = "", actor: Actor) -> None:
    """Let a worker finish its games and take no more, or let it take them again."""
    row = Worker.objects.filter(pk=worker.pk, draining=undo)
    if undo and row.exclude(paused="").exists():
        # Its earlier names on that host are let off with it.
        _paused_like(worker).update(draining=False, paused="", resumed_at=Now())
    elif not (row if undo else row.live()).update(draining=not undo):
        raise ConflictError(
            f"{worker} is {'not draining' if undo else 'draining already or gone'}."
        )
    actor.log("undo drain" if undo else "drain", f"worker {worker}", reason=reason)
    transaction.on_commit(fit_waves)


def inherited_pause(where: Mapping[str, str]) -> dict[str, Any]:
    """A new row's fields. A pause outlasts a restart, or a service manager would undo it."""
    before = _paused_like(Worker(**where)).first()
    return {"draining": True, "paused": before.paused} if before else {}


def inherit_drain(worker: Worker) -> None:
    """Move the drain of a worker that has ended to the one that was started in its place.

    A killed worker seems alive for a while, so this is repeated with each heartbeat.
    """
    if worker.draining or worker.run_id:
        return
    drained = _like(worker).filter(draining=True, paused="", run=None)
    for earlier in drained.filter(last_seen__lte=worker.started_at):
        row = drained.filter(pk=earlier.pk)
        has_ended = is_dead_here(earlier.name) or earlier not in Worker.objects.live()
        if has_ended and earlier.pools == worker.pools:
            with transaction.atomic():
                if row.update(draining=False):
                    worker.draining = True
                    worker.save(update_fields=["draining"])
                    transaction.on_commit(fit_waves)
                    return


@transaction.atomic
def rename_user(old: str, new: str) -> None:
    """Keep the workers of a renamed user signed on, with the files that their hosts have pinned."""
    own = Worker.objects.filter(user=old)
    for host in set(own.values_list("host", flat=True)):
        taken = Pin.objects.filter(host=pin_host(new, host)).values("engine")
        pins = Pin.objects.filter(host=pin_host(old, host)).exclude(engine__in=taken)
        pins.update(host=pin_host(new, host))
    own.update(user=new)


def _like(worker: Worker) -> QuerySet[Worker]:
    return Worker.objects.filter(host=worker.host, kind=worker.kind, user=worker.user)


def _paused_like(worker: Worker) -> QuerySet[Worker]:
    return _like(worker).exclude(paused="")


def claimant(config: WorkerConfig, token: str = "", games: int = 1) -> Claimant | None:
    """What this process may claim now; nothing while its worker drains."""
    worker = next(iter(matching(Worker, name=config.name)), None)
    if not worker or worker.draining:
        return None
    avoided = declines.avoided_by(worker)
    return Claimant(
        config.name,
        run=config.run,
        pools=config.pools,
        avoid=tuple(one.engine.pk for one in avoided if not one.patched),
        avoid_patched=tuple(one.patched for one in avoided if one.patched),
        token=token,
        games=games,
        slots=slots_beside(config) if games > 1 else config.jobs,
    )


def slots_beside(config: WorkerConfig) -> int:
    """Return how many processes share the games that this worker plays, its own included."""
    return config.jobs if config.run else max(config.jobs, sum(_standing_slots()))


@compiled
def _standing_slots() -> QuerySet[Worker, int]:
    return Worker.objects.standing().order_by().values_list("slots", flat=True)


def activities(workers: Iterable[Worker]) -> list[Activity]:
    by_name = {worker.name: Activity(worker) for worker in workers}
    for name in Worker.objects.live().filter(name__in=by_name).values_list("name", flat=True):
        worker = by_name[name].worker
        state = "draining" if worker.draining else "live"
        by_name[name].state = "paused" if worker.paused else state
    for found in declines.obstacles(
        [one.worker for one in by_name.values() if one.state != "gone"]
    ):
        by_name[found.worker.name].obstacles.append(found)
    for match in Match.objects.filter(worker__in=by_name).in_play():
        by_name[match.worker].games.append(match)
    for chunk in Chunk.objects.leased().filter(worker__in=by_name).order_by("run"):
        by_name[chunk.worker].selfplay_runs.append(chunk.run_id)
    faulty = Match.objects.faulty().filter(worker__in=by_name).values_list("worker", "result")
    for name, result, n in faulty.annotate(Count("pk")):
        if result == Result.VOID:
            by_name[name].voids += n
        elif result:
            by_name[name].forfeits += n
    return list(by_name.values())


def standing_slots(pool: Pool) -> int:
    """How many of this pool's games the standing workers could play at once."""
    return sum(worker.slots for worker in Worker.objects.standing() if worker.serves(pool.name))


def unserved(run: Run) -> list[Notice]:
    """A warning if this run, or the one whose turn it waits for, has no worker to play it."""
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
    """For a run that is left to standing workers: waves as wide as they can play."""
    return lifecycle.RunOwner(jobs=standing_slots(pool) or 1, standing=True)
