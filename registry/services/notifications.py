"""Manage recipients and queue notifications, which `runner.services.delivery` then sends."""

from django.db import models, transaction
from django.db.models.functions import Now

from registry.errors import InvalidError
from registry.inputs.text import printable, require_line
from registry.models import Notification, Recipient
from registry.services.audit import Actor

MAX_RECIPIENTS = 100
MAX_BODY = 1800


def with_address(address: str) -> Recipient | None:
    """Return the recipient that has `address`, or None."""
    line = require_line(address.strip(), "The address", 4000)
    return Recipient.objects.filter(address=line).first()


def add(address: str, name: str = "", *, actor: Actor) -> Recipient:
    """Add a recipient for the apprise URL `address`, or return the one that already has it.

    The address holds secrets, so no error message or log entry quotes it.
    """
    import apprise  # noqa: PLC0415 (slow to import)

    address = require_line(address.strip(), "The address", 4000)
    service = apprise.Apprise.instantiate(address) if "://" in address else None
    if not service or not service.enabled:
        raise InvalidError(
            "apprise cannot send to that address. Give a URL such as discord://ID/TOKEN, "
            "mailto://USER:PASSWORD@HOST or jsons://HOST/PATH."
        )
    with transaction.atomic():
        if earlier := with_address(address):
            return earlier
        if Recipient.objects.count() >= MAX_RECIPIENTS:
            raise InvalidError(f"There are {MAX_RECIPIENTS} recipients, which is the limit.")
        name = require_line(name, "The name", 200) or str(service.service_name)
        recipient = Recipient.objects.create(address=address, name=name)
        actor.log("add recipient", str(recipient).lower(), f"{name}: {recipient.masked}")
    return recipient


@transaction.atomic
def remove(number: int, *, actor: Actor) -> None:
    recipient = Recipient.objects.select_for_update().numbered(number)
    actor.log("remove recipient", str(recipient).lower(), recipient.name)
    recipient.delete()


def announce(title: str, body: str, about: models.Model) -> None:
    """Queue a notification for every recipient, with a link to the admin page of `about`.

    Call this in the transaction of the change that it reports, so that both happen or neither does.
    """
    page = f"{about._meta.app_label}/{about._meta.model_name}/{about.pk}"
    text = {"title": printable(title), "body": printable(body)[:MAX_BODY], "page": page}
    # The lock stops a recipient from being removed before the commit, which would then fail.
    with transaction.atomic():
        for recipient in Recipient.objects.select_for_update(no_key=True):
            Notification.objects.create(recipient=recipient, due_at=Now(), **text)
