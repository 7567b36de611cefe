"""Taking trouble off the dashboard without mending it."""

from django.db import models, transaction
from django.db.models import Exists, OuterRef
from django.db.models.functions import Cast
from django.utils import timezone

from arena.models import Dismissal
from registry.services.audit import Actor


@transaction.atomic
def dismiss(row: models.Model, *, actor: Actor) -> None:
    kind = str(row._meta.model_name)
    Dismissal.objects.update_or_create(kind=kind, key=row.pk, defaults={"at": timezone.now()})
    actor.log("dismiss", f"{kind} {row.pk if kind == 'run' else row}")


def is_dismissed(kind: str, *, since: str, key: str = "pk") -> Exists:
    """For a query whose rows name a `kind` in the field `key`, and went wrong at `since`."""
    as_text = Cast(OuterRef(key), models.TextField())
    return Exists(Dismissal.objects.filter(kind=kind, key=as_text, at__gte=OuterRef(since)))
