"""Taking work out by an operator's decision. A selection goes in one transaction, or not at all."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from matches.models import Batch, Match, Run
from matches.models.match import MatchQuerySet
from matches.services.ledger import closing
from matches.services.runs import kinds
from matches.services.runs.effects import Effects, Mode, recording, recording_batches
from registry.errors import ConflictError, InvalidError, Notice, Remedy
from registry.inputs.text import count
from registry.models import Engine, Pool
from registry.services import engines
from registry.services.audit import Actor


def only_open_batch(pool: Pool | None = None) -> Batch | None:
    """The batch meant when none is named. The waves of one run count as one."""
    live = list((pool.batches if pool else Batch.objects).live())
    if len({batch.run_id or -batch.pk for batch in live}) > 1:
        numbers = ", ".join(str(batch.pk) for batch in live[:20])
        raise ConflictError(f"Several batches are open ({numbers}). Name the one you mean.")
    return live[0] if live else None


def abort_batch(batch_id: int, *, reason: str = "", actor: Actor) -> Effects:
    return abort_batches([batch_id], reason=reason, actor=actor)


def abort_batches(
    batch_ids: Collection[int], *, reason: str = "", mode: Mode = Mode.APPLY, actor: Actor
) -> Effects:
    """Cancel batches, reported results included, and stop their runs. No rating moves."""
    with recording_batches(batch_ids, mode) as (batches, effects):
        for batch in batches:
            before = effects.matches
            # An earlier wave of the selection may have taken this one with it.
            if Batch.objects.live().filter(pk=batch.pk).exists():
                _cancel_from(batch, reason, effects)
            detail = count(effects.matches - before, "match")
            actor.log("abort batch", f"batch {batch.pk}", detail, reason=reason)
    return effects


def abort_run(run_id: int, *, reason: str = "", actor: Actor) -> Effects:
    return abort_runs([run_id], reason=reason, actor=actor)


def abort_runs(
    run_ids: Collection[int], *, reason: str = "", mode: Mode = Mode.APPLY, actor: Actor
) -> Effects:
    """Stop runs for good. Their finalized waves stay; the others are cancelled."""
    runs = [Run.objects.numbered(run_id) for run_id in sorted(set(run_ids))]
    with recording([run.pool_id for run in runs], mode) as effects:
        for run in runs:
            run.refresh_from_db()
            run.require_transition(Run.Status.ABORTED)
            before = effects.matches
            for wave in list(run.batches.live()):
                _cancel(wave, reason, effects)
            _stop(run, reason, effects)
            detail = count(effects.matches - before, "match")
            actor.log("abort run", f"run {run.pk}", detail, reason=reason)
    return effects


def abort_matches(
    match_ids: Sequence[int], *, reason: str = "", mode: Mode = Mode.APPLY, actor: Actor
) -> Effects:
    """Take out matches. A batch that has nothing left to play is finalized or cancelled."""
    by_batch: defaultdict[tuple[int, int], list[int]] = defaultdict(list)
    for match_id in dict.fromkeys(match_ids):
        match = Match.objects.only("pool", "batch").numbered(match_id)
        by_batch[match.pool_id, match.batch_id].append(match_id)
    with recording([pool_id for pool_id, _ in by_batch], mode) as effects:
        for (_, batch_id), ids in sorted(by_batch.items()):
            batch = Batch.objects.get(pk=batch_id)
            batch.require_live()
            matches = Match.objects.filter(pk__in=ids).locked()
            for match in matches:
                if match.status == Match.Status.ABORTED:
                    raise ConflictError(f"{match} is aborted already. Leave it out.")
                actor.log("abort match", f"match {match.pk}", f"was {match.status}", reason=reason)
            _take_out(batch, matches, reason, effects)
    return effects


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
) -> Effects:
    """Take out an engine's matches in open batches. A gate that it is part of is aborted."""
    if batch_id is not None and all_open:
        raise InvalidError("Name one batch or ask for all open ones, not both.")
    with recording(_pools_of([engine_id]), Mode.APPLY) as effects:
        batches = _batches_of(engine_id)
        if batch_id is not None:
            Batch.objects.numbered(batch_id).require_live()
            batches = [batch for batch in batches if batch.pk == batch_id]
        if not batches:
            where = "an open batch" if batch_id is None else f"batch {batch_id}"
            pending = Remedy("see what is open", "list_pending")
            raise ConflictError(f"{engine_id} has no matches in {where}.", pending)
        if len({batch.run_id or -batch.pk for batch in batches}) > 1 and not all_open:
            numbers = ", ".join(str(batch.pk) for batch in batches)
            raise ConflictError(
                f"{engine_id} has matches in several open batches ({numbers}).",
                Remedy("choose one", "field", name="batch"),
                Remedy("all", "field", name="all_open"),
            )
        _abort_engine(engine_id, batches, reason, actor, effects)
    return effects


