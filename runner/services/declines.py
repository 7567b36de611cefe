"""Which engines each worker cannot play, and whether any worker is left that can."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple, Self

from django.db import transaction
from django.db.models import Count, Q, QuerySet
from django.db.models.functions import Now

from matches.models import Match, Run
from registry.errors import Notice
from registry.games.outcomes import VOID, WHITE, Termination
from registry.inputs.text import some, storable
from registry.models import Engine
from registry.models.compiled import matching
from registry.services import builds, copies, file_changes
from registry.services.audit import Actor
from runner.job import Outcome, Played
from runner.messages import Declined
from runner.models import Decline, Worker
from runner.worker.builds import QUOTED_LINES

# After this long a worker tries a declined engine again, in case it has been installed.
LASTS = timedelta(minutes=10)
MOST_TOLD = 20
MOST_LOGS = 3
_LEFT_TO_OTHERS = "It leaves those games to other workers."


@dataclass(frozen=True)
class Obstacle:
    """Why a worker does not play an engine."""

    worker: Worker
    engine_id: str
    notice: Notice
    log: str = ""


def current() -> QuerySet[Decline]:
    return Decline.objects.filter(at__gt=Now() - LASTS)


def obstacles(workers: Sequence[Worker]) -> list[Obstacle]:
    """Return these workers' recent declines, and their copies that wait to be accepted."""
    found = {
        (row.worker_id, row.engine_id): Obstacle(
            row.worker, row.engine_id, Notice(row.reason), row.log
        )
        for row in current().filter(worker__in=workers).select_related("worker").order_by("id")
    }
    shared = Engine.objects.filter(enabled=True).alias(hosts=Count("pins")).filter(hosts__gt=1)
    alike = copies.AlikeFiles()
    for engine in shared.prefetch_related("pins") if workers else ():
        differing = copies.differing(engine, alike)
        for worker in workers:
            if worker.pin_host in differing and (
                problem := copies.problem(engine, worker.pin_host, alike)
            ):
                notice = Notice(reason(worker, engine.pk, problem.text), problem.remedies)
                found[worker.pk, engine.pk] = Obstacle(worker, engine.pk, notice)
    return list(found.values())


def accept_changes(engine_id: str, host: str = "", *, reason: str, actor: Actor) -> Engine:
    """Accept a host's files, and let the workers that declined the engine try it again."""
    return _offered_again(file_changes.accept(engine_id, host, reason=reason, actor=actor))


def untrack(engine_id: str, paths: Sequence[str], *, reason: str = "", actor: Actor) -> Engine:
    """Let files change, and let the workers that declined the engine try it again."""
    return _offered_again(file_changes.untrack(engine_id, paths, reason=reason, actor=actor))


def _offered_again(engine: Engine) -> Engine:
    # Other engines may have been declined for the same files.
    Decline.objects.filter(Q(engine=engine) | Q(reason__contains=copies.NOT_ACCEPTED)).delete()
    return engine


class Player(NamedTuple):
    """What a worker declines: an engine, or in a screen only the engine with certain patches."""

    engine: Engine
    patched: str = ""

    @classmethod
    def of(cls, match: Match, side: str) -> Self:
        setup, engine = match.side(side), match.white if side == WHITE else match.black
        return cls(engine, f"{match.run_id} {setup['role']}" if "patches" in setup else "")

    @classmethod
    def in_row(cls, row: Decline) -> Self:
        return cls(row.engine, row.patched)


def avoided_by(worker: Worker) -> list[Player]:
    """Return the players that the worker has declined and another may play."""
    if not matching(Decline, worker=worker.pk):
        return []
    rows = current().select_related("engine__pool")
    declined = [(row.worker_id, Player.in_row(row)) for row in rows]

    def may_play(other: Worker, player: Player) -> bool:
        return all((other.pk, one) not in declined for one in (player, Player(player.engine)))

    return [
        player
        for worker_id, player in declined
        if worker_id == worker.pk
        and any(may_play(other, player) for other in _peers(worker, player))
    ]


def reason(worker: Worker, what: str, cause: str) -> str:
    return f"Worker {worker} cannot play {what}: {cause.rstrip('.')}."


def record(worker: Worker, players: Collection[Player], reason: str, log: str = "") -> None:
    """Note that the worker cannot play these players. `log` is that of a failed build."""
    details = {"reason": storable(reason), "log": storable(log), "at": Now()}
    for player in players:
        Decline.objects.update_or_create(worker=worker, **player._asdict(), defaults=details)
        if log and not player.patched:
            builds.note_failure(player.engine.pk, reason)


