"""The `Match` model, which is one game from scheduling to result, and the queries on it."""

from collections.abc import Sequence
from datetime import UTC, date
from typing import Any, Self

from django.db import connection, models
from django.db.models import Min, Q
from django.db.models.functions import Cast, Coalesce
from django.utils import timezone

from matches.experiments.tuning import MINUS, PLUS
from matches.rating.elo import ScoredGame
from registry.errors import ConflictError, Remedy
from registry.games.outcomes import PGN_RESULT, SIDES, VOID, Termination, other
from registry.inputs.options import Option, changed_options
from registry.models import Engine, Pool
from registry.models.compiled import compiled, matching

from .batch import Batch
from .numbered import NumberedQuerySet
from .run import Run
from .stage import Stage


class Result(models.TextChoices):
    """The result of a game. A void game has no valid result and is never rated."""

    WHITE = "white", "White wins"
    BLACK = "black", "Black wins"
    DRAW = "draw", "Draw"
    VOID = "void", "Void"


WHITE_SCORE = {"white": 1.0, "draw": 0.5, "black": 0.0}
"""White's points for each valid result."""
OUTCOMES = ("win", "loss", "draw")
"""The results of a game from one engine's point of view."""
TESTED_ROLES = ("new", "plus")
"""The roles of the side under test, whose result counts when an engine plays itself."""


