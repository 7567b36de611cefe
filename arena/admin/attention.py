"""The dashboard's alerts: what needs attention, each with the buttons that can fix it."""

import socket
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from django.contrib.auth.models import User
from django.db.models import Count, Q
from django.http import HttpRequest
from django.utils.html import format_html
from django.utils.timesince import timesince

from arena.admin import buttons, links
from arena.admin.actions import engines, ledger, people, registering, runs, sources
from arena.admin.actions import workers as worker_actions
from arena.admin.actions.dismissing import Dismiss
from arena.admin.buttons import Button
from arena.admin.wording import Message, linked
from arena.services import accounts, alerts
from matches.models import Batch, Match, Run
from matches.services.ledger import batches
from registry.errors import Notice, Remedy
from registry.inputs.text import count
from registry.models import Artifact, Engine, Pin, Pool, Recipient
from registry.services import artifacts, pins
from runner.models import Worker
from runner.services import declines, lost_workers, probing

MOST = 20
"""The most alerts that one query lists, such as the one for stopped runs."""
SHOWN_AT_EACH_END = 200
"""How many characters are kept at each end of a long error message."""


@dataclass(frozen=True)
class Line:
    """One alert on the dashboard."""

    headline: str
    url: str
    detail: Message = ""
    buttons: Sequence[Button] = ()
    is_fault: bool = True
    """Whether something is broken, as opposed to only waiting. Faults are listed first."""

    @property
    def key(self) -> str:
        """The alert's HTML ID, derived from its links.

        A page that refreshes itself matches alerts by this ID, so that a button is never reused for
        a different alert.
        """
        urls = [self.url, *(button.url for button in self.buttons)]
        return f"line-{zlib.crc32(repr(urls).encode())}"


def lines(request: HttpRequest, live: Sequence[Worker]) -> list[Line]:
    """Return all alerts for the user of `request`, faults first. `live` are the live workers."""
    found = [
        *_stopped_runs(request),
        *_workers(request, live),
        *_failing_engines(request),
        *_changed_files(request),
        *_unserved_pools(),
        *_open_batches(request),
        *_people(request),
    ]
    return sorted(found, key=lambda line: not line.is_fault)


def _shortened(cause: str) -> str:
    """Return `cause` without its middle if it is long. The end of a log often says the most."""
    if len(cause) <= 2 * SHOWN_AT_EACH_END:
        return cause
    return f"{cause[:SHOWN_AT_EACH_END]} … {cause[-SHOWN_AT_EACH_END:]}"


def _stopped_runs(request: HttpRequest) -> Iterator[Line]:
    stopped = alerts.stopped_runs()
    shown = list(stopped.select_related("focus", "pool")[:MOST])
    for run in shown:
        failed = run.status == Run.Status.FAILED
        what = "could not go on" if failed else "was interrupted"
        remedies = tuple(remedy for remedy in run.notice.remedies if remedy.action != "resume_run")
        resume = [runs.Resume] if runs.Resume(request).offered(run) else []
        yield Line(
            f"{run} {what}, after {run.done()}.",
            links.page_of(run),
            Notice(_shortened(run.message), remedies),
            buttons.with_return(request, run, *resume, runs.Stop, Dismiss),
            is_fault=failed,
        )
    if len(shown) == MOST and (more := stopped.count() - MOST):
        yield Line(f"And {count(more, 'older run')} that stopped.", links.listing("run", stopped=1))


def _workers(request: HttpRequest, live: Sequence[Worker]) -> Iterator[Line]:
    for worker in alerts.paused_workers()[:MOST]:
        gone = [Dismiss] if worker.stopped else []
        kinds = (worker_actions.ExcludeGames, worker_actions.Undrain, *gone)
        offered = (kind for kind in kinds if kind(request).offered(worker))
        yield Line(
            f"Worker {worker} is paused.",
            links.page_of(worker),
            worker.paused,
            buttons.with_return(request, worker, *offered),
        )
    for worker in alerts.lost_workers().filter(paused="")[:MOST]:
        since = timesince(worker.last_seen)
        silent = f"It has been silent for {since}. {lost_workers.takeover_note(worker)}"
        yield Line(
            f"Worker {worker} is lost.",
            links.page_of(worker),
            Notice(silent, (Remedy("start it again", "start_worker"),)),
            buttons.with_return(request, worker, Dismiss),
        )
    for worker in [worker for worker in live if worker.draining and not worker.paused][:MOST]:
        fixes = buttons.with_return(request, worker, worker_actions.Undrain)
        yield Line(f"Worker {worker} is drained.", links.page_of(worker), "", fixes, is_fault=False)
    for found in declines.obstacles(live)[:MOST]:
        headline = f"Worker {found.worker} cannot play {found.engine_id}."
        fixes = []
        if found.notice.remedies:
            engine = Engine(pk=found.engine_id)
            fixes = buttons.with_return(request, engine, engines.AcceptChanges, engines.Untrack)
        yield Line(headline, links.page_of(found.worker), _shortened(found.notice.text), fixes)


