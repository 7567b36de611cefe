"""Track which engines each worker cannot play, and whether any worker is left that can.

A worker declines an engine that it lacks or cannot build. The engine's games are then left to other
workers, and are given up only when all workers have declined.
"""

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

DECLINE_LIFETIME = timedelta(minutes=10)
"""How long a decline lasts. The worker then tries again, in case the engine has been installed."""
MOST_REASONS = 20
"""The most declines that a run's notes, or one message, lists."""
MOST_LOGS = 3
"""The most build logs that one message quotes."""
_LEFT_TO_OTHERS = "It leaves those games to other workers."


@dataclass(frozen=True)
class Obstacle:
    """Why a worker does not play an engine, for display, with the log of a failed build."""

    worker: Worker
    engine_id: str
    notice: Notice
    log: str = ""


def current() -> QuerySet[Decline]:
    """Return the declines that have not expired."""
    return Decline.objects.filter(at__gt=Now() - DECLINE_LIFETIME)


def obstacles(workers: Sequence[Worker]) -> list[Obstacle]:
    """Return what keeps `workers` from playing engines, with one entry per worker and engine.

    An obstacle is a recent decline, or a copy of the engine's files that differs from the first
    host's and has not been accepted.
    """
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
    """Accept an engine's changed files on `host`, and let workers that declined it try again."""
    return _clear_declines(file_changes.accept(engine_id, host, reason=reason, actor=actor))


def untrack(engine_id: str, paths: Sequence[str], *, reason: str = "", actor: Actor) -> Engine:
    """Allow an engine's files at `paths` to change, and let workers that declined it try again."""
    return _clear_declines(file_changes.untrack(engine_id, paths, reason=reason, actor=actor))


def _clear_declines(engine: Engine) -> Engine:
    """Delete the declines of `engine`, and all declines for unaccepted files. Return `engine`."""
    # Other engines may have been declined for the same files.
    Decline.objects.filter(Q(engine=engine) | Q(reason__contains=copies.NOT_ACCEPTED)).delete()
    return engine


class Player(NamedTuple):
    """What a worker can decline: an engine, or only one patched version of it in a screen."""

    engine: Engine
    patched: str = ""
    """The run's ID and the side's role for a patched version, or "" for the engine itself."""

    @classmethod
    def of(cls, match: Match, side: str) -> Self:
        """Return the player on `side` of `match`."""
        setup, engine = match.side(side), match.white if side == WHITE else match.black
        return cls(engine, f"{match.run_id} {setup['role']}" if "patches" in setup else "")

    @classmethod
    def in_row(cls, row: Decline) -> Self:
        """Return the player that the decline `row` is about."""
        return cls(row.engine, row.patched)


def avoided_by(worker: Worker) -> list[Player]:
    """Return the players that `worker` has declined, and that another worker may still play.

    A player that nobody else can play is left out, so that its games are claimed and end as void.
    """
    if not matching(Decline, worker=worker.pk):
        return []
    rows = current().select_related("engine__pool")
    declined = [(row.worker_id, Player.in_row(row)) for row in rows]

    def may_play(other: Worker, player: Player) -> bool:
        return all(
            (other.pk, candidate) not in declined for candidate in (player, Player(player.engine))
        )

    return [
        player
        for worker_id, player in declined
        if worker_id == worker.pk
        and any(may_play(other, player) for other in _peers(worker, player))
    ]


def reason(worker: Worker, what: str, cause: str) -> str:
    """Return the sentence that says that `worker` cannot play `what`, because of `cause`."""
    return f"Worker {worker} cannot play {what}: {cause.rstrip('.')}."


def record(worker: Worker, players: Collection[Player], reason: str, log: str = "") -> None:
    """Store that `worker` cannot play `players`. `log` is the output of a failed build, if any.

    The decline lasts for `DECLINE_LIFETIME`. With a `log`, `reason` is also stored as the failure
    of each unpatched engine's build.
    """
    details = {"reason": storable(reason), "log": storable(log), "at": Now()}
    for player in players:
        Decline.objects.update_or_create(worker=worker, **player._asdict(), defaults=details)
        if log and not player.patched:
            builds.note_failure(player.engine.pk, reason)


def _of(players: Collection[Player]) -> Q:
    """Return a filter for the declines of `players`. An engine's decline covers its patches too."""
    each = (Q(engine=player.engine, patched__in=("", player.patched)) for player in players)
    return Q(*each, _connector=Q.OR)


