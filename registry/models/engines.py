"""The models for pools, their engines, the engines' files and the history of champions."""

from typing import Any, Self
from urllib.parse import quote

from django.conf import settings
from django.db import models
from django.db.models import Q
from django.utils import timezone

from registry import games
from registry.conditions import Given, search_limit
from registry.errors import ConflictError, InvalidError, NotFoundError, Remedy
from registry.inputs import families
from registry.inputs.meta import Encoder as MetaEncoder
from registry.programs import agents

DEFAULT_POOL = "default"
DEMO_POOL = "demo"
START_RATING = 1500.0
MAX_RATING = 100_000
MAX_ID_LENGTH = 200


class PoolQuerySet(models.QuerySet["Pool"]):
    def named(self, name: str) -> "Pool":
        """Return the pool called `name`, or raise NotFoundError."""
        if pool := self.filter(name=name).first():
            return pool
        known = ", ".join(self.values_list("name", flat=True)[:20]) or "none yet"
        raise NotFoundError(
            f"There is no pool {name} (pools: {known}).", Remedy("make it", "create_pool")
        )

    def lock(self, pool_id: int) -> "Pool":
        """Lock the pool's row until the transaction ends, and return the pool.

        Every transaction that changes a pool's ledger takes this lock before any other.
        """
        return self.select_for_update(no_key=True).get(pk=pool_id)


class Pool(models.Model):
    """Engines that play one game against each other, with their default conditions."""

    name = models.CharField(max_length=100, unique=True)
    game = models.CharField(max_length=games.MAX_NAME, blank=True)
    controller = models.TextField(blank=True)
    conditions = models.JSONField(default=dict, blank=True)
    overlap = models.BooleanField(default=True)
    public = models.BooleanField(default=False, help_text="Anybody may read its public pages.")
    champion = models.ForeignKey("Engine", models.PROTECT, null=True, blank=True, related_name="+")
    anchors = models.JSONField(
        default=list, blank=True, help_text="[engine, rating] pairs that the fit holds fixed."
    )
    changes_since = models.DateField(
        null=True, blank=True, help_text="Its lists show each rating's change since this day."
    )
    evidence_stamp = models.CharField(
        max_length=32, blank=True, help_text="Changes whenever the games behind the fit do."
    )

    objects = PoolQuerySet.as_manager()

    class Meta:
        ordering = ("name",)

    def __str__(self) -> str:
        return self.name

    @property
    def anchor_id(self) -> str | None:
        """The ID of the pool's first anchor engine, or None if it has no anchors."""
        return self.anchors[0][0] if self.anchors else None

    @property
    def public_path(self) -> str:
        return f"/public/{quote(self.name)}/"

    @property
    def public_url(self) -> str:
        """The URL of the pool's public pages, or "" if it is private or ARENA_URL is not set."""
        return settings.ARENA_URL + self.public_path if self.public and settings.ARENA_URL else ""

    @property
    def spec(self) -> games.GameSpec:
        return games.spec(self.game)

    def merged_players(self) -> dict[str, str]:
        """Map the ID of each merged engine in this pool to the ID of the engine that it counts as.

        Merging makes one engine's games count for another, as for two names of one player. A chain
        of merges is followed to its end.
        """
        # The pool is filtered in Python so that the query uses the index on `merged_into`, which
        # leads straight to the few merged engines.
        rows = Engine.objects.filter(merged_into__gt="").order_by()
        links = rows.values_list("pool", "pk", "merged_into")
        merged = {old: new for pool, old, new in links if pool == self.pk}

        def last(id: str) -> str:
            return last(merged[id]) if id in merged else id

        return {old: last(old) for old in merged}


class EngineQuerySet(models.QuerySet["Engine"]):
    def named(self, engine_id: str) -> "Engine":
        """Return the engine with the ID `engine_id`, or raise NotFoundError."""
        if engine := self.filter(pk=engine_id).first():
            return engine
        raise NotFoundError(
            f"There is no engine {engine_id}.", Remedy("see those registered", "list_engines")
        )

    def id_for(self, typed: str) -> str:
        """Return the ID of the engine whose name is `typed`, or else `typed` itself.

        An ID is one word, so only text with a space in it is looked up as a name. Raise
        InvalidError if several engines have that name. A result that is `typed` itself may be no
        engine's ID.
        """
        if len(words := typed.split()) < 2:
            return typed
        ids = list(self.filter(name=" ".join(words)).values_list("pk", flat=True)[:10])
        if len(ids) > 1:
            raise InvalidError(f"Several engines are called {typed}. Give an ID: {', '.join(ids)}.")
        return ids[0] if ids else typed

    def with_merged(self, *engine_ids: str) -> list[str]:
        """Return these IDs, and those of all engines that were merged into them."""
        found, latest = list(engine_ids), list(engine_ids)
        while latest := list(self.filter(merged_into__in=latest).values_list("pk", flat=True)):
            found += latest
        return found

    def eligible(self, *, rated: bool) -> Self:
        """Return the enabled engines. If `rated` is set, leave out the training engines."""
        return self.filter(enabled=True, training=False) if rated else self.filter(enabled=True)


