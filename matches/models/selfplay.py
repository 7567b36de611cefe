"""The models of self-play, in which one engine plays itself to make training data.

Its games are not `Match` rows. They are leased in chunks, and stored in shards.
"""

from typing import Self

from django.db import models
from django.db.models import Q
from django.db.models.functions import Now
from django.utils import timezone

from registry.formats.training_data import Folder
from registry.models import Engine

from .run import Run


class SelfPlay(models.Model):
    """The settings and the running totals of a self-play run.

    The run's `played` counts the games in its shards. Its `scheduled` also counts the games in its
    chunks, and never exceeds its `games`.
    """

    run = models.OneToOneField(Run, models.CASCADE, primary_key=True, related_name="selfplay")
    follow_champion = models.BooleanField(default=False)
    random_plies = models.PositiveIntegerField(null=True, blank=True)
    genfens = models.BooleanField(default=False)
    genfens_args = models.TextField(blank=True)
    out = models.JSONField(
        default=dict, blank=True, help_text="The command's folder, until it has every shard."
    )

    numbered = models.BigIntegerField(
        default=0, help_text="The games that have been given numbers."
    )
    last_shard = models.PositiveIntegerField(default=0)
    last_shard_at = models.DateTimeField(null=True, blank=True)
    positions = models.BigIntegerField(default=0)
    size = models.BigIntegerField(default=0, help_text="The bytes of its undeleted shards.")
    forfeits = models.BigIntegerField(default=0)
    voids = models.BigIntegerField(default=0)
    causes = models.JSONField(
        default=list, blank=True, help_text="Why the first games were left out."
    )
    worker_seconds = models.FloatField(default=0, help_text="The sum over all worker processes.")
    seconds = models.FloatField(default=0, help_text="The time in which any worker played it.")
    duplicates = models.BigIntegerField(default=0)
    distinct_in_shards = models.BigIntegerField(default=0)
    fingerprints = models.JSONField(
        default=list, blank=True, help_text="A sample of its games' hashes."
    )

    def __str__(self) -> str:
        return f"Self-play of {'the champion' if self.follow_champion else self.run.focus_id}"

    @property
    def engine(self) -> Engine | None:
        """The engine that plays the next chunk: the pool's champion, or the run's own engine."""
        return self.run.pool.champion if self.follow_champion else self.run.focus

    @property
    def folder(self) -> Folder | None:
        """The folder that the command writes shards to.

        None without one, or once it has them all.
        """
        return Folder(**self.out) if self.out else None

    @property
    def positions_per_second(self) -> float | None:
        return self.positions / self.seconds if self.seconds else None

    @property
    def duplicate_share(self) -> float | None:
        """The fraction of the played games that are duplicates. None before the first game."""
        return self.duplicates / self.run.played if self.run.played else None

    @property
    def is_complete(self) -> bool:
        """Whether no further shard will arrive: the run is over and no chunk is leased.

        The status alone does not say so, because workers still report just after a `stop`.
        """
        return self.run.status in Run.OVER and not self.run.chunks.leased().exists()


class ChunkQuerySet(models.QuerySet["Chunk"]):
    def leased(self) -> Self:
        """Keep the chunks whose lease has not expired."""
        return self.filter(lease_until__gt=Now())

    def free(self) -> Self:
        """Keep the chunks that can be claimed: they were released, or their lease has expired."""
        return self.filter(Q(lease_until=None) | Q(lease_until__lte=Now()))


class Chunk(models.Model):
    """A range of consecutively numbered self-play games that have not been reported yet.

    The transaction that stores a shard also removes its games from the chunk, so they count only
    once.
    """

    run = models.ForeignKey(Run, models.CASCADE, related_name="chunks")
    first = models.BigIntegerField()
    games = models.PositiveIntegerField()
    engine = models.ForeignKey(Engine, models.SET_NULL, null=True, blank=True, related_name="+")
    worker = models.TextField(blank=True)
    lease = models.TextField(blank=True)
    lease_until = models.DateTimeField(null=True, blank=True)
    failures = models.PositiveIntegerField(default=0, help_text="Workers that died playing it.")

    objects = ChunkQuerySet.as_manager()

    def __str__(self) -> str:
        return f"Games {self.first} to {self.first + self.games - 1} of run {self.run_id}"


class ShardQuerySet(models.QuerySet["Shard"]):
    def listed(self) -> Self:
        """Sort the shards by number, and defer their large `content`."""
        return self.defer("content").order_by("number")


class Shard(models.Model):
    """The compressed self-play games that one worker reported at once, from one chunk.

    Deleting a shard's content leaves its row, so that its games stay counted. The content is in the
    database, because a worker with only a database connection cannot write to the site's store.
    """

    run = models.ForeignKey(Run, models.CASCADE, related_name="shards")
    number = models.PositiveIntegerField(help_text="It counts from 1, in the order of arrival.")
    engine = models.ForeignKey(Engine, models.PROTECT, related_name="+")
    worker = models.TextField()
    games = models.PositiveIntegerField()
    positions = models.PositiveIntegerField()
    size = models.PositiveIntegerField(help_text="In bytes.")
    sha256 = models.CharField("SHA-256", max_length=64)
    deleted = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=timezone.now)
    # SQLite reads through all earlier columns to reach a column, so the large one comes last.
    content = models.BinaryField()

    objects = ShardQuerySet.as_manager()

    class Meta:
        constraints = (models.UniqueConstraint(name="shard_once", fields=("run", "number")),)

    def __str__(self) -> str:
        return f"Shard {self.number} of run {self.run_id}"
