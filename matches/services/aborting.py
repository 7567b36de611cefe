"""Taking work out by an operator's decision."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from django.db import transaction

from matches.models import Batch, Gate, Match, Run
from matches.models.match import MatchQuerySet
from matches.services import closing, progress
from registry.errors import ConflictError, InvalidError
from registry.models import Engine, Pool
from registry.services import engines
from registry.services.audit import Actor
from registry.text import count


@dataclass(frozen=True)
class Aborted:
    matches: int
    batches: list[int]
    """The batches that were touched."""


def only_open_batch(pool: Pool | None = None) -> Batch | None:
    """The batch meant when none is named. The waves of one run count as one."""
    live = list((pool.batches if pool else Batch.objects).live())
    if len({batch.run_id or -batch.pk for batch in live}) > 1:
        numbers = ", ".join(str(batch.pk) for batch in live[:20])
        raise ConflictError(f"Several batches are open ({numbers}). Name the one you mean.")
    return live[0] if live else None


def abort_batch(batch_id: int, *, reason: str = "", actor: Actor) -> Aborted:
    """Cancel a batch, reported results included, and stop its run."""
    with transaction.atomic():
        batch = Batch.objects.lock(batch_id)
        batch.require_live()
        aborted = _cancel_from(batch, reason)
        actor.did(
            "abort batch", f"batch {batch_id}", count(aborted.matches, "match"), reason=reason
        )
    progress.advance(batch.pool_id)
    return aborted


def abort_run(run_id: int, *, reason: str = "", actor: Actor) -> Aborted:
    """Stop a run for good. Its finalized waves stay; the others are cancelled."""
    with transaction.atomic():
        run = Run.objects.numbered(run_id)
        Pool.objects.lock(run.pool_id)
        run.refresh_from_db()
        run.require_not_over()
        if first := run.batches.live().first():
            aborted = _cancel_from(first, reason)
        else:
            aborted = Aborted(0, [])
            run.stop(Run.Status.ABORTED, reason)
        actor.did("abort run", f"run {run_id}", count(aborted.matches, "match"), reason=reason)
    progress.advance(run.pool_id)
    return aborted


def abort_matches(match_ids: Sequence[int], *, reason: str = "", actor: Actor) -> Aborted:
    """Take out all of these matches or none of them."""
    by_batch: defaultdict[tuple[int, int], list[int]] = defaultdict(list)
    for match_id in dict.fromkeys(match_ids):
        match = Match.objects.only("pool", "batch").numbered(match_id)
        by_batch[match.pool_id, match.batch_id].append(match_id)
    with transaction.atomic():
        for (_, batch_id), ids in sorted(by_batch.items()):
            batch = Batch.objects.lock(batch_id)
            batch.require_live()
            matches = Match.objects.filter(pk__in=ids).locked()
            for match in matches:
                if match.status == Match.Status.ABORTED:
                    raise ConflictError(f"{match} is aborted already. Leave it out.")
                actor.did("abort match", f"match {match.pk}", f"was {match.status}", reason=reason)
            _take_out(batch, matches, reason)
    for pool_id in sorted({pool_id for pool_id, _ in by_batch}):
        progress.advance(pool_id)
    return Aborted(sum(map(len, by_batch.values())), sorted(batch for _, batch in by_batch))


def open_matches(engine_id: str) -> MatchQuerySet:
    """What aborting this engine would take out."""
    live = Match.objects.in_live_batches().exclude(status=Match.Status.ABORTED)
    return live.involving(engine_id)


def abort_engine(
    engine_id: str,
    *,
    batch_id: int | None = None,
    all_open: bool = False,
    reason: str = "",
    actor: Actor,
) -> Aborted:
    """Take out an engine's matches in open batches. A gate that it is part of is aborted."""
    if batch_id is not None and all_open:
        raise InvalidError("Name one batch or ask for all open ones, not both.")
    with transaction.atomic():
        pool = Pool.objects.lock(Engine.objects.named(engine_id).pool_id)
        batches = _batches_of(engine_id)
        if batch_id is not None:
            Batch.objects.numbered(batch_id).require_live()
            batches = [batch for batch in batches if batch.pk == batch_id]
        if not batches:
            where = "an open batch" if batch_id is None else f"batch {batch_id}"
            raise ConflictError(f"{engine_id} has no matches in {where}. See `pending`.")
        if len({batch.run_id or -batch.pk for batch in batches}) > 1 and not all_open:
            numbers = ", ".join(str(batch.pk) for batch in batches)
            raise ConflictError(
                f"{engine_id} has matches in several open batches ({numbers}). Choose one with "
                "--batch, or all with --all-open."
            )
        aborted = _abort_engine(engine_id, batches, reason, actor)
    progress.advance(pool.pk)
    return aborted


def disable(
    engine_id: str, *, abort_open: bool = False, reason: str = "", actor: Actor
) -> tuple[Aborted, list[str]]:
    """Give an engine no new matches. Returns what was aborted, and a warning of what stays."""
    with transaction.atomic():
        pool = Pool.objects.lock(Engine.objects.named(engine_id).pool_id)
        batches = _batches_of(engine_id) if abort_open else []
        aborted = _abort_engine(engine_id, batches, reason, actor) if batches else Aborted(0, [])
        engines.update(engine_id, enabled=False, reason=reason, actor=actor)
    progress.advance(pool.pk)
    return aborted, still_playable(engine_id)


def still_playable(engine_id: str) -> list[str]:
    if not (left := open_matches(engine_id).unfinished().count()):
        return []
    return [
        f"Warning: {engine_id} still has {count(left, 'unfinished match')}, which stay playable. "
        f"Take them out with `abort engine {engine_id} --all-open`."
    ]


def _batches_of(engine_id: str) -> list[Batch]:
    return list(Batch.objects.live().filter(pk__in=open_matches(engine_id).values("batch")))


def _abort_engine(engine_id: str, batches: list[Batch], reason: str, actor: Actor) -> Aborted:
    matches = 0
    for batch in batches:
        if batch.kind == Batch.Kind.GATE:
            matches += _cancel_from(batch, reason).matches
        else:
            matches += _take_out(batch, batch.matches.involving(engine_id).locked(), reason)
    actor.did("abort engine", f"engine {engine_id}", count(matches, "match"), reason=reason)
    return Aborted(matches, [batch.pk for batch in batches])


def _take_out(batch: Batch, matches: Sequence[Match], reason: str) -> int:
    Batch.objects.filter(pk=batch.pk).update(held=False)
    return closing.take_out(batch, matches, reason)


def _cancel_from(batch: Batch, reason: str) -> Aborted:
    """Cancel a batch and its run's later waves. Earlier ones keep the results they have."""
    waves = list(batch.run.batches.live()) if batch.run else [batch]
    matches = sum(
        closing.cancel(wave, reason)
        if wave.pk >= batch.pk
        else _take_out(wave, wave.matches.unfinished().locked(), reason)
        for wave in waves
    )
    if batch.run:
        batch.run.stop(Run.Status.ABORTED, reason)
        Gate.objects.filter(run=batch.run).update(reason=f"Aborted. {batch.run.message}".strip())
    return Aborted(matches, [wave.pk for wave in waves])