def _failing_engines(request: HttpRequest) -> Iterator[Line]:
    for failing in alerts.failing_engines()[:MOST]:
        engine = failing.engine
        probe = [engines.Probe] if probing.can_probe(engine) else []
        yield Line(
            f"{engine} was at fault in {failing.faults:,} games.",
            links.page_of(engine),
            format_html(
                "{}: {}",
                links.link("match", failing.latest.pk, failing.latest),
                linked(_shortened(failing.latest.reason) or "no reason was given."),
            ),
            buttons.with_return(request, engine, *probe, engines.Disable, Dismiss),
        )


def _changed_files(request: HttpRequest) -> Iterator[Line]:
    """Yield an alert for each change to the tracked files of an enabled engine on this host."""

    def line(engine: Engine, change: str) -> Line:
        fixes = buttons.with_return(request, engine, engines.AcceptChanges, registering.Clone)
        return Line(
            f"{engine} cannot play rated games.", links.page_of(engine), f"{change}.", fixes
        )

    tracked = Artifact.objects.filter(engine__enabled=True, engine__training=False)
    for file in tracked.exclude(path="").select_related("engine"):
        if (state := artifacts.state(file)) is not artifacts.State.MATCHES:
            problem = "has changed" if state is artifacts.State.CHANGED else "is missing here"
            yield line(file.engine, f"{file.name} of {file.engine_id} {problem}")
    pinned = Pin.objects.filter(engine__enabled=True, host=socket.gethostname())
    for pin in pinned.select_related("engine"):
        if (changes := pins.changes(pin.engine, pin)) and pin == pin.engine.pins.first():
            yield line(pin.engine, " and ".join(changes))


def _unserved_pools() -> Iterator[Line]:
    """Yield an alert for each pool whose runs wait for a standing worker, and that none serves."""
    standing = list(Worker.objects.standing())
    detached = Q(runs__status=Run.Status.ACTIVE, runs__owner="", runs__manual=False)
    for pool in Pool.objects.filter(detached).annotate(waiting=Count("runs")):
        if not any(worker.serves(pool.name) for worker in standing):
            wait = "waits" if pool.waiting == 1 else "wait"
            yield Line(
                f"{count(pool.waiting, 'run')} {wait}: no worker serves pool {pool}.",
                links.listing("worker"),
                Notice("", (Remedy("start one", "start_worker"),)),
                is_fault=False,
            )


def _open_batches(request: HttpRequest) -> Iterator[Line]:
    """Yield an alert for each batch that waits to be finalized or for manual rated results.

    Rated batches come first, because each one blocks the other rated games of its pool.
    """
    complete = Q(pk__in=batches.awaiting_finalize().values("pk"))
    waiting = Batch.objects.live().filter(complete | Q(rated=True, run=None))
    shown = list(waiting.order_by("-rated", "id")[:MOST])
    unfinished = Match.objects.filter(batch__in=shown).unfinished()
    left = dict(unfinished.values_list("batch").annotate(Count("pk")))
    for batch in shown:
        if batch.pk in left:
            need = f"waits for {count(left[batch.pk], 'result')}"
            fixes = buttons.with_return(request, batch, ledger.PlayOnWorkers, ledger.AbortBatch)
        else:
            need = "is complete and waits to be finalized"
            fixes = buttons.with_return(request, batch, ledger.Finalize)
        holds = "Until then its pool plays no other rated games." if batch.rated else ""
        yield Line(f"{batch} {need}.", links.page_of(batch), holds, fixes, is_fault=False)


def _people(request: HttpRequest) -> Iterator[Line]:
    """Yield an alert for each failing notification recipient and, for superusers, each lockout."""
    for recipient in Recipient.objects.exclude(error="")[:MOST]:
        fixes = buttons.with_return(
            request, recipient, sources.TryRecipient, sources.RemoveRecipient
        )
        headline = f"{recipient.name or recipient} could not be notified."
        yield Line(headline, links.page_of(recipient), recipient.error, fixes)
    if request.user.is_superuser:
        for user in User.objects.filter(username__in=accounts.locked_out())[:MOST]:
            fixes = buttons.with_return(request, user, people.Unlock)
            yield Line(f"{user} is locked out.", links.page_of(user), "", fixes, is_fault=False)