class MatchQuerySet(NumberedQuerySet["Match"]):
    def involving(self, *engine_ids: str) -> Self:
        """Keep the matches in which any of these engines plays, with either colour."""
        return self.filter(Q(white__in=engine_ids) | Q(black__in=engine_ids))

    def with_outcome(self, outcome: str, *engine_ids: str) -> Self:
        """Keep the games in which any of these engines had `outcome`: "win", "loss" or "draw".

        If an engine plays itself, the outcome is that of the side under test.
        """
        if outcome == "draw":
            return self.involving(*engine_ids).filter(result=outcome)
        found = Q()
        for side in SIDES:
            own = ~Q(white=models.F("black")) | Q(**{f"setup__{side}__role__in": TESTED_ROLES})
            result = side if outcome == "win" else other(side)
            found |= Q(own, **{f"{side}__in": engine_ids}, result=result)
        return self.filter(found)

    def unfinished(self) -> Self:
        """Keep the matches that are scheduled or running."""
        return self.filter(status__in=Match.UNFINISHED)

    def valid(self) -> Self:
        """Keep the matches that ended in a win or a draw, whether reported or completed."""
        return self.filter(status__in=Match.VALID)

    def decided(self) -> Self:
        """Keep the same matches as `valid`, draws included, but filter on the result.

        Use it in a query for which SQLite must not choose the status index.
        """
        return self.filter(result__in=tuple(WHITE_SCORE))

    def completed(self) -> Self:
        """Keep the matches whose status is `COMPLETED`.

        The other statuses are excluded instead, so that SQLite cannot choose the status index.
        """
        return self.exclude(status__in=(*Match.UNFINISHED, *Match.TAKEN_OUT, Match.Status.REPORTED))

    def open(self) -> Self:
        """Keep the matches that can still be played, corrected or aborted. See `Match.is_open`."""
        in_batches = Q(batch__in=list(Batch.objects.live().values_list("pk", flat=True)))
        stages = list(Stage.objects.open().values_list("pk", "last_final_match"))
        found = in_batches | Q(stage__in=[pk for pk, last_final in stages if not last_final])
        for pk, last_final in stages:
            if last_final:
                found |= Q(stage=pk, pk__gt=last_final)
        return self.filter(found)

    def finalized(self) -> Self:
        """Keep the valid games that are final: they cannot be corrected or aborted."""
        still_open = Match.objects.open().values("pk")
        return self.filter(status=Match.Status.COMPLETED).exclude(pk__in=still_open)

    def leased(self) -> Self:
        """Keep the matches that have a lease, even an expired one.

        Their engines may be running. That includes matches that were aborted a moment ago.
        """
        return self.filter(lease_until__isnull=False)

    def in_play(self) -> Self:
        """Keep the matches that are being played right now: the first running one of each lease.

        All matches of a lease have the status `RUNNING`, but they are played one at a time, in
        order.
        """
        running = self.leased().filter(status=Match.Status.RUNNING)
        firsts = running.order_by().values("worker", "lease").annotate(first=Min("pk"))
        return self.filter(pk__in=list(firsts.values_list("first", flat=True)))

    def is_playing(self, engine_id: str) -> bool:
        """Return whether the engine is in any leased match, and so may be running."""
        return self.leased().involving(engine_id).exists()

    def faulty(self) -> Self:
        """Keep the matches that are void or have a side at fault."""
        return self.filter(_FAULTY)

    def forfeited(self, *engine_ids: str) -> Self:
        """Keep the valid games that have a side at fault, as after a crash or a timeout.

        With `engine_ids`, keep only the games in which one of those engines is at fault.
        """
        forfeits = self.faulty().decided()
        return forfeits.filter(_at_fault(engine_ids)) if engine_ids else forfeits

    def voided(self, *engine_ids: str) -> Self:
        """Keep the void games.

        With `engine_ids`, keep only those engines' void games that are not blamed on the opponent.
        """
        voids = self.faulty().filter(result=VOID)
        if not engine_ids:
            return voids
        return voids.involving(*engine_ids).filter(_at_fault(engine_ids) | Q(fault=""))

    def terminations(self) -> list[str]:
        """Return the distinct terminations of all stored matches, sorted, and at most 200.

        The queryset's filters are ignored. This is raw SQL because the ORM has no recursive query:
        the recursion takes one index step for each value, while DISTINCT would read every match.
        """
        statement = """
            WITH RECURSIVE found (name) AS (
                SELECT MIN(termination) FROM matches_match WHERE termination > ''
                UNION ALL
                SELECT (SELECT MIN(termination) FROM matches_match WHERE termination > name)
                FROM found WHERE name IS NOT NULL
            ) SELECT name FROM found WHERE name IS NOT NULL LIMIT 200"""
        with connection.cursor() as cursor:
            cursor.execute(statement)
            return [name for (name,) in cursor.fetchall()]

    def with_details(self) -> Self:
        """Preload the related rows that a match's JSON shows, in a fixed number of queries."""
        brief = Match.record.related.related_model.objects.brief()  # type: ignore[attr-defined]
        records: Any = models.Prefetch("record", brief)
        stages: Any = models.Prefetch("stage", Stage.objects.only("status", "last_final_match"))
        return self.prefetch_related("white", "black", "batch", "pool", stages, records)

    def players(self) -> list[Engine]:
        """Return the engines that play in these matches, each once."""
        playing = Q(pk__in=self.values("white")) | Q(pk__in=self.values("black"))
        return list(Engine.objects.filter(playing))

    def locked(self) -> list["Match"]:
        """Lock these matches' rows until the transaction ends, and return them in ID order.

        Call it in a transaction. Unlike `lock`, it does not lock their pool.
        """
        return list(self.select_for_update(no_key=True, of=("self",)).order_by("id"))

    def lock(self, number: int) -> "Match":
        """Lock match `number` and its pool, and return it with its pool and its group loaded.

        Call it in a transaction. Raise NotFoundError if there is no such match.
        """
        match = super().lock(number)
        load_groups([match], match.pool)
        return match


@compiled
def scheduled_ids(run_id: int, limit: int) -> "models.QuerySet[Match, int]":
    """Return the IDs of up to `limit` of the run's scheduled matches."""
    scheduled = Match.objects.filter(run=run_id, status=Match.Status.SCHEDULED)
    return scheduled.values_list("pk", flat=True)[:limit]


def has_scheduled(run_id: int, games: int) -> bool:
    """Return whether the run has at least `games` matches waiting to be claimed."""
    return len(scheduled_ids(run_id, games)) == games