def abort_engines(
    engine_ids: Collection[str], *, reason: str = "", mode: Mode = Mode.APPLY, actor: Actor
) -> Effects:
    """Take out all open matches of these engines, before any batch is finalized."""
    with recording(_pools_of(engine_ids), mode) as effects:
        for engine_id in engine_ids:
            _abort_engine(engine_id, _batches_of(engine_id), reason, actor, effects)
    return effects


def disable(
    engine_id: str, *, abort_open: bool = False, reason: str = "", actor: Actor
) -> tuple[Effects, list[Notice]]:
    """Returns what was aborted, and a warning of what stays."""
    effects = disable_engines([engine_id], abort_open=abort_open, reason=reason, actor=actor)
    return effects, still_playable(engine_id)


def disable_engines(
    engine_ids: Collection[str],
    *,
    abort_open: bool = False,
    reason: str = "",
    mode: Mode = Mode.APPLY,
    actor: Actor,
) -> Effects:
    """Give engines no new matches."""
    with recording(_pools_of(engine_ids), mode) as effects:
        for engine_id in sorted(engine_ids):
            if abort_open:
                _abort_engine(engine_id, _batches_of(engine_id), reason, actor, effects)
            engines.update(engine_id, enabled=False, reason=reason, actor=actor)
    return effects


def still_playable(engine_id: str) -> list[Notice]:
    if not (left := open_matches(engine_id).unfinished().count()):
        return []
    text = f"Warning: {engine_id} still has {count(left, 'unfinished match')}, which stay playable."
    return [Notice(text, (Remedy("take them out", "abort_engine", engine=engine_id),))]


def _batches_of(engine_id: str) -> list[Batch]:
    return list(Batch.objects.live().filter(pk__in=open_matches(engine_id).values("batch")))


def _pools_of(engine_ids: Collection[str]) -> list[int]:
    return [Engine.objects.named(engine_id).pool_id for engine_id in engine_ids]


def _abort_engine(
    engine_id: str, batches: list[Batch], reason: str, actor: Actor, effects: Effects
) -> None:
    before = effects.matches
    for batch in batches:
        if batch.closed_by_run:
            _cancel_from(batch, reason, effects)
        else:
            _take_out(batch, batch.matches.involving(engine_id).locked(), reason, effects)
    if batches:
        detail = count(effects.matches - before, "match")
        actor.log("abort engine", f"engine {engine_id}", detail, reason=reason)


def _take_out(batch: Batch, matches: Sequence[Match], reason: str, effects: Effects) -> None:
    Batch.objects.filter(pk=batch.pk).update(held=False)
    statuses = (match.status for match in matches if match.status != Match.Status.ABORTED)
    effects.taken_out[batch.pk].update(statuses)
    closing.take_out(batch, matches, reason)


def _cancel(batch: Batch, reason: str, effects: Effects) -> None:
    _take_out(batch, batch.matches.locked(), reason, effects)
    batch.close(Batch.Status.CANCELLED)


def _cancel_from(batch: Batch, reason: str, effects: Effects) -> None:
    """Cancel a batch and its run's later waves, and cut the earlier ones short."""
    if not batch.run:
        _cancel(batch, reason, effects)
        return
    for wave in list(batch.run.batches.live()):
        if wave.pk >= batch.pk:
            _cancel(wave, reason, effects)
        else:
            _cut_short(wave, reason, effects)
    _stop(batch.run, reason, effects)


def _cut_short(wave: Batch, reason: str, effects: Effects) -> None:
    """Nobody asked to rate its results or to drop them, so they are held for `finalize`."""
    _take_out(wave, wave.matches.unfinished().locked(), reason, effects)
    if not wave.matches.valid().exists():
        wave.close(Batch.Status.CANCELLED)
    elif wave.rated:
        Batch.objects.filter(pk=wave.pk).update(held=True)
        effects.held.append(wave)


def _stop(run: Run, reason: str, effects: Effects) -> None:
    if run.status not in Run.OVER:
        kinds.of(run).abort(reason)
        effects.aborted_runs.append(run)
