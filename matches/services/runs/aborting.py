"""Abort batches, runs, matches or an engine's games, and disable engines.

Each function that writes handles its whole selection in one transaction, or does nothing. Most
return `Effects`, which say what changed. With `mode=Mode.PREVIEW`, the changes are rolled back.
"""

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

ABORT_A_BATCH = Remedy("name a batch", "abort_batch", batch="BATCH")
ABORT_A_TEST = Remedy("name a test", "abort_run", run="RUN")


def only_open(pool: Pool | None, for_batch: Remedy, for_test: Remedy) -> Batch | Run | None:
    """Return the only live batch or open experiment, for a command that names none.

    Return None if there is none, and raise `ConflictError` if there are several. The waves of one
    run count as one, and the oldest is returned. `pool` limits the search. The remedies say how
    the command is given a batch, and how it is given a test.
    """
    stages = (pool.stages if pool else Stage.objects).open()
    live = [*(pool.batches if pool else Batch.objects).live(), *_runs_of(stages)]
    _require_one(live, "Several batches or tests are open ({}).", for_batch, for_test)
    return live[0] if live else None


def _runs_of(stages: QuerySet[Stage]) -> list[Run]:
    return list(Run.objects.filter(pk__in=stages.values("run")).order_by("pk"))


def _require_one(
    live: Sequence[Batch | Run], refusal: str, for_batch: Remedy, for_test: Remedy, *others: Remedy
) -> None:
    """Raise `ConflictError` if `live` has several batches or tests.

    The waves of one run count as one. Their names replace the `{}` in `refusal`. The error suggests
    `for_batch` if one of them is a batch, `for_test` if one is a test, and always `others`.
    """
    runs = {item.pk if isinstance(item, Run) else item.run_id or -item.pk for item in live}
    if len(runs) > 1:
        names = ", ".join(str(item).lower() for item in live[:20])
        ways = {type(item): for_batch if isinstance(item, Batch) else for_test for item in live}
        raise ConflictError(refusal.replace("{}", names), *ways.values(), *others)


def abort_batch(batch_id: int, *, reason: str = "", actor: Actor) -> Effects:
    return abort_batches([batch_id], reason=reason, actor=actor)


def abort_batches(
    batch_ids: Collection[int], *, reason: str = "", mode: Mode = Mode.APPLY, actor: Actor
) -> Effects:
    """Cancel live batches, including their reported results, and abort their runs.

    A run's later waves are cancelled too. Its earlier waves lose their unfinished games, and their
    rated results are held for `finalize`. No rating changes for the cancelled games.
    """
    with recording_batches(batch_ids, mode) as (batches, effects):
        for batch in batches:
            before = effects.matches
            # Cancelling an earlier wave of the selection may have cancelled this batch too.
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
    """Abort runs for good, and undo any imports among them.

    A run's live batches or its current stage are cancelled, which erases their results, except for
    a stage's final games (see `_cancel_stage`). An import's games are deleted. Finalized waves and
    earlier stages stay.
    """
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
    """Abort open matches, and erase any results that they have.

    A batch with nothing left to play is then finalized, which can move Elo, or cancelled, unless it
    is marked `keep_open`. Raise `ConflictError` if a match is not open or is aborted already.
    """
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
    """Return the engine's matches that can still be aborted, including those with a result."""
    return Match.objects.open().exclude(status=Match.Status.ABORTED).involving(engine_id)


def abort_engine(
    engine_id: str,
    *,
    batch_id: int | None = None,
    all_open: bool = False,
    reason: str = "",
    actor: Actor,
) -> Effects:
    """Abort an engine's matches in an open batch, or the open experiment that it plays in.

    A batch's matches lose any result that they have, and an experiment is aborted as a whole. If
    the engine plays in several, `batch_id` chooses one batch and `all_open` chooses everything.
    Raise `ConflictError` if neither is given then, or if the engine has no such matches.
    """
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
                Remedy("name a batch", "field", name="batch"),
                ABORT_A_TEST,
                Remedy("take them all", "field", name="all_open"),
            )
        _abort_engine(engine_id, places, reason, actor, effects)
    return effects


