from collections.abc import Collection, Sequence
from typing import Any, Self

from django.db import models
from django.db.models import Q
from django.utils import timezone

from matches.rating.elo import ScoredGame
from registry.games.outcomes import PGN_RESULT, SIDES, VOID, other
from registry.models import Engine, Pool, sql

from .batch import Batch
from .compressed import CompressedTextField
from .numbered import NumberedQuerySet
from .run import Run


class Result(models.TextChoices):
    WHITE = "white", "White wins"
    BLACK = "black", "Black wins"
    DRAW = "draw", "Draw"
    VOID = "void", "Void"


WHITE_SCORE = {"white": 1.0, "draw": 0.5, "black": 0.0}
OUTCOMES = ("win", "loss", "draw")
TESTED_ROLES = ("new", "plus")


class MatchQuerySet(NumberedQuerySet["Match"]):
    def involving(self, *engine_ids: str) -> Self:
        return self.filter(Q(white__in=engine_ids) | Q(black__in=engine_ids))

    def with_outcome(self, outcome: str, *engine_ids: str) -> Self:
        """Keep the games in which one of these engines had `outcome`, which is one of `OUTCOMES`.

        If an engine plays itself, the side that is tested counts.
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
        return self.filter(status__in=Match.UNFINISHED)

    def valid(self) -> Self:
        return self.filter(status__in=Match.VALID)

    def decided(self) -> Self:
        """The same as `valid`, for a query on which SQLite must not take the status's index."""
        return self.filter(result__in=tuple(WHITE_SCORE))

    def in_live_batches(self) -> Self:
        return self.filter(batch__in=list(Batch.objects.live().values_list("pk", flat=True)))

    def leased(self) -> Self:
        """Matches whose engines may be running, including ones that were just aborted."""
        return self.filter(lease_until__isnull=False)

    def is_playing(self, engine_id: str) -> bool:
        return self.leased().involving(engine_id).exists()

    def faulty(self) -> Self:
        return self.filter(_FAULTY)

    def forfeited(self, *engine_ids: str) -> Self:
        """Keep the results with a side at fault. If engines are given, it is one of them."""
        forfeits = self.faulty().decided()
        return forfeits.filter(_at_fault(engine_ids)) if engine_ids else forfeits

    def voided(self, *engine_ids: str) -> Self:
        """Keep the void games, or these engines' void games that are not blamed on an opponent."""
        voids = self.faulty().filter(result=VOID)
        if not engine_ids:
            return voids
        return voids.involving(*engine_ids).filter(_at_fault(engine_ids) | Q(fault=""))

    def terminations(self) -> list[str]:
        """All that any game has, found with one step in the index for each."""
        statement = """
            WITH RECURSIVE found (name) AS (
                SELECT MIN(termination) FROM matches_match WHERE termination > ''
                UNION ALL
                SELECT (SELECT MIN(termination) FROM matches_match WHERE termination > name)
                FROM found WHERE name IS NOT NULL
            ) SELECT name FROM found WHERE name IS NOT NULL LIMIT 200"""
        return [name for (name,) in sql.fetch(statement)]

    def with_details(self) -> Self:
        """Loads what a match's JSON shows, in a fixed number of queries."""
        records = models.Prefetch("record", GameRecord.objects.defer("log", "metrics", "boards"))
        return self.prefetch_related("white", "black", "batch", "pool", records)

    def players(self) -> list[Engine]:
        playing = Q(pk__in=self.values("white")) | Q(pk__in=self.values("black"))
        return list(Engine.objects.filter(playing))

    def locked(self) -> list["Match"]:
        return list(self.select_for_update(no_key=True, of=("self",)).order_by("id"))

    def lock(self, number: int) -> "Match":
        """With its batch and run."""
        match = super().lock(number)
        [match.batch] = sql.select(Batch, "id = %s", match.batch_id)
        if match.batch.run_id:
            [match.batch.run] = sql.select(Run, "id = %s", match.batch.run_id)
        return match

    def next_scheduled(
        self,
        batch_id: int,
        blocked: Sequence[str],
        *,
        lock: bool,
        slot: int | None = None,
        whole_pair: bool = False,
        plain: bool = False,
    ) -> "Match | None":
        """The first without these engines. With `lock`, one that another has locked is skipped.

        `whole_pair` leaves the second game of a pair to whoever is playing the first. A `plain`
        match needs no build, and its sides play under the batch's conditions.
        """
        where = "batch_id = %s AND status = 'scheduled'"
        if slot is not None:
            where += f" AND slot = {slot:d}"
        if whole_pair:
            where += f" AND NOT {_IS_SECOND_HALF}"
        if plain:
            where += f" AND NOT altered AND white_id IN ({_PLAIN}) AND black_id IN ({_PLAIN})"
        if blocked:
            marks = sql.marks(len(blocked))
            where += f" AND white_id NOT IN ({marks}) AND black_id NOT IN ({marks})"
        where, locking = f"{where} ORDER BY id LIMIT 1", sql.LOCK_OR_SKIP if lock else ""
        found = sql.select(Match, where, batch_id, *blocked, *blocked, lock=locking)
        return found[0] if found else None

    def is_held(self, match_id: int, lease: str) -> bool:
        return _exists("id = %s AND lease = %s AND status = 'running'", match_id, lease)

    def any_unfinished(self, batch_id: int) -> bool:
        return _exists("batch_id = %s AND status IN ('scheduled', 'running')", batch_id)

    def has_scheduled(self, batch_ids: Sequence[int], games: int) -> bool:
        """Whether these batches have at least so many."""
        where = f"batch_id IN ({sql.marks(len(batch_ids))}) AND status = 'scheduled'"
        statement = f"SELECT 1 FROM matches_match WHERE {where} LIMIT 1 OFFSET {games - 1:d}"
        return bool(batch_ids and sql.fetch(statement, batch_ids))

    def reported_in(self, batch_id: int, most: int) -> list["Match"]:
        """Locked, oldest first."""
        where = f"batch_id = %s AND status = 'reported' ORDER BY id LIMIT {most:d}"
        return sql.select(Match, where, batch_id, lock=sql.LOCK)

    def ids_after(self, batch_id: int, ordinal: int) -> list[int]:
        where = "batch_id = %s AND ordinal > %s ORDER BY ordinal"
        rows = sql.fetch(f"SELECT id FROM matches_match WHERE {where}", [batch_id, ordinal])
        return [id for (id,) in rows]

    def last_ordinal(self, batch_id: int) -> int:
        statement = "SELECT MAX(ordinal) FROM matches_match WHERE batch_id = %s"
        return sql.fetch(statement, [batch_id])[0][0] or 0

    def completed_like(self, fingerprints: Collection[int]) -> list[tuple[Any, ...]]:
        """Return each fingerprint, a list that has it completed, and whether it counts there.

        A game counts if it is in the fit, or has passed a test.
        """
        # A plain filter on the status would make SQLite choose that column's index.
        statement = """
            SELECT DISTINCT fingerprint, rating_list, exclusion = '' AND (
                evidence OR (SELECT passed FROM matches_batch WHERE matches_batch.id = batch_id))
            FROM matches_match WHERE fingerprint IN ({}) AND status || '' = 'completed'"""
        return sql.fetch_for_all(statement, fingerprints)

    def any_emptied(self, batch_id: int) -> bool:
        """Whether a slot's game is void or aborted. The sum keeps SQLite off the slots' index."""
        return _exists(
            "batch_id = %s AND status IN ('void', 'aborted') AND slot + 0 >= 0", batch_id
        )

    def in_pair(self, batch_ids: Sequence[int], first_slot: int) -> list["Match"]:
        where = f"batch_id IN ({sql.marks(len(batch_ids))}) AND slot IN (%s, %s)"
        return sql.select(Match, where, *batch_ids, first_slot, first_slot + 1)

    def statuses_in(self, batch_id: int) -> set[str]:
        statement = "SELECT DISTINCT status FROM matches_match WHERE batch_id = %s"
        return {status for (status,) in sql.fetch(statement, [batch_id])}

    def places_of(self, fingerprint: int) -> list[tuple[Any, ...]]:
        """The batch and the slot of each game that has it."""
        statement = "SELECT batch_id, slot FROM matches_match WHERE fingerprint = %s"
        return sql.fetch(statement, [fingerprint])

    def player_names(self, match: "Match") -> dict[str, str]:
        statement = "SELECT id, name FROM registry_engine WHERE id IN (%s, %s)"
        return dict(sql.fetch(statement, [match.white_id, match.black_id]))