def any_unfinished(batch_id: int) -> bool:
    """Return whether the batch has a match that is scheduled or running."""
    return bool(_one_unfinished(batch_id))


@compiled
def _one_unfinished(batch_id: int) -> "models.QuerySet[Match, Any]":
    return Match.objects.filter(batch=batch_id).unfinished().values_list("pk")[:1]


@compiled
def _stages(ids: frozenset[int]) -> models.QuerySet[Stage]:
    """Return these stages without their experiments' data, which no single game needs."""
    return Stage.objects.defer("settings", "state", "trace").filter(pk__in=ids).order_by()


def load_groups(matches: Sequence["Match"], pool: Pool) -> None:
    """Set `pool`, and `batch` or `stage`, on each of `matches`, which are all of that pool.

    All batches are read with one query, and all stages with another.
    """
    batch_ids = frozenset(match.batch_id for match in matches if match.batch_id)
    batches = {batch.pk: batch for batch in matching(Batch, pk__in=batch_ids)}
    stage_ids = frozenset(match.stage_id for match in matches if match.stage_id)
    stages = {stage.pk: stage for stage in _stages(stage_ids)}
    groups: list[Batch | Stage] = [*batches.values(), *stages.values()]
    for group in groups:
        group.pool = pool
    for match in matches:
        match.pool = pool
        if match.batch_id:
            match.batch = batches[match.batch_id]
        elif match.stage_id:
            match.stage = stages[match.stage_id]


def pgn_site(batch_id: int | None, run_id: int | None) -> str:
    """Return the PGN `Site` tag of a game, which names its batch, or else its run."""
    return f"Local/Batch {batch_id}" if batch_id else f"Local/Run {run_id}"


def _at_fault(engine_ids: tuple[str, ...]) -> Q:
    return Q(white__in=engine_ids, fault="white") | Q(black__in=engine_ids, fault="black")


IN_FIT = Q(evidence=True, exclusion="") & (Q(stage=None) | Q(stage__in_fit=True))
"""`Match.in_fit` as a query filter."""
DAY = Coalesce("played_on", Cast(Coalesce("reported_at", "scheduled_at"), models.DateField()))
"""`Match.day` as a query expression."""
_FAULTY = Q(status="void") | Q(fault__gt="")