def _of(players: Collection[Player]) -> Q:
    """Select the declines of these players. Whoever declines an engine declines its patches too."""
    each = (Q(engine=one.engine, patched__in=("", one.patched)) for one in players)
    return Q(*each, _connector=Q.OR)


def conclude(worker: Worker, players: Collection[Player], began: datetime) -> list[Decline]:
    """Return the declines of these players if every worker has declined one of them, else none.

    The returned rows are deleted, so that each worker is asked again before the next game is
    given up. `began` is when this worker's attempt began: a long build must not outlast the
    declines of the others.
    """
    recent = Decline.objects.filter(_of(players), at__gt=began - LASTS)
    declined = map(Player.in_row, recent.filter(worker=worker))
    asked = {worker, *(peer for player in declined for peer in _peers(worker, player))}
    rows = recent.filter(worker__in=asked)
    found = list(rows.select_related("engine").order_by("-at", "-id"))
    if len({row.worker_id for row in found}) < len(asked):
        return []
    rows.delete()
    return found


@transaction.atomic
def tell_run(run_id: int, worker: Worker, declined: Collection[Player], reason: str) -> None:
    """Show a decline to whoever follows the run."""
    peers = {peer for player in declined for peer in _peers(worker, player)}
    lacking = set(current().filter(_of(declined)).values_list("worker", flat=True))
    able = [peer for peer in peers if peer.pk not in lacking]
    forecast = _LEFT_TO_OTHERS
    if able and all(peer.draining for peer in able):
        forecast = f"Those games wait for drained workers: {some(sorted(map(str, able)))}."
    run = Run.objects.lock(run_id)
    if sum(note.startswith("Worker ") for note in run.notes) < MOST_TOLD:
        run.note(f"{storable(reason)} {forecast}")


def of_run(
    worker_name: str,
    run_id: int,
    declined: Player,
    players: Collection[Player],
    why: Declined,
    began: datetime,
) -> str:
    """Leave a run that has no matches to other workers, because this one has declined a player.

    If every worker has now declined one of the run's `players`, return why the run cannot go on.
    """
    worker = Worker.objects.get(name=worker_name)
    told = reason(worker, declined.engine.pk, why.cause)
    record(worker, [declined], told, "\n".join(why.build_log))
    if of_all := conclude(worker, players, began):
        return "\n".join([reasons(of_all), *log_ends(of_all)])
    tell_run(run_id, worker, [declined], told)
    return ""


def reasons(declines: Sequence[Decline]) -> str:
    return " ".join(list(dict.fromkeys(row.reason for row in declines))[:MOST_TOLD])


def log_ends(declines: Sequence[Decline]) -> list[str]:
    """Return the last lines of each different build log, since only one may show the fault."""
    ends = dict.fromkeys(tuple(row.log.splitlines()[-QUOTED_LINES:]) for row in declines)
    return [line for end in list(ends)[:MOST_LOGS] for line in end]


def void_game(declines: Sequence[Decline], sides: Mapping[Player, str], side: str) -> Played:
    """Return the void for a match that every worker has declined.

    `sides` has the side of each player, and `side` is the one that the last worker
    declined. An engine that no worker could build is blamed before that one.
    """
    everyone = {row.worker_id for row in declines}
    for unbuilt in (Player.in_row(row) for row in declines if row.log):
        own = [row for row in declines if Player.in_row(row) == unbuilt]
        if len(own) == len(everyone) and unbuilt in sides:
            return Played(
                Outcome(VOID, Termination.BUILD_FAILURE, reasons(own), sides[unbuilt]),
                log="".join(f"{row.log}\n{row.reason}\n" for row in own[:MOST_TOLD]),
                diagnostics={"stderr": log_ends(own)},
            )
    return Played(Outcome(VOID, Termination.UNAVAILABLE, reasons(declines), side))


def _peers(worker: Worker, player: Player) -> list[Worker]:
    """Return the other workers that would take the engine's games from this one.

    A commit that has played is known to build, so it also waits for workers that are drained.
    """
    if worker.run_id:
        return []
    engine, others = player.engine, Worker.objects.standing()
    drained = Worker.objects.live().filter(run=None, draining=True, paused="")
    is_commit = engine.build_id and not player.patched
    if is_commit and drained and Match.objects.involving(engine.pk).decided().exists():
        others |= drained.exclude(kind=Worker.Kind.CONTROLLER)
    others = others.exclude(pk=worker.pk)
    return [other for other in others if other.serves(engine.pool.name)]
