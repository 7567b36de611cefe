"""Sending notifications through apprise. No address gets into a log, a task or a message."""

import re
import time
from datetime import timedelta
from urllib.parse import unquote

from django.conf import settings
from django.db import transaction
from django.db.models import F, Q
from django.db.models.functions import Now
from django.utils.text import Truncator

from matches.models import Run
from matches.selectors import public
from registry.errors import UnavailableError
from registry.inputs.text import one_line
from registry.models import Notification, Pool, Recipient
from registry.services.audit import ARENA, Actor

RETRY_AFTER = [timedelta(seconds=seconds) for seconds in (2, 4, 60, 600, 3600)]
SEND_SECONDS = 60
# A task that was lost with its cluster is made again after this long.
QUEUED_FOR = timedelta(minutes=2)
# A command waits for the retries that come this soon, and leaves the later ones to others.
PATIENCE = timedelta(seconds=5)
POLL_SECONDS = 0.1
# The most characters that apprise puts around a title which it joins with the body.
TITLE_MARKUP = 16
# So many letters of an address are not inside another word by chance.
LONG_WORD = 12


def needs_task() -> bool:
    """True, once, when something is due that no task is on its way to."""
    unqueued = Notification.objects.due().filter(
        Q(queued_at=None) | Q(queued_at__lt=Now() - QUEUED_FOR)
    )
    return unqueued.exists() and bool(unqueued.update(queued_at=Now()))


def deliver_due() -> None:
    """One attempt at each that is due, in order for each recipient. This is the django-q2 task."""
    recipients = list(
        Recipient.objects.filter(pk__in=Notification.objects.due().values("recipient"))
    )
    for recipient in recipients:
        for notification in list(recipient.waiting.due()):
            if not _attempt(recipient, notification):
                break


def latest() -> int:
    """The number after which notifications are new from now on."""
    return Notification.objects.values_list("pk", flat=True).last() or 0


def deliver_before_exit(after: int) -> list[str]:
    """Those that are new, and on the way any that are due. Returns what to tell of failures."""
    own = Notification.objects.filter(pk__gt=after, pk__lte=latest())
    ids = set(own.values_list("recipient", flat=True))
    soon = own.filter(Q(due_at__lte=Now() + PATIENCE) | Q(sending=True))
    until = time.monotonic() + SEND_SECONDS
    while soon.exists() and time.monotonic() < until:
        deliver_due()
        time.sleep(POLL_SECONDS if soon.exists() else 0)
    failing = Recipient.objects.filter(pk__in=ids).exclude(error="")
    return [f"Warning: {one} ({one.name}) was not notified. {one.error}" for one in failing]


def test(number: int, *, actor: Actor) -> Recipient:
    """Send a message now, with no retry."""
    recipient = Recipient.objects.numbered(number)
    problem = _send(recipient, "Engine Arena", f"{actor.name} is trying this address.", "")
    if problem:
        raise UnavailableError(f"{recipient} ({recipient.name}) was not notified. {problem}")
    recipient.refresh_from_db()
    return recipient


def _attempt(recipient: Recipient, notification: Notification) -> bool:
    """False if it failed. Of several processes that try at once, one does."""
    row = Notification.objects.filter(pk=notification.pk)
    lease = Now() + timedelta(seconds=SEND_SECONDS)
    untouched = row.due().filter(attempts=notification.attempts)
    if not untouched.update(attempts=F("attempts") + 1, due_at=lease, sending=True):
        return True
    problem = "Its last attempt was cut short."
    if notification.attempts <= len(RETRY_AFTER):
        problem = _send(recipient, notification.title, notification.body, notification.page)
    with transaction.atomic():
        if problem and notification.attempts < len(RETRY_AFTER):
            again = {"due_at": Now() + RETRY_AFTER[notification.attempts], "queued_at": None}
            row.update(sending=False, **again)
            # Those behind it wait too, so that an address that is down costs one attempt a round.
            recipient.waiting.due().update(**again)
            return False
        row.delete()
        if problem:
            ARENA.log(
                "notification dropped", str(recipient).lower(), notification.title, reason=problem
            )
    return not problem


def _send(recipient: Recipient, title: str, body: str, page: str) -> str:
    """Returns why it failed, if it did."""
    import apprise  # noqa: PLC0415 (slow to import)

    service, text = apprise.Apprise(recipient.address), apprise.NotifyFormat.TEXT
    link = ""
    if settings.ARENA_URL and page:
        url = _public_url(page) or f"{settings.ARENA_URL}/admin/{page}/change/"
        # A commit block has the link too, and once is enough.
        body, link = body.replace(f"\nLink  | {url}", ""), f"\n\n{url}"
    for server in service:
        if server.overflow_mode != apprise.OverflowMode.SPLIT:
            server.overflow_mode = apprise.OverflowMode.TRUNCATE
            # apprise would cut the link off. Some services count the title as part of the body.
            shares_body = server.title_maxlen <= 0 or server.overflow_amalgamate_title
            room = server.body_maxlen - len(link) - (len(title) + TITLE_MARKUP) * shares_body
            body = Truncator(body).chars(max(room, 1))
    body += link
    with service.notify(body, title, body_format=text, timeout=SEND_SECONDS / 2) as sent:
        said = " ".join(entry.message for entry in sent.logs() if entry.level != "INFO")
        problem = "" if sent else _without_secrets(said, recipient.address) or "No answer came."
    outcome = {"error": problem} if problem else {"error": "", "delivered_at": Now()}
    Recipient.objects.filter(pk=recipient.pk).update(**outcome)
    return problem


def _public_url(page: str) -> str:
    """Return the public address in place of an admin page, if its pool is public now."""
    model, _, key = page.rpartition("/")
    if model == "registry/pool" and (pool := Pool.objects.filter(pk=key).first()):
        return pool.public_url
    # Only the admin says why a run could not go on.
    runs = Run.objects.filter(status=Run.Status.FINISHED)
    if model == "matches/run" and (run := runs.filter(pk=key).first()):
        return public.url_of(run)
    return ""


def _without_secrets(text: str, address: str) -> str:
    """Mask each part of the address, but leave a word such as "failed" that only contains one."""
    parts = re.split(r"[/:@?&=#]", address.partition("://")[2])
    for part in sorted({*parts, *map(unquote, parts)}, key=len, reverse=True):
        if len(part) > 2:
            pattern = re.escape(part)
            if part.isalpha() and len(part) < LONG_WORD:
                # An escape such as %3A before it is not the start of a longer word.
                pattern = f"(?:(?<![a-z])|(?<=%..)){pattern}(?![a-z])"
            text = re.sub(pattern, "****", text, flags=re.IGNORECASE)
    return one_line(text, 300)