def abort_engines(
    engine_ids: Collection[str], *, reason: str = "", mode: Mode = Mode.APPLY, actor: Actor
) -> Effects:
    """Abort these engines' matches in open batches, and the open experiments that they play in.

    A batch's matches lose any result that they have. No batch is finalized until the matches of all
    the engines are aborted.
    """
    with recording(_pools_of(engine_ids), mode) as effects:
        for engine_id in engine_ids:
            _abort_engine(engine_id, _places_of(engine_id), reason, actor, effects)
    return effects


def update_engine(engine_id: str, **changes: Any) -> tuple[Engine, list[Notice]]:
    """Apply `changes` with `engines.update`, and then advance the runs of the engine's pool.

    Return the engine, with a warning if it was disabled and still has unfinished matches.
    """
    with recording(_pools_of([engine_id]), Mode.APPLY):
        engine = engines.update(engine_id, **changes)
    return engine, still_playable(engine_id) if changes.get("enabled") is False else []


def disable(
    engine_id: str, *, abort_open: bool = False, reason: str = "", actor: Actor
) -> tuple[Effects, list[Notice]]:
    """Disable an engine, and with `abort_open` also abort its open matches.

    That erases their results: see `disable_engines`. Return the effects, with a warning if the
    engine still has unfinished matches.
    """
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
    """Disable engines, so that they get no new matches.

    `abort_open` also aborts their matches in open batches, even those with a result, and the open
    experiments that they play in. Without it, their scheduled matches stay playable.
    """
    with recording(_pools_of(engine_ids), mode) as effects:
        for engine_id in sorted(engine_ids):
            if abort_open:
                _abort_engine(engine_id, _places_of(engine_id), reason, actor, effects)
            engines.update(engine_id, enabled=False, reason=reason, actor=actor)
    return effects


def still_playable(engine_id: str) -> list[Notice]:
    """Return a warning if the engine has unfinished matches, or else an empty list."""
    # The engine is filtered in Python, because SQLite would scan every game that it has played.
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
    """Abort the engine's matches in each batch of `places`, and each run in `places` entirely."""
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
    """Abort locked matches, and clear `held` on their batches so that those can close."""
    Batch.objects.filter(pk__in={match.batch_id or 0 for match in matches}).update(held=False)
    effects.take_out(matches, reason)


def _cancel(batch: Batch, reason: str, effects: Effects) -> None:
    """Abort all matches of `batch`, including those with a result, and close it as cancelled."""
    _take_out(batch.matches.locked(), reason, effects)
    batch.close(Batch.Status.CANCELLED)


def _cancel_from(batch: Batch, reason: str, effects: Effects) -> None:
    """Cancel `batch` and its run's later waves, cut earlier waves short, and abort the run."""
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
    """Abort the unfinished games of `wave`, and cancel it if it has no result.

    Nobody asked to rate its results or to drop them, so a rated wave is held for `finalize`.
    """
    _take_out(wave.matches.unfinished().locked(), reason, effects)
    if not wave.matches.valid().exists():
        wave.close(Batch.Status.CANCELLED)
    elif wave.rated:
        Batch.objects.filter(pk=wave.pk).update(held=True)
        effects.held.append(wave)


def _cancel_stage(stage: Stage, reason: str, effects: Effects) -> None:
    """Cancel `stage` and abort its games, except for those that are final.

    Games from before an extension are final. So are the counted games of an experiment that adapts
    to its results. The games that stay enter the fit.
    """
    stage.status = Stage.Status.CANCELLED
    stage.save(update_fields=["status"])
    games = stage.matches.filter(pk__gt=stage.last_final_match)
    if stage.experiment_class.ADAPTS:
        games = games.exclude(slot__lt=stage.counted, status=Match.Status.COMPLETED)
    for some in bulk.in_parts(Match.objects.all(), "pk", list(games.values_list("pk", flat=True))):
        effects.take_out(some.locked(), reason)
    closing.set_in_fit(stage, in_fit=True)


def _stop(run: Run, reason: str, effects: Effects) -> None:
    """Abort `run` and cancel its current stage, unless the run is already over."""
    if run.status not in Run.OVER:
        if run.is_experiment:
            _cancel_stage(run.stage, reason, effects)
        kinds.of(run).abort(reason)
        effects.aborted_runs.append(run)