def conclude(worker: Worker, players: Collection[Player], began: datetime) -> list[Decline]:
    """Return the declines of `players` if every worker has declined one of them, or else [].

    Only `worker` and those that could take over its games count. The caller gives up the game or
    the run if any declines are returned. The returned rows are deleted, so that each worker tries
    again before the next game is given up. `began` is when the attempt of `worker` began. Declines
    are judged as of then, so that the other workers' declines do not expire during a long build.
    """
    recent = Decline.objects.filter(_of(players), at__gt=began - DECLINE_LIFETIME)
    declined = map(Player.in_row, recent.filter(worker=worker))
    asked = {worker, *(peer for player in declined for peer in _peers(worker, player))}
    rows = recent.filter(worker__in=asked)
    found = list(rows.select_related("engine").order_by("-at", "-id"))
    if len({row.worker_id for row in found}) < len(asked):
        return []
    rows.delete()
    return found


@transaction.atomic
def note_on_run(run_id: int, worker: Worker, declined: Collection[Player], reason: str) -> None:
    """Note on the run the `reason` for a decline, and who will play instead.

    Do nothing if the run already has `MOST_REASONS` such notes.
    """
    peers = {peer for player in declined for peer in _peers(worker, player)}
    lacking = set(current().filter(_of(declined)).values_list("worker", flat=True))
    able = [peer for peer in peers if peer.pk not in lacking]
    forecast = _LEFT_TO_OTHERS
    if able and all(peer.draining for peer in able):
        forecast = f"Those games wait for drained workers: {some(sorted(map(str, able)))}."
    run = Run.objects.lock(run_id)
    if sum(note.startswith("Worker ") for note in run.notes) < MOST_REASONS:
        run.note(f"{storable(reason)} {forecast}")


def of_run(
    worker_name: str,
    run_id: int,
    declined: Player,
    players: Collection[Player],
    why: Declined,
    began: datetime,
) -> str:
    """Record that a worker cannot play `declined`, in a self-play run or a speed test.

    Return why the run must fail if every worker has declined one of the run's `players`. Otherwise
    add a note to the run, which is left to the other workers, and return "". `began` is as in
    `conclude`.
    """
    worker = Worker.objects.get(name=worker_name)
    message = reason(worker, declined.engine.pk, why.cause)
    record(worker, [declined], message, "\n".join(why.build_log))
    if all_declines := conclude(worker, players, began):
        return "\n".join([reasons(all_declines), *log_ends(all_declines)])
    note_on_run(run_id, worker, [declined], message)
    return ""


def reasons(declines: Sequence[Decline]) -> str:
    """Return the distinct reasons of `declines` as one text, up to `MOST_REASONS`."""
    return " ".join(list(dict.fromkeys(row.reason for row in declines))[:MOST_REASONS])


def log_ends(declines: Sequence[Decline]) -> list[str]:
    """Return the last lines of the first few distinct build logs among `declines`.

    Several logs are quoted, because the real fault may show on only one host.
    """
    ends = dict.fromkeys(tuple(row.log.splitlines()[-QUOTED_LINES:]) for row in declines)
    return [line for end in list(ends)[:MOST_LOGS] for line in end]


def void_game(declines: Sequence[Decline], sides: Mapping[Player, str], side: str) -> Played:
    """Return the void game for a match that every worker has declined.

    `sides` maps each player to its side. The blame goes to an engine that no worker could build, or
    otherwise to `side`, which the last worker declined.
    """
    everyone = {row.worker_id for row in declines}
    for unbuilt in (Player.in_row(row) for row in declines if row.log):
        own = [row for row in declines if Player.in_row(row) == unbuilt]
        if len(own) == len(everyone) and unbuilt in sides:
            return Played(
                Outcome(VOID, Termination.BUILD_FAILURE, reasons(own), sides[unbuilt]),
                log="".join(f"{row.log}\n{row.reason}\n" for row in own[:MOST_REASONS]),
                diagnostics={"stderr": log_ends(own)},
            )
    return Played(Outcome(VOID, Termination.UNAVAILABLE, reasons(declines), side))


def _peers(worker: Worker, player: Player) -> list[Worker]:
    """Return the workers besides `worker` that could take over the games of `player`.

    A foreground command's worker has none. For a commit that has played before, drained workers
    count too: the commit is known to build, so its games wait for them.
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
