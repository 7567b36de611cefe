"""Creating batches and their `Match` rows from pairings, and checking the rated lock.

The rated lock is the rule that a pool has one open rated batch at a time. Callers that write hold
the pool's lock.
"""

import random
from collections import defaultdict
from collections.abc import Sequence
from itertools import islice

from django.db.models import Exists, OuterRef, Q

from matches.models import Batch, Match, Run, bulk
from matches.models.batch import BatchQuerySet
from matches.models.match import any_unfinished
from matches.rating.elo import STANDARD_K
from matches.services.ledger import k_factor, openings, tallies
from matches.services.ledger.matchmaking import GamesRequest, Pair
from registry.errors import ConflictError, Remedy
from registry.models import Artifact, Pool
from registry.models.compiled import matching
from registry.services import artifacts

Draft = tuple[Batch, Sequence[Match]]
"""A new batch and its matches."""


def require_unchanged(pairs: Sequence[Pair], *, missing_ok: bool = False) -> None:
    """Raise ConflictError if the files of an engine in `pairs` have changed.

    Such an engine may not play rated games. Pass `missing_ok` on a host that need not have the
    files. Call this outside any transaction, because hashing may take long.
    """
    artifacts.require_unchanged(
        {engine for pair in pairs for engine in pair}, missing_ok=missing_ok
    )


def require_rated_lock(pool: Pool, *, may_wait: bool) -> None:
    """Raise ConflictError if new rated games cannot be scheduled in `pool`.

    With `may_wait`, the caller can queue behind the holder of the rated lock, but only if an active
    run is playing that batch. Without it, the lock must be free and the pool must have no active
    rated run.
    """
    holder = Batch.objects.rated_lock_holder(pool.pk)
    live = holder and holder.run and holder.run.is_active
    if holder and not (live and may_wait):
        left, total = holder.matches.unfinished().count(), holder.matches.count()
        finish, drop = closing_remedies(holder)
        if live and not awaits_finalize(holder):
            finish = Remedy(f"wait for run {holder.run_id}", "watch_run", run=holder.run_id)
        cause = f"Rated batch {holder.pk} is still open ({left} of {total} games left)."
        raise ConflictError(cause, finish, drop)
    if not may_wait and (run := Run.objects.active_rated(pool.pk).first()):
        raise ConflictError(
            f"{run} is making rated games in pool {pool}.",
            Remedy("wait for it, or halt it", "pause_run", run=run.pk),
            Remedy("end it", "stop_run", run=run.pk),
        )


def awaiting_finalize() -> BatchQuerySet:
    """Return the batches that have nothing left to play, and wait for an operator to close them."""
    unfinished = Match.objects.filter(batch=OuterRef("pk")).unfinished()
    held = Q(held=True) | Q(keep_open=True)
    return Batch.objects.live().filter(held, ~Exists(unfinished), status=Batch.Status.OPEN)


def awaits_finalize(batch: Batch) -> bool:
    return awaiting_finalize().filter(pk=batch.pk).exists()


def closing_remedies(batch: Batch) -> tuple[Remedy, Remedy]:
    """Return two remedies for an open `batch`: how to finish it, and how to abort it."""
    unplayed = any_unfinished(batch.pk)
    finish = Remedy("finish it", "resume_batch" if unplayed else "finalize", batch=batch.pk)
    return finish, Remedy("drop it", "abort_batch", batch=batch.pk)


def open_batches(
    batches: Sequence[Batch], requests: Sequence[GamesRequest], pairs: Sequence[Sequence[Pair]]
) -> tuple[list[Match], list[str]]:
    """Save new `batches` that share one book, and create their matches with openings.

    `batches`, `requests` and `pairs` have one item for each batch. Return all the matches, and any
    notices about K.
    """
    matches = draft([pair for own in pairs for pair in own])
    if batches[0].has_openings:
        openings.assign(batches[0], matches)
    drafts, remaining = [], iter(matches)
    for batch, request, own in zip(batches, requests, pairs, strict=True):
        batch.seed, batch.focus_id, batch.strategy = request.seed, request.engine, request.method
        drafts.append((batch, list(islice(remaining, len(own)))))
    return matches, save(drafts, rated=requests[0].rated, k=requests[0].k_factor)


def save(drafts: Sequence[Draft], *, rated: bool, k: float | None) -> list[str]:
    """Save new batches with their matches, and return any notices about K for the user.

    `k` is the K that the user asked for. If it is None, a safe K is chosen for each rated batch.
    """
    notices: list[str] = []
    for batch, matches in drafts:
        batch.rated, batch.k_factor = rated, k or STANDARD_K
        if rated:
            batch.k_factor, own = k_factor.choose(((m.white_id, m.black_id) for m in matches), k)
            notices += own
    bulk.insert([batch for batch, _ in drafts])
    add(drafts)
    return list(dict.fromkeys(notices))


def draft(pairs: Sequence[Pair]) -> list[Match]:
    """Return an unsaved match for each pair, with its engines' commands, settings and ratings.

    Each side gets a random seed. The matches have no batch, run or opening yet.
    """
    hashes: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for artifact in matching(Artifact, engine__in=frozenset(e.pk for pair in pairs for e in pair)):
        hashes[artifact.engine_id][str(artifact)] = artifact.sha256
    rng = random.Random()
    return [
        Match(
            white=white,
            black=black,
            white_command=white.command,
            black_command=black.command,
            white_rating_before=white.rating,
            black_rating_before=black.rating,
            setup={
                side: {
                    "options": e.options,
                    "artifacts": hashes[e.pk],
                    "seed": rng.getrandbits(31),
                    "limit": e.limit,
                }
                for side, e in (("white", white), ("black", black))
            },
        )
        for white, black in pairs
    ]


def add(drafts: Sequence[Draft]) -> None:
    """Insert the matches of batches that have just been saved, and add them to the tallies."""
    for batch, own in drafts:
        kind = Match.Kind.FITTED if batch.kind == Batch.Kind.RATING else batch.ledger
        for ordinal, match in enumerate(own, 1):
            match.pool_id, match.run_id, match.batch = batch.pool_id, batch.run_id, batch
            match.kind, match.ordinal = kind, ordinal
    matches = [match for _, own in drafts for match in own]
    bulk.insert(matches)
    tallies.add(matches)
