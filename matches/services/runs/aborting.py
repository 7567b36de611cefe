"""Taking work out by an operator's decision. A selection goes in one transaction, or not at all."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

from django.db.models import QuerySet

from matches.models import Batch, Match, Run, Stage, bulk
from matches.models.match import MatchQuerySet
from matches.services.ledger import closing
from matches.services.runs import kinds, removal
from matches.services.runs.effects import Effects, Mode, recording, recording_batches
from registry.errors import ConflictError, InvalidError, Notice, Remedy
from registry.inputs.text import count
from registry.models import Engine, Pool
from registry.services import engines
from registry.services.audit import Actor


def only_open(pool: Pool | None = None) -> Batch | Run | None:
    """Return the batch or the test that is meant when none is named."""
    stages = (pool.stages if pool else Stage.objects).open()
    live = [*(pool.batches if pool else Batch.objects).live(), *_runs_of(stages)]
    _require_one(live, "Several batches or tests are open ({}). Name the one you mean.")
    return live[0] if live else None


def _runs_of(stages: QuerySet[Stage]) -> list[Run]:
    return list(Run.objects.filter(pk__in=stages.values("run")).order_by("pk"))


def _require_one(live: Sequence[Batch | Run], refusal: str, *remedies: Remedy) -> None:
    """Refuse several open batches or tests. The waves of one run count as one."""
    runs = {one.pk if isinstance(one, Run) else one.run_id or -one.pk for one in live}
    if len(runs) > 1:
        names = (str(one.pk if isinstance(one, Batch) else one).lower() for one in live[:20])
        raise ConflictError(refusal.replace("{}", ", ".join(names)), *remedies)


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
    """Stop runs for good, and undo imports. Finalized waves and earlier stages stay."""
    runs = [Run.objects.numbered(run_id) for run_id in sorted(set(run_ids), reverse=True)]
    with recording([run.pool_id for run in runs], mode) as effects:
        for run in (Run.objects.lock(run.pk) for run in runs):
            before = effects.matches
            if run.kind == Run.Kind.IMPORT and not run.is_aborted:
                removal.undo_import(run, reason, effects)
            else:
                run.require_transition(Run.Status.ABORTED)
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
    by_pool: defaultdict[int, list[int]] = defaultdict(list)
    for match_id in dict.fromkeys(match_ids):
        by_pool[Match.objects.only("pool").numbered(match_id).pool_id].append(match_id)
    with recording(by_pool, mode) as effects:
        for ids in by_pool.values():
            matches = Match.objects.filter(pk__in=ids).prefetch_related("batch", "stage").locked()
            for match in matches:
                match.require_open()
                if match.status == Match.Status.ABORTED:
                    raise ConflictError(f"{match} is aborted already. Leave it out.")
                actor.log("abort match", f"match {match.pk}", f"was {match.status}", reason=reason)
            _take_out(matches, reason, effects)
    return effects


def open_matches(engine_id: str) -> MatchQuerySet:
    """Return the matches that aborting this engine would take out."""
    return Match.objects.open().exclude(status=Match.Status.ABORTED).involving(engine_id)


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
        places = _places_of(engine_id)
        if batch_id is not None:
            (batch := Batch.objects.numbered(batch_id)).require_live()
            places = [place for place in places if place == batch]
        if not places:
            where = "an open batch or test" if batch_id is None else f"batch {batch_id}"
            pending = Remedy("see what is open", "list_pending")
            raise ConflictError(f"{engine_id} has no matches in {where}.", pending)
        if not all_open:
            _require_one(
                places,
                f"{engine_id} has matches in several open batches or tests ({{}}).",
                Remedy("choose one", "field", name="batch"),
                Remedy("all", "field", name="all_open"),
            )
        _abort_engine(engine_id, places, reason, actor, effects)
    return effects


def abort_engines(
    engine_ids: Collection[str], *, reason: str = "", mode: Mode = Mode.APPLY, actor: Actor
) -> Effects:
    """Take out all open matches of these engines, before any batch is finalized."""
    with recording(_pools_of(engine_ids), mode) as effects:
        for engine_id in engine_ids:
            _abort_engine(engine_id, _places_of(engine_id), reason, actor, effects)
    return effects


def update_engine(engine_id: str, **changes: Any) -> tuple[Engine, list[Notice]]:
    """Call `engines.update` so that the pool's runs notice. Return any warning too."""
    with recording(_pools_of([engine_id]), Mode.APPLY):
        engine = engines.update(engine_id, **changes)
    return engine, still_playable(engine_id) if changes.get("enabled") is False else []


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
                _abort_engine(engine_id, _places_of(engine_id), reason, actor, effects)
            engines.update(engine_id, enabled=False, reason=reason, actor=actor)
    return effects