class Engine(models.Model):
    """One fixed way of playing, under an ID: a command with its options and files.

    A player that is known only from imported games is an engine without a command.
    """

    id = models.CharField("ID", primary_key=True, max_length=MAX_ID_LENGTH)
    pool = models.ForeignKey(Pool, models.PROTECT, related_name="engines")
    name = models.TextField()
    given_family = models.TextField(blank=True, help_text="Empty: it is guessed from the name.")
    imported_as = models.TextField(
        blank=True, help_text="Its name as an imported player, if it was given a command since."
    )
    merged_into = models.ForeignKey(
        "self",
        models.PROTECT,
        null=True,
        blank=True,
        related_name="merged",
        help_text="The player that its games count for. The matches keep this engine's ID.",
    )
    before_merge = models.JSONField(
        default=dict, blank=True, help_text="What undoing its merge has to restore."
    )
    command = models.TextField(blank=True, help_text="Empty for a player known only from a PGN.")
    protocol = models.CharField(max_length=20, blank=True, help_text="Empty: it is found out.")
    white_pov = models.BooleanField(
        "point of view",
        default=False,
        help_text="The engine reports its scores from White's side, even when it plays Black.",
    )
    options = models.JSONField(default=list, blank=True, help_text="[name, value] pairs, in order.")
    workdir = models.TextField("working directory", blank=True)
    limit = models.JSONField(
        "search limit", default=dict, blank=True, help_text="Its own, which wins over a run's."
    )
    build = models.ForeignKey(
        "Build", models.PROTECT, null=True, blank=True, related_name="engines"
    )
    untracked = models.JSONField(
        default=list, blank=True, help_text="Full paths of files that it names and that may change."
    )
    honours_nodes = models.BooleanField(
        null=True,
        blank=True,
        help_text="Whether it keeps to a node limit. Empty until it is tried.",
    )
    step = models.BigIntegerField(null=True, blank=True, help_text="How far it was trained.")
    series = models.TextField(blank=True, help_text="The training run that it comes from.")
    meta = models.JSONField(
        default=dict, blank=True, encoder=MetaEncoder, help_text="Its user's own notes, by key."
    )
    rating = models.FloatField()
    initial_rating = models.FloatField()
    enabled = models.BooleanField(default=True)
    training = models.BooleanField(default=False)
    stateful = models.BooleanField(default=False)
    max_parallel = models.PositiveIntegerField(default=0)
    parent = models.ForeignKey(
        "self", models.PROTECT, null=True, blank=True, related_name="children"
    )
    held_until = models.DateTimeField(
        null=True, blank=True, help_text="None of its games starts while its files are copied."
    )
    created_at = models.DateTimeField(default=timezone.now)

    objects = EngineQuerySet.as_manager()

    class Meta:
        ordering = ("id",)
        indexes = (
            models.Index(
                name="engine_may_wait",
                fields=("pool",),
                condition=Q(max_parallel__gt=0) | Q(training=True),
            ),
        )
        constraints = (
            models.CheckConstraint(
                name="stateful_plays_one_game", condition=Q(stateful=False) | Q(max_parallel=1)
            ),
            models.CheckConstraint(
                name="enabled_has_command", condition=Q(enabled=False) | ~Q(command="")
            ),
            models.CheckConstraint(
                name="merged_is_disabled", condition=Q(enabled=False) | Q(merged_into=None)
            ),
        )

    def __str__(self) -> str:
        return self.id

    @property
    def family(self) -> str:
        """The name of the program that this engine is a version of, as given or else as guessed."""
        return self.given_family or families.guess(self.name)

    @property
    def learns(self) -> bool:
        """Whether the engine is training or stateful, so that its files may change as it plays.

        A training engine plays only unrated games. A stateful one writes to its files, and so plays
        one game at a time. Neither has its files pinned.
        """
        return self.training or self.stateful

    @property
    def agent(self) -> agents.Agent | None:
        """The Python agent that the command describes, or None if the engine is no agent."""
        return agents.Agent.from_command(self.command) if self.protocol == agents.PROTOCOL else None

    @property
    def takes_seed(self) -> bool:
        """Whether the engine gets a seed, as an agent or by `{seed}` in its command or options."""
        texts = (self.command, *(value for _, value in self.options))
        return bool(self.agent) or any("{seed}" in text for text in texts)

    def limit_under(self, conditions: Given) -> dict[str, Any]:
        """Return the engine's own search limit if it has one, or else that of `conditions`."""
        return dict(self.limit or search_limit(conditions))

    def is_eligible(self, *, rated: bool) -> bool:
        """Return whether the engine may play: it is enabled and, if `rated`, no training engine."""
        return self.enabled and not (rated and self.training)

    def require_unmerged(self) -> None:
        """Raise ConflictError if the engine has been merged into another."""
        if self.merged_into_id:
            raise ConflictError(
                f"{self} was merged into {self.merged_into_id}. Name that one.",
                Remedy("part them again", "unmerge", engine=self),
            )

    def require_command(self) -> None:
        """Raise ConflictError if the engine is an imported player, which has no command."""
        if not self.command:
            raise ConflictError(
                f"{self} is known only from imported games and has no command.",
                Remedy("give it one", "play_on", engine=self),
            )

    def require_eligible(self, *, rated: bool) -> None:
        """Raise ConflictError, with the reason, unless the engine `is_eligible`."""
        self.require_unmerged()
        self.require_command()
        if not self.enabled:
            raise ConflictError(f"{self} is disabled.", Remedy("turn it on", "enable", engine=self))
        if rated and self.training:
            raise ConflictError(
                f"{self} is a training engine and plays only unrated games.",
                Remedy("make a fixed version", "freeze", engine=self),
                Remedy("play it", "unrated"),
            )


