"""Run an operator's action in a transaction, and record what it does to the ledger.

A preview takes the same steps and rolls them back, so it cannot differ from the real action.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import Enum, auto

from django.db import transaction
from django.db.models import prefetch_related_objects

from matches.models import Batch, Match, RatingChange, Run
from matches.services.ledger import closing
from matches.services.runs import progress
from registry.errors import ConflictError
from registry.models import Pool


class Mode(Enum):
    """Whether an operator's action is committed or only previewed."""

    APPLY = auto()
    PREVIEW = auto()
    """Record the effects, and then roll everything back."""
    KEEP_RATINGS = auto()
    """Apply the action only if no rating changes, as its preview promised."""


@dataclass
class Effects:
    """What an operator's action has done to the ledger, or would do in a preview."""

    taken_out: defaultdict[Batch | Run, Counter[str]] = field(
        default_factory=lambda: defaultdict(Counter)
    )
    """For each batch, and each run without batches, its aborted matches by their earlier status."""
    closed: list[Batch] = field(default_factory=list)
    """The batches that were finalized or cancelled."""
    held: list[Batch] = field(default_factory=list)
    """Waves that were cut short, whose results wait for `finalize`."""
    aborted_runs: list[Run] = field(default_factory=list)
    changes: list[RatingChange] = field(default_factory=list)
    """The Elo changes from the batches in `closed`."""
    removed_players: list[str] = field(default_factory=list)
    """The IDs of the imported players that were deleted when an import was undone."""

    def take_out(self, matches: Sequence[Match], reason: str) -> None:
        """Abort these locked matches, and count them in `taken_out`."""
        prefetch_related_objects(matches, "batch", "run")
        for match in matches:
            if match.status != Match.Status.ABORTED:
                self.taken_out[match.batch or match.run][match.status] += 1  # type: ignore[index]
        closing.take_out(matches, reason)

    @property
    def matches(self) -> int:
        """How many matches were aborted."""
        return sum(statuses.total() for statuses in self.taken_out.values())

    @property
    def results(self) -> int:
        """How many of the aborted matches had a valid result."""
        return sum(had[status] for had in self.taken_out.values() for status in Match.VALID)

    @property
    def batches(self) -> list[int]:
        """The IDs of the batches that lost matches, were closed or were held, in order."""
        touched = (*self.taken_out, *self.closed, *self.held)
        return sorted({place.pk for place in touched if isinstance(place, Batch)})


@contextmanager
def recording(pool_ids: Iterable[int], mode: Mode) -> Iterator[Effects]:
    """Run the block in one transaction under these pools' locks, and yield its `Effects`.

    After the block, batches that have become complete are closed, which can move Elo, and the
    effects are filled in. `mode` says whether the transaction is committed. If it is, the pools'
    runs are then advanced. With `Mode.KEEP_RATINGS`, a change of Elo raises `ConflictError` and
    rolls everything back.
    """
    pools, effects = sorted(set(pool_ids)), Effects()
    with transaction.atomic():
        for pool_id in pools:
            Pool.objects.lock(pool_id)
        live = list(Batch.objects.live().filter(pool__in=pools).values_list("pk", flat=True))
        yield effects
        for pool_id in pools:
            progress.move_batches(pool_id)
        closed = Batch.objects.filter(pk__in=live).exclude(status__in=Batch.LIVE)
        effects.closed = list(closed.order_by("id"))
        effects.changes = list(RatingChange.objects.filter(batch__in=effects.closed))
        if effects.changes and mode is Mode.KEEP_RATINGS:
            raise ConflictError(
                "Play has gone on since you were shown the consequences, and this would move "
                "ratings. Nothing was done. Read them again before you confirm."
            )
        if mode is Mode.PREVIEW:
            transaction.set_rollback(True)
    if mode is not Mode.PREVIEW:
        for pool_id in pools:
            progress.advance(pool_id)


@contextmanager
def recording_batches(ids: Iterable[int], mode: Mode) -> Iterator[tuple[list[Batch], Effects]]:
    """Enter `recording` for the batches `ids`, and yield them, oldest first, with the effects.

    Raise `ConflictError` if any of them is finalized or cancelled.
    """
    batches = [Batch.objects.numbered(batch_id) for batch_id in sorted(set(ids))]
    with recording([batch.pool_id for batch in batches], mode) as effects:
        for batch in batches:
            batch.refresh_from_db()
            batch.require_live()
        yield batches, effects