class Match(models.Model):
    """One game between two engines, from being scheduled until it has a result.

    There is no separate queue: workers claim the rows whose status is `SCHEDULED`.

    A match is `altered` if an experiment has given its sides roles, such as `new` and `base`,
    because they have other options, odds or patches than the registered engines, or are one engine.
    """

    class Status(models.TextChoices):
        """Where a match is in its life: scheduled, running, reported, and then completed."""

        SCHEDULED = "scheduled"
        RUNNING = "running"
        """The match is leased. It may still wait behind earlier games of the same lease."""
        REPORTED = "reported"
        """The match has a valid result, and waits for its batch to be finalized."""
        COMPLETED = "completed"
        """The match has a valid result, and either has no batch or its batch is finalized."""
        VOID = "void"
        ABORTED = "aborted"

    class Kind(models.TextChoices):
        """Which ratings a match counts in.

        A rated match changes Elo and counts in the fit. Fitted and imported matches count only in
        the fit, and an unrated match counts in neither.
        """

        RATED = "rated"
        UNRATED = "unrated"
        FITTED = "fitted", "Moves no Elo, and counts in the fit"
        IMPORTED = "imported"

    UNFINISHED = (Status.SCHEDULED, Status.RUNNING)
    VALID = (Status.REPORTED, Status.COMPLETED)
    TAKEN_OUT = (Status.VOID, Status.ABORTED)
    """The statuses of a match that counts neither as scheduled nor as played."""

    pool = models.ForeignKey(Pool, models.PROTECT, related_name="matches")
    run = models.ForeignKey(
        Run, models.PROTECT, null=True, blank=True, related_name="matches", db_index=False
    )
    batch = models.ForeignKey(
        Batch, models.PROTECT, null=True, blank=True, related_name="matches", db_index=False
    )
    stage = models.ForeignKey(
        Stage, models.PROTECT, null=True, blank=True, related_name="matches", db_index=False
    )
    kind = models.CharField(max_length=8, choices=Kind, default=Kind.UNRATED)
    ordinal = models.PositiveIntegerField()
    slot = models.PositiveIntegerField(null=True, blank=True, help_text="Its place among pairs.")
    slot_voids = models.PositiveSmallIntegerField(default=0, help_text="In that place before it.")

    white = models.ForeignKey(Engine, models.PROTECT, related_name="+")
    black = models.ForeignKey(Engine, models.PROTECT, related_name="+")
    white_command = models.TextField(blank=True)
    black_command = models.TextField(blank=True)
    setup = models.JSONField(
        default=dict, blank=True, help_text="Each side's options, artifact hashes and seed."
    )
    altered = models.BooleanField(
        default=False, help_text="`setup` has each side's role, and options and a limit for it."
    )
    opening = models.TextField(blank=True)
    opening_number = models.PositiveIntegerField(null=True, blank=True)
    white_rating_before = models.FloatField()
    black_rating_before = models.FloatField()
    white_delta = models.FloatField(null=True, blank=True, help_text="Black gets the negative.")

    status = models.CharField(max_length=10, choices=Status, default=Status.SCHEDULED)
    result = models.CharField(max_length=5, choices=Result, blank=True)
    termination = models.CharField(max_length=40, blank=True)
    fault = models.CharField(max_length=5, blank=True, help_text="The side to blame, if any.")
    reason = models.TextField(blank=True)
    summary = models.TextField(blank=True)

    worker = models.TextField(blank=True)
    lease = models.CharField(max_length=64, blank=True)
    lease_until = models.DateTimeField(null=True, blank=True)
    lease_length = models.DurationField(null=True, blank=True)
    failures = models.PositiveSmallIntegerField(default=0)
    """How many attempts to play the match have ended in a failure of its worker."""
    time_factor = models.FloatField(
        null=True, blank=True, help_text="What its worker multiplied the timed limits by."
    )
    position = models.TextField(blank=True, help_text="Where a running chess game stands.")

    fingerprint = models.BigIntegerField(
        null=True, blank=True, help_text="Equal for games that repeat each other."
    )
    rating_list = models.TextField(
        blank=True, help_text="Its deciding conditions, as JSON. Empty for the pool's own list."
    )
    repeat = models.BooleanField(default=False)
    """Whether an earlier completed game has the same fingerprint."""
    evidence = models.BooleanField(
        default=False, help_text="Of its repeats, the fit uses this one."
    )
    exclusion = models.TextField(blank=True, help_text="Why it is excluded from the fit.")
    origin = models.BigIntegerField(null=True, blank=True, help_text="Identifies an imported game.")

    played_on = models.DateField(null=True, blank=True, help_text="An imported game's Date tag.")
    scheduled_at = models.DateTimeField(default=timezone.now)
    started_at = models.DateTimeField(null=True, blank=True)
    reported_at = models.DateTimeField(null=True, blank=True)
    completed_at = models.DateTimeField(null=True, blank=True)
    aborted_at = models.DateTimeField(null=True, blank=True)

    objects = MatchQuerySet.as_manager()

    class Meta:
        verbose_name_plural = "matches"
        indexes = (
            models.Index(name="match_in_run", fields=("run", "status", "id")),
            models.Index(
                name="match_in_batch",
                fields=("batch", "status", "id"),
                condition=Q(batch__isnull=False),
            ),
            models.Index(name="match_status", fields=("status",)),
            models.Index(
                name="match_leased", fields=("lease_until",), condition=Q(lease_until__isnull=False)
            ),
            models.Index(
                name="match_fingerprint",
                fields=("fingerprint",),
                condition=Q(fingerprint__isnull=False),
            ),
            models.Index(
                name="match_origin", fields=("origin",), condition=Q(origin__isnull=False)
            ),
            models.Index(name="match_termination", fields=("termination",)),
            models.Index(name="match_excluded", fields=("id",), condition=Q(exclusion__gt="")),
            models.Index(name="match_repeat", fields=("id",), condition=Q(repeat=True)),
            models.Index(name="match_faulty", fields=("worker",), condition=_FAULTY),
            models.Index(name="match_latest_faulty", fields=("id",), condition=_FAULTY),
        )
        constraints = (
            models.UniqueConstraint(
                name="one_ordinal_per_batch",
                fields=("batch", "ordinal"),
                condition=Q(batch__isnull=False),
            ),
            models.UniqueConstraint(
                name="one_match_per_slot",
                fields=("stage", "slot"),
                condition=Q(stage__isnull=False),
            ),
            models.UniqueConstraint(
                name="one_match_per_wave_slot",
                fields=("batch", "slot"),
                condition=Q(batch__isnull=False, slot__isnull=False),
            ),
            models.CheckConstraint(
                name="in_a_batch_or_a_run",
                condition=Q(batch__isnull=False, stage=None) | Q(batch=None, run__isnull=False),
            ),
            models.CheckConstraint(
                name="two_players", condition=~Q(white=models.F("black")) | Q(altered=True)
            ),
            models.CheckConstraint(
                name="status_agrees_with_result",
                condition=Q(status__in=("scheduled", "running", "aborted"), result="")
                | Q(status__in=("reported", "completed"), result__in=("white", "black", "draw"))
                | Q(status="void", result="void"),
            ),
        )

    def __str__(self) -> str:
        return f"Match {self.pk}"

    @property
    def black_delta(self) -> float | None:
        return None if self.white_delta is None else 0.0 - self.white_delta

    @property
    def pgn_result(self) -> str:
        return PGN_RESULT[self.result or VOID]

    @property
    def in_fit(self) -> bool:
        """Whether the fitted ratings use this game.

        The game must not be excluded, and must be `evidence`: completed, not of the kind `UNRATED`,
        not between merged engines, and the one that is chosen among its repeats. A game of a stage
        counts only once the stage has ended without a pass.
        """
        return self.evidence and not self.exclusion and (not self.stage_id or self.stage.in_fit)  # type: ignore[union-attr]

    @property
    def day(self) -> date:
        """The day on which the game was played, in UTC.

        For an imported game without a date, this is the day of the import. For a match without a
        result yet, it is the day on which it was scheduled.
        """
        return self.played_on or (self.reported_at or self.scheduled_at).astimezone(UTC).date()

    @property
    def rated(self) -> bool:
        return self.kind == self.Kind.RATED

    @property
    def group(self) -> Batch | Stage | None:
        """The batch or stage that holds the match's conditions and book. None for a PGN import."""
        return self.batch or self.stage

    @property
    def conditions(self) -> dict[str, Any] | None:
        """The stored conditions of the match's batch or stage.

        None for an imported game, and for a batch whose conditions are not set yet.
        """
        return self.group.conditions if self.group else None

    @property
    def group_status(self) -> str:
        """The status of the match's batch or stage.

        It is "finalized" for a game imported from PGN, and for a game played before its stage was
        extended.
        """
        if not self.group or (self.stage and self.pk <= self.stage.last_final_match):
            return Batch.Status.FINALIZED
        return self.group.status

    @property
    def is_open(self) -> bool:
        """Whether the match can still be played, corrected or aborted.

        It can while its batch or stage is open or queued, with an exception that is not checked
        here: in a stage whose experiment sets `ADAPTS`, no result can be corrected.
        """
        return self.group_status in Batch.LIVE

    @property
    def place(self) -> str:
        """The match's batch, or else its run, in words such as "batch 3" or "gate 7"."""
        return f"batch {self.batch_id}" if self.batch_id else str(self.run).lower()

    def require_open(self) -> None:
        """Raise ConflictError unless the match can still be played, corrected or aborted."""
        if self.batch:
            self.batch.require_live()
        elif not self.is_open:
            raise ConflictError(
                f"{self} is a finalized game of {self.place}.",
                Remedy("take it out of the fitted ratings", "exclude"),
            )

    @property
    def culprit_id(self) -> str:
        """The ID of the engine at fault, or an empty string if neither side is."""
        return self.engine_id(self.fault) if self.fault else ""

    @property
    def controller_seed(self) -> int:
        """The value of `{seed}` in the command of the pool's controller.

        Both games of a pair have the same seed, once their opening is assigned.
        """
        return int(self.setup.get("seed", self.side("white")["seed"] ^ self.side("black")["seed"]))

    @property
    def blamed_patches(self) -> list[int]:
        """The indexes in `Screen.patches` of the patches that may have made this game void.

        They are the patches of the side at fault, or of both sides if neither is. The list is empty
        if the game is not void, or is void because of a changed file or a dispute. A void with such
        patches is not held against the engine.
        """
        no_patch_to_blame = (Termination.ARTIFACT_CHANGED, Termination.DISPUTED)
        if self.status != self.Status.VOID or self.termination in no_patch_to_blame:
            return []
        sides = [self.fault] if self.fault else SIDES
        return sorted({n for side in sides for n in self.side(side).get("patches", ())})

    @property
    def is_void_by_its_values(self) -> bool:
        """Whether this is a tuning's void game that the faulty side's tuned values may explain.

        Such a void is not held against the engine, and the game is replayed with the start values.
        """
        if self.status != self.Status.VOID or not self.fault or not self.altered:
            return False
        return self.setup[self.fault]["role"] in (PLUS, MINUS) and self.termination not in (
            Termination.BUILD_FAILURE,
            Termination.ARTIFACT_CHANGED,
            Termination.UNAVAILABLE,
            Termination.DISPUTED,
        )

    def options(self, side: str) -> list[Option]:
        """Return the options that `side` plays with, including those that are being tuned."""
        setup = self.side(side)
        return changed_options(setup["options"], [setting[:2] for setting in setup["tuned"]])

    @property
    def white_options(self) -> list[Option]:
        return self.options("white")

    @property
    def black_options(self) -> list[Option]:
        return self.options("black")

    def engine_id(self, side: str) -> str:
        """Return the ID of the engine that plays `side`, which is "white" or "black"."""
        return self.white_id if side == "white" else self.black_id

    def player(self, side: str) -> str:
        """Return the name that stands for `side` in the game's fingerprint.

        This is the engine's ID. In an altered match the role and the run are added, so that games
        of different runs never count as repeats of each other.
        """
        if not self.altered:
            return self.engine_id(side)
        return f"{self.engine_id(side)} {self.setup[side]['role']} {self.run_id}"

    def label(self, side: str) -> str:
        """Return the name to show for `side`: its engine's ID, with its role if it is altered."""
        role = f" ({self.setup[side]['role']})" if self.altered else ""
        return self.engine_id(side) + role

    @property
    def white_label(self) -> str:
        return self.label("white")

    @property
    def black_label(self) -> str:
        return self.label("black")

    def side(self, side: str) -> dict[str, Any]:
        """Return how to start `side`: its command, options, artifacts, seed, limit and so on.

        Keys that `setup` lacks get empty defaults.
        """
        command = self.white_command if side == "white" else self.black_command
        blank = {"options": [], "artifacts": {}, "seed": 0, "limit": {}, "tuned": []}
        return {"command": command, **blank, **self.setup.get(side, {})}

    def scored(self) -> ScoredGame:
        """Return the game as input for an Elo update. The match must have a valid result."""
        ratings = (self.white_rating_before, self.black_rating_before)
        return ScoredGame(self.white_id, self.black_id, *ratings, WHITE_SCORE[self.result])
