"""Send the queued notifications through apprise, with retries.

A recipient's address holds secrets, so it must never appear in a log, a task or a message.
"""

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
"""The pause after each failed attempt. When these are used up, the notification is dropped."""
SEND_SECONDS = 60
QUEUED_FOR = timedelta(minutes=2)
"""After this long a delivery task is queued again, in case it was lost with its cluster."""
PATIENCE = timedelta(seconds=5)
"""An exiting command waits for the retries that are due this soon, and leaves later ones."""
POLL_SECONDS = 0.1
TITLE_MARKUP = 16
"""The most characters that apprise adds around a title when it joins it with the body."""
LONG_WORD = 12
"""A part of an address with this many letters does not occur inside another word by chance."""


def needs_task() -> bool:
    """Return whether the caller should queue a `deliver_due` task.

    The due notifications are marked as queued, so only one caller gets True for them.
    """
    unqueued = Notification.objects.due().filter(
        Q(queued_at=None) | Q(queued_at__lt=Now() - QUEUED_FOR)
    )
    return unqueued.exists() and bool(unqueued.update(queued_at=Now()))


def deliver_due() -> None:
    """Try once to send each due notification, in order for each recipient.

    After a failure, that recipient's other notifications wait. This is the django-q2 task.
    """
    recipients = list(
        Recipient.objects.filter(pk__in=Notification.objects.due().values("recipient"))
    )
    for recipient in recipients:
        for notification in list(recipient.waiting.due()):
            if not _attempt(recipient, notification):
                break


def latest() -> int:
    """Return the highest ID among the queued notifications, or 0 if there are none.

    A command calls this as it starts, and later passes the ID to `deliver_before_exit`.
    """
    return Notification.objects.values_list("pk", flat=True).last() or 0


def deliver_before_exit(after: int) -> list[str]:
    """Send the notifications with IDs above `after`, and return a warning per failing recipient.

    A command calls this as it exits. Other notifications that are due are sent along with them. It
    retries for up to about `SEND_SECONDS`, and what is still unsent then stays queued.
    """
    own = Notification.objects.filter(pk__gt=after, pk__lte=latest())
    ids = set(own.values_list("recipient", flat=True))
    soon = own.filter(Q(due_at__lte=Now() + PATIENCE) | Q(sending=True))
    until = time.monotonic() + SEND_SECONDS
    while soon.exists() and time.monotonic() < until:
        deliver_due()
        time.sleep(POLL_SECONDS if soon.exists() else 0)
    failing = Recipient.objects.filter(pk__in=ids).exclude(error="")
    return [
        f"Warning: {recipient} ({recipient.name}) was not notified. {recipient.error}"
        for recipient in failing
    ]


def test(number: int, *, actor: Actor) -> Recipient:
    """Send a test message to the recipient `number` at once, and return the recipient.

    Raise UnavailableError if that fails. There is no retry.
    """
    recipient = Recipient.objects.numbered(number)
    problem = _send(recipient, "Engine Arena", f"{actor.name} is trying this address.", "")
    if problem:
        raise UnavailableError(f"{recipient} ({recipient.name}) was not notified. {problem}")
    recipient.refresh_from_db()
    return recipient


def _attempt(recipient: Recipient, notification: Notification) -> bool:
    """Try once to send `notification`, and return False if that fails.

    A failure schedules a retry, or drops the notification after the last one. If several processes
    try at once, one sends it and the others return True.
    """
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
            # The recipient's later notifications wait too, so that an address that is down costs
            # only one attempt in each round.
            recipient.waiting.due().update(**again)
            return False
        row.delete()
        if problem:
            ARENA.log(
                "notification dropped", str(recipient).lower(), notification.title, reason=problem
            )
    return not problem


def _send(recipient: Recipient, title: str, body: str, page: str) -> str:
    """Send one message to `recipient`, and return why that failed, or "" if it was sent.

    `page` is the admin page that the message links to. The outcome is stored on the recipient.
    """
    import apprise  # noqa: PLC0415 (slow to import)

    service, text = apprise.Apprise(recipient.address), apprise.NotifyFormat.TEXT
    link = ""
    if settings.ARENA_URL and page:
        url = _public_url(page) or f"{settings.ARENA_URL}/admin/{page}/change/"
        # A block for a commit message already has the link, which should appear only once.
        body, link = body.replace(f"\nLink  | {url}", ""), f"\n\n{url}"
    for server in service:
        if server.overflow_mode != apprise.OverflowMode.SPLIT:
            server.overflow_mode = apprise.OverflowMode.TRUNCATE
            # The body is shortened here, because apprise would cut off the link. Some services
            # count the title as part of the body.
            shares_body = server.title_maxlen <= 0 or server.overflow_amalgamate_title
            room = server.body_maxlen - len(link)
            if shares_body:
                room -= len(title) + TITLE_MARKUP
            body = Truncator(body).chars(max(room, 1))
    body += link
    with service.notify(body, title, body_format=text, timeout=SEND_SECONDS / 2) as sent:
        errors = " ".join(entry.message for entry in sent.logs() if entry.level != "INFO")
        problem = "" if sent else _without_secrets(errors, recipient.address) or "No answer came."
    outcome = {"error": problem} if problem else {"error": "", "delivered_at": Now()}
    Recipient.objects.filter(pk=recipient.pk).update(**outcome)
    return problem


def _public_url(page: str) -> str:
    """Return the public URL that corresponds to the admin `page`, or "" if there is none."""
    model, _, key = page.rpartition("/")
    if model == "registry/pool" and (pool := Pool.objects.filter(pk=key).first()):
        return pool.public_url
    # Only a finished run is linked publicly, because only the admin shows why a run failed.
    runs = Run.objects.filter(status=Run.Status.FINISHED)
    if model == "matches/run" and (run := runs.filter(pk=key).first()):
        return public.url_of(run)
    return ""


def _without_secrets(text: str, address: str) -> str:
    """Return `text` as one short line, with each part of `address` masked.

    A word that only contains such a part, as "failed" may, is left as it is.
    """
    parts = re.split(r"[/:@?&=#]", address.partition("://")[2])
    for part in sorted({*parts, *map(unquote, parts)}, key=len, reverse=True):
        if len(part) > 2:
            pattern = re.escape(part)
            if part.isalpha() and len(part) < LONG_WORD:
                # The part must stand alone as a word, but may follow a URL escape. For "key", this
                # matches in "a key" and "%3Akey", and not in "monkey".
                pattern = f"(?:(?<![a-z])|(?<=%..)){pattern}(?![a-z])"
            text = re.sub(pattern, "****", text, flags=re.IGNORECASE)
    return one_line(text, 300)