def _at_fault(engine_ids: tuple[str, ...]) -> Q:
    return Q(white__in=engine_ids, fault="white") | Q(black__in=engine_ids, fault="black")


def _exists(where: str, *parameters: object) -> bool:
    return bool(sql.fetch(f"SELECT 1 FROM matches_match WHERE {where} LIMIT 1", parameters))


_IS_SECOND_HALF = """EXISTS (
    SELECT 1 FROM matches_match AS half
    WHERE half.batch_id = matches_match.batch_id AND half.slot = matches_match.slot - 1
        AND (half.slot & 1) = 0 AND half.status || '' = 'running'
)"""
_PLAIN = """SELECT id FROM registry_engine WHERE build_id IS NULL AND "limit" = '{}'"""
_FAULTY = Q(status="void") | Q(fault__gt="")


class Match(models.Model):
    """One game. The rows are the queue."""

    class Status(models.TextChoices):
        SCHEDULED = "scheduled"
        RUNNING = "running"
        REPORTED = "reported"
        COMPLETED = "completed"
        VOID = "void"
        ABORTED = "aborted"

    UNFINISHED = (Status.SCHEDULED, Status.RUNNING)
    VALID = (Status.REPORTED, Status.COMPLETED)
    TAKEN_OUT = (Status.VOID, Status.ABORTED)

    pool = models.ForeignKey(Pool, models.PROTECT, related_name="matches")
    batch = models.ForeignKey(Batch, models.PROTECT, related_name="matches", db_index=False)
    ordinal = models.PositiveIntegerField()
    slot = models.PositiveIntegerField(null=True, blank=True, help_text="Its place in a gate.")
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
    evidence = models.BooleanField(default=False, help_text="It is in the fit unless excluded.")
    exclusion = models.TextField(blank=True, help_text="Why it is excluded from the fit.")
    origin = models.BigIntegerField(null=True, blank=True, help_text="Identifies an imported game.")

    scheduled_at = models.DateTimeField(default=timezone.now)
    started_at = models.DateTimeField(null=True, blank=True)
    reported_at = models.DateTimeField(null=True, blank=True)
    completed_at = models.DateTimeField(null=True, blank=True)
    aborted_at = models.DateTimeField(null=True, blank=True)

    objects = MatchQuerySet.as_manager()

    class Meta:
        verbose_name_plural = "matches"
        indexes = (
            models.Index(name="match_queue", fields=("batch", "status", "id")),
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
            models.UniqueConstraint(name="one_ordinal_per_batch", fields=("batch", "ordinal")),
            models.UniqueConstraint(
                name="one_match_per_slot", fields=("batch", "slot"), condition=Q(slot__isnull=False)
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
        return self.evidence and not self.exclusion

    @property
    def culprit_id(self) -> str:
        return self.engine_id(self.fault) if self.fault else ""

    @property
    def controller_seed(self) -> int:
        """The same for both games of a pair, once a custom game has its opening."""
        return int(self.setup.get("seed", self.side("white")["seed"] ^ self.side("black")["seed"]))

    def engine_id(self, side: str) -> str:
        return self.white_id if side == "white" else self.black_id

    def player(self, side: str) -> str:
        """Who plays, for telling repeats: an altered engine is another player in each run."""
        if not self.altered:
            return self.engine_id(side)
        return f"{self.engine_id(side)} {self.setup[side]['role']} {self.batch.run_id}"

    def label(self, side: str) -> str:
        role = f" ({self.setup[side]['role']})" if self.altered else ""
        return self.engine_id(side) + role

    @property
    def white_label(self) -> str:
        return self.label("white")

    @property
    def black_label(self) -> str:
        return self.label("black")

    def side(self, side: str) -> dict[str, Any]:
        """How one side is to be started."""
        command = self.white_command if side == "white" else self.black_command
        blank = {"options": [], "artifacts": {}, "seed": 0, "limit": {}, "tuned": []}
        return {"command": command, **blank, **self.setup.get(side, {})}

    def scored(self) -> ScoredGame:
        ratings = (self.white_rating_before, self.black_rating_before)
        return ScoredGame(self.white_id, self.black_id, *ratings, WHITE_SCORE[self.result])


class GameRecord(models.Model):
    """What a finished game left behind. Within a pool, IDs follow the order of finishing."""

    match = models.OneToOneField(Match, models.CASCADE, related_name="record")
    pgn = models.TextField(blank=True)
    log = CompressedTextField(default="")
    metrics = CompressedTextField(default="")
    diagnostics = models.JSONField(default=dict, blank=True)
    boards = models.JSONField(default=list, blank=True, help_text="A 5D game's final boards.")
    output_log = models.TextField(blank=True, help_text="The log's path on the worker's host.")
    metrics_csv = models.TextField(blank=True)

    objects = sql.BulkQuerySet.as_manager()

    def __str__(self) -> str:
        return f"Record of match {self.match_id}"
