"""Following a run by polling the database, which works wherever its games are played."""

from dataclasses import dataclass

from django.db.models import Count, Max

from matches.models import Batch, GameRecord, RatingChange, Run, bulk

_SHOWN_OF_BATCH = ("run", "status", "rated", "k_factor")


@dataclass(frozen=True)
class News:
    """What has happened in a run since the previous call of `Follower.news`."""

    run: Run
    notes: list[str]
    games: list[GameRecord]
    closed: list[tuple[Batch, list[RatingChange]]]
    """The batches that were finalized or cancelled, each with its Elo changes."""


class Follower:
    """A poller that returns each of a run's new games, notes and closed batches once.

    Create it before the games of interest finish. Games that finished before are only counted, in
    `earlier`.
    """

    def __init__(self, run: Run) -> None:
        self.run = run
        self._last_record = GameRecord.objects.aggregate(last=Max("pk"))["last"] or 0
        valid = run.matches.filter(record__pk__lte=self._last_record).valid()
        self.earlier = list(valid.values_list("white", "black", "result").annotate(Count("pk")))
        """The games that had finished at the start, as `(White, Black, result, count)` rows."""
        self._live = set(run.batches.live().values_list("pk", flat=True))
        self._last_batch = run.batches.aggregate(last=Max("pk"))["last"] or 0
        self.notes_reported = 0

    def news(self) -> News:
        """Reload the run, and return what has happened since the previous call.

        The run is read first, so every game and batch that its state reflects is in this result or
        an earlier one. The first call also returns the run's earlier notes, except for the first
        `notes_reported`.
        """
        run = Run.objects.select_related("pool").get(pk=self.run.pk)
        notes, self.notes_reported = run.notes[self.notes_reported :], len(run.notes)
        self.run = run
        batches = self._closed_batches()
        return News(run, notes, self._games(), batches)

    def _games(self) -> list[GameRecord]:
        fresh = GameRecord.objects.filter(pk__gt=self._last_record).order_by("pk")
        # Only within one pool are records committed in the order of their IDs.
        found = fresh.values_list("pk", "match__pool", "match__run")
        in_pool = [(pk, run) for pk, pool, run in found if pool == self.run.pool_id]
        self._last_record = in_pool[-1][0] if in_pool else self._last_record
        own = [pk for pk, run in in_pool if run == self.run.pk]
        records = GameRecord.objects.filter(pk__in=own).brief()
        return list(records.select_related("match").order_by("pk")) if own else []

    def _closed_batches(self) -> list[tuple[Batch, list[RatingChange]]]:
        first = min(self._live, default=self._last_batch + 1)
        closed = []
        for batch in self.run.batches.filter(pk__gte=first).only(*_SHOWN_OF_BATCH).order_by("pk"):
            if batch.status in Batch.LIVE:
                self._live.add(batch.pk)
            elif batch.pk in self._live or batch.pk > self._last_batch:
                self._live.discard(batch.pk)
                closed.append(batch)
            self._last_batch = max(self._last_batch, batch.pk)
        changes: dict[int | None, list[RatingChange]] = {batch.pk: [] for batch in closed}
        for some in bulk.in_parts(RatingChange.objects.all(), "batch", changes):
            for change in some:
                changes[change.batch_id].append(change)
        return [(batch, changes[batch.pk]) for batch in closed]
