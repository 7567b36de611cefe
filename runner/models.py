"""The models for workers, and for the engines that a worker cannot play."""

from datetime import timedelta
from typing import Self

from django.db import models
from django.db.models import Q
from django.db.models.functions import Now
from django.utils import timezone

from matches.models import Run
from matches.models.numbered import NumberedQuerySet
from registry.models import Engine

SILENCE = timedelta(seconds=30)
"""A worker counts as silent once its last heartbeat is this old."""
_SEEN_RECENTLY = Q(last_seen__gt=Now() - SILENCE) | Q(busy_until__gt=Now())


def pin_host(user: str, host: str) -> str:
    """Return the name under which a worker's host pins an engine's files.

    An HTTP worker's name includes its `user`, so that a token cannot pose as another user's host.
    """
    return f"{user}@{host}" if user else host


class WorkerQuerySet(NumberedQuerySet["Worker"]):
    def live(self) -> Self:
        """Return the workers that have not stopped, and were seen recently.

        An outside controller also counts as live for as long as it holds a lease.
        """
        return self.filter(_SEEN_RECENTLY, stopped=False)

    def silent(self) -> Self:
        """Return the workers that are not marked as stopped, but have not been seen recently."""
        return self.filter(stopped=False).exclude(_SEEN_RECENTLY)

    def standing(self) -> Self:
        """Return the live workers that take the games of runs without a foreground command.

        Drained workers and outside controllers are left out.
        """
        return self.live().filter(run=None, draining=False).exclude(kind=Worker.Kind.CONTROLLER)


class Worker(models.Model):
    """One cluster of worker processes, or one outside controller."""

    class Kind(models.TextChoices):
        DATABASE = "database"
        HTTP = "http", "HTTP"
        CONTROLLER = "controller"

    name = models.TextField(unique=True)
    kind = models.CharField(max_length=10, choices=Kind, default=Kind.DATABASE)
    user = models.TextField(blank=True, help_text="Whose token it has, if it has one.")
    host = models.TextField()
    slots = models.PositiveIntegerField()
    version = models.TextField()
    pools = models.JSONField(default=list, blank=True, help_text="Empty for all pools.")
    run = models.ForeignKey(
        Run, models.CASCADE, null=True, blank=True, related_name="+", help_text="Its only run."
    )
    draining = models.BooleanField(default=False, help_text="It finishes its games and takes none.")
    paused = models.TextField(blank=True, help_text="Why the arena drained it, if it did.")
    resumed_at = models.DateTimeField(
        null=True, blank=True, help_text="Faults before this are not held against it again."
    )
    stopped = models.BooleanField(default=False, db_index=True)
    started_at = models.DateTimeField(default=timezone.now)
    last_seen = models.DateTimeField()
    busy_until = models.DateTimeField(
        null=True, blank=True, help_text="When a controller's last lease runs out."
    )

    objects = WorkerQuerySet.as_manager()

    class Meta:
        ordering = ("-id",)

    def __str__(self) -> str:
        return self.name

    @property
    def pin_host(self) -> str:
        """The name under which this worker's host pins an engine's files."""
        return pin_host(self.user, self.host)

    def serves(self, pool_name: str) -> bool:
        """Return whether this worker plays games of the pool named `pool_name`."""
        return not self.pools or pool_name in self.pools


class Decline(models.Model):
    """A record that a worker cannot play an engine, as when it lacks the engine's files.

    The worker leaves that engine's games to others, and tries again once the record has expired.
    """

    worker = models.ForeignKey(Worker, models.CASCADE, related_name="declines")
    engine = models.ForeignKey(Engine, models.CASCADE, related_name="+")
    patched = models.TextField(
        blank=True, help_text="In a screen, the run and the role of the one side that is meant."
    )
    reason = models.TextField()
    log = models.TextField(blank=True, help_text="Of the build, if that is what failed.")
    at = models.DateTimeField()

    class Meta:
        constraints = (
            models.UniqueConstraint(name="decline_once", fields=("worker", "engine", "patched")),
        )

    def __str__(self) -> str:
        return f"{self.engine_id}: {self.reason}"