class Artifact(models.Model):
    """A file or directory that determines how an engine plays, such as its weights.

    It is known by its SHA-256, and either stays at `path` or is copied into the store.
    """

    engine = models.ForeignKey(Engine, models.CASCADE, related_name="artifacts")
    name = models.TextField()
    path = models.TextField(blank=True, help_text="Empty when the file is in the store.")
    sha256 = models.CharField("SHA-256", max_length=64)
    signature = models.TextField(blank=True, help_text="The file's metadata when it was hashed.")
    directory = models.BooleanField(default=False, help_text="In the store it is a tar file.")

    class Meta:
        ordering = ("id",)
        constraints = (
            models.UniqueConstraint(name="artifact_once", fields=("engine", "name", "path")),
        )

    def __str__(self) -> str:
        return self.path or self.name

    @property
    def stored(self) -> bool:
        """Whether the artifact is in the store, rather than at a path of its own."""
        return not self.path


class Pin(models.Model):
    """The hashes, on one host, of the files that an engine's command and options name.

    An engine's oldest pin is that of its first host. The other hosts' pins are compared with it.
    """

    engine = models.ForeignKey(Engine, models.CASCADE, related_name="pins")
    host = models.TextField()
    files = models.JSONField(help_text="For each name as it is written: path, SHA-256, signature.")
    used = models.BooleanField(
        default=False, help_text="Files that appear after its first use are its own output."
    )
    accepted = models.JSONField(
        default=list, blank=True, help_text="Each state of `files` that a maintainer has accepted."
    )

    class Meta:
        ordering = ("id",)
        constraints = (models.UniqueConstraint(name="pin_once", fields=("engine", "host")),)

    def __str__(self) -> str:
        return f"Files of {self.engine_id} on {self.host}"


class AlikeFile(models.Model):
    """A file, known by its hash, that counts as the same as the other files in its `group`.

    Files are grouped when a maintainer accepts that one host's copy of an engine plays the same.
    """

    sha256 = models.CharField("SHA-256", primary_key=True, max_length=64)
    group = models.CharField(max_length=64, help_text="The SHA-256 of one file of the group.")

    def __str__(self) -> str:
        return self.sha256


class Reign(models.Model):
    """The record that an engine became a pool's champion. It lasts until the pool's next reign."""

    pool = models.ForeignKey(Pool, models.PROTECT, related_name="reigns")
    engine = models.ForeignKey(Engine, models.PROTECT, related_name="+")
    since = models.DateTimeField(default=timezone.now)
    cause = models.TextField()

    class Meta:
        ordering = ("id",)

    def __str__(self) -> str:
        return f"{self.engine_id} since {self.since:%Y-%m-%d}"
