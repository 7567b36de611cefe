"""Taking back an ID that never came to a valid game, as after a mistyped command."""

from django.db import transaction
from django.db.models import Q

from matches.models import (
    Batch,
    EngineTally,
    Gate,
    Match,
    OpeningCursor,
    PairTally,
    ResultTally,
    Run,
    Tuning,
)
from matches.services.ledger import closing
from matches.services.runs import kinds, progress
from registry.errors import ConflictError, Remedy
from registry.inputs.text import count
from registry.models import Build, Engine, Pool, Reign
from registry.services.audit import Actor


def remove(engine_id: str, *, reason: str = "", actor: Actor) -> int:
    """Delete an engine with its tests and its void and unplayed matches, which are counted."""
    with transaction.atomic():
        pool = Pool.objects.lock(Engine.objects.named(engine_id).pool_id)
        engine = Engine.objects.named(engine_id)
        require_removable(engine)
        matches = _delete_matches(engine)
        _forget_in_runs(engine, matches)
        _delete_tests(engine)
        either_side = Q(white=engine) | Q(black=engine)
        for model in (PairTally, ResultTally, OpeningCursor):
            model._default_manager.filter(either_side).delete()
        EngineTally.objects.filter(engine=engine).delete()
        engine.rating_changes.all().delete()
        engine.children.update(parent=engine.parent)
        Reign.objects.filter(engine=engine).delete()
        Pool.objects.filter(champion=engine).update(champion=None)
        pool.anchors = [anchor for anchor in pool.anchors if anchor[0] != engine.pk]
        pool.save(update_fields=["anchors"])
        detail = f"{engine.command}, with {count(len(matches), 'match')}"
        actor.log("remove", f"engine {engine}", detail, reason=reason)
        engine.delete()
        Build.objects.filter(pk=engine.build_id or 0, engines=None).delete()
    progress.advance(pool.pk)
    return len(matches)


def require_removable(engine: Engine) -> None:
    matches = Match.objects.involving(engine.pk)
    if played := matches.valid().count():
        raise ConflictError(
            f"{engine} has {count(played, 'valid game')}, which others' ratings rest on.",
            Remedy("give it no more", "disable", engine=engine),
        )
    if playing := matches.leased().first():
        raise ConflictError(
            f"{engine} is playing match {playing.pk}. Try again when that is over.",
            Remedy("stop all its games", "command", words=f"disable {engine} --abort-open"),
            Remedy("stop that one", "abort_match", match=playing.pk),
        )


def _delete_matches(engine: Engine) -> set[int]:
    """They are aborted first, which takes them out of every count."""
    matches = Match.objects.involving(engine.pk)
    ids = set(matches.values_list("pk", flat=True))
    for batch in Batch.objects.filter(pk__in=matches.values("batch")):
        closing.take_out(batch, matches.filter(batch=batch).locked(), "")
        matches.filter(batch=batch).delete()
        if batch.status in Batch.LIVE and not batch.matches.exists():
            batch.close(Batch.Status.CANCELLED)
    return ids


def _forget_in_runs(engine: Engine, matches: set[int]) -> None:
    """A run that was about this engine cannot go on. Others go on without it."""
    for run in engine.pool.runs.exclude(status__in=Run.OVER):
        if run.focus_id == engine.pk:
            kinds.of(run).abort(f"{engine} was removed.")
        run.left_out = [id for id in run.left_out if id != engine.pk]
        run.void_streaks = {
            culprit: voids
            for culprit, voids in run.void_streaks.items()
            if matches.isdisjoint(voids)
        }
        run.save(update_fields=["left_out", "void_streaks"])
    for model in (Run, Batch):
        model._default_manager.filter(focus=engine).update(focus=None, strategy="")


def _delete_tests(engine: Engine) -> None:
    for gate in Gate.objects.filter(Q(candidate=engine) | Q(champion=engine)):
        if gate.run.status not in Run.OVER:
            kinds.of(gate.run).abort(f"{engine} was removed.")
        gate.delete()
        _delete_run(gate.run)
    for tuning in Tuning.objects.filter(engine=engine):
        tuning.delete()
        _delete_run(tuning.run)


def _delete_run(run: Run) -> None:
    run.batches.all().delete()
    run.delete()