def still_playable(engine_id: str) -> list[Notice]:
    # Asked for the engine's games, SQLite would go through all that it has ever played.
    pairs = Match.objects.unfinished().values_list("white", "black")
    if not (left := sum(engine_id in pair for pair in pairs)):
        return []
    text = f"Warning: {engine_id} still has {count(left, 'unfinished match')}, which stay playable."
    return [Notice(text, (Remedy("take them out", "abort_engine", engine=engine_id),))]


def _places_of(engine_id: str) -> list[Batch | Run]:
    """Return the open batches and the running experiments that have matches of this engine."""
    own = open_matches(engine_id)
    batches = Batch.objects.live().filter(pk__in=own.values("batch"))
    return [*batches, *_runs_of(Stage.objects.filter(pk__in=own.values("stage")))]


def _pools_of(engine_ids: Collection[str]) -> list[int]:
    return [Engine.objects.named(engine_id).pool_id for engine_id in engine_ids]


def _abort_engine(
    engine_id: str, places: list[Batch | Run], reason: str, actor: Actor, effects: Effects
) -> None:
    before = effects.matches
    for place in places:
        if isinstance(place, Run):
            _stop(place, reason, effects)
        else:
            _take_out(place.matches.involving(engine_id).locked(), reason, effects)
    if places:
        detail = count(effects.matches - before, "match")
        actor.log("abort engine", f"engine {engine_id}", detail, reason=reason)


def _take_out(matches: Sequence[Match], reason: str, effects: Effects) -> None:
    Batch.objects.filter(pk__in={match.batch_id or 0 for match in matches}).update(held=False)
    effects.take_out(matches, reason)


def _cancel(batch: Batch, reason: str, effects: Effects) -> None:
    _take_out(batch.matches.locked(), reason, effects)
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
    _take_out(wave.matches.unfinished().locked(), reason, effects)
    if not wave.matches.valid().exists():
        wave.close(Batch.Status.CANCELLED)
    elif wave.rated:
        Batch.objects.filter(pk=wave.pk).update(held=True)
        effects.held.append(wave)


def _cancel_stage(stage: Stage, reason: str, effects: Effects) -> None:
    """Abort a stage's games, but for those from before an extension or that it has adapted to."""
    stage.status = Stage.Status.CANCELLED
    stage.save(update_fields=["status"])
    games = stage.matches.filter(pk__gt=stage.last_final_match)
    if stage.experiment_class.ADAPTS:
        games = games.exclude(slot__lt=stage.counted, status=Match.Status.COMPLETED)
    for some in bulk.in_parts(Match.objects.all(), "pk", list(games.values_list("pk", flat=True))):
        effects.take_out(some.locked(), reason)
    closing.set_in_fit(stage, in_fit=True)


def _stop(run: Run, reason: str, effects: Effects) -> None:
    if run.status not in Run.OVER:
        if run.is_experiment:
            _cancel_stage(run.stage, reason, effects)
        kinds.of(run).abort(reason)
        effects.aborted_runs.append(run)
