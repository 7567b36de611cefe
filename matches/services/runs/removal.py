"""Delete what was added by mistake: an engine that has no valid games, or an import."""

from collections.abc import Collection

from django.db import transaction
from django.db.models import CASCADE, Exists, ForeignObjectRel, OuterRef, Q, QuerySet

from matches.models import (
    Batch,
    DayTally,
    EngineTally,
    Import,
    Match,
    OpeningCursor,
    PairTally,
    ResultTally,
    Run,
    Shard,
    SpeedTest,
    Stage,
    bulk,
)
from matches.models.match import MatchQuerySet
from matches.services.ledger import closing, repeats, tallies
from matches.services.runs import kinds, progress
from matches.services.runs.effects import Effects
from registry.errors import ConflictError, Remedy
from registry.games.outcomes import SIDES
from registry.inputs.text import count
from registry.models import Build, Engine, Pool, Reign
from registry.services.audit import Actor

MOVED_GAMES_STAY = (
    "If this import is undone, the earlier games that it moved stay in their new list. Importing "
    "their file as it was first imported moves them back."
)


def remove(engine_id: str, *, reason: str = "", actor: Actor) -> str:
    """Delete an engine with its tests and its void and unplayed matches, and return a message.

    Unfinished runs that focus on the engine are aborted. An imported player that was given a
    command only loses that command, so that a typo can be corrected. Raise `ConflictError` if
    `require_removable` refuses the engine.
    """
    with transaction.atomic():
        pool = Pool.objects.lock(Engine.objects.named(engine_id).pool_id)
        engine = Engine.objects.named(engine_id)
        require_removable(engine)
        stages = Stage.objects.filter(pool=pool).values_list("run", "engines")
        own = {run for run, ids in stages if engine.pk in ids}
        own.update(SpeedTest.objects.involving(engine.pk).values_list("pk", flat=True))
        tests = Run.objects.filter(pk__in=own)
        for run in tests.exclude(status__in=Run.OVER):
            kinds.of(run).abort(f"{engine} was removed.")
        matches = _delete_matches(engine)
        tests.delete()
        _forget_in_runs(engine, matches)
        detail = f"{engine.command}, with {count(len(matches), 'match')}"
        actor.log("remove", f"engine {engine}", detail, reason=reason)
        also = f" and its {count(len(matches), 'match')} without a valid result" if matches else ""
        if engine.imported_as:
            message = f"Removed the command of {engine}{also}. It is an imported player again."
            _take_command_back(engine)
        else:
            message = f"Removed {engine}{also}."
            _delete(engine, pool)
        Build.objects.filter(pk=engine.build_id or 0, engines=None, merges=None).delete()
    progress.advance(pool.pk)
    return message


def _delete(engine: Engine, pool: Pool) -> None:
    """Delete `engine` with its tallies, Elo changes and reigns. Its children get its parent.

    The pool loses it as an anchor, and is left without a champion if `engine` had the title.
    """
    _delete_tallies([engine.pk])
    engine.rating_changes.all().delete()
    engine.children.update(parent=engine.parent)
    Reign.objects.filter(engine=engine).delete()
    Pool.objects.filter(champion=engine).update(champion=None)
    pool.anchors = [anchor for anchor in pool.anchors if anchor[0] != engine.pk]
    pool.save(update_fields=["anchors"])
    engine.delete()


def _take_command_back(engine: Engine) -> None:
    """Turn `engine` back into an imported player, and delete the rows about its program."""
    # These are the rows that deleting the engine would cascade to. They are found through Django's
    # metadata, because some belong to `runner`, which this package may not import.
    for link in Engine._meta.get_fields(include_hidden=True):
        if isinstance(link, ForeignObjectRel) and link.on_delete is CASCADE:
            link.related_model._default_manager.filter(**{link.field.name: engine}).delete()
    kept = ("id", "pool_id", "given_family", "series", "rating", "initial_rating", "created_at")
    values = {name: getattr(engine, name) for name in kept}
    Engine(**values, name=engine.imported_as, enabled=False).save()


def matches_to_delete(engine: Engine) -> MatchQuerySet:
    """Return the matches that removing `engine` would delete. Any valid one forbids removal."""
    matches = Match.objects.involving(engine.pk)
    return matches.exclude(kind=Match.Kind.IMPORTED) if engine.imported_as else matches


def blocking_merge(engine: Engine) -> Engine | None:
    """Return the merged engine that blocks the removal of `engine`, or None.

    That is `engine` itself if it is merged into another, or else an engine that is merged into it.
    The latter does not block an imported player, which only loses its command.
    """
    if engine.merged_into_id:
        return engine
    return None if engine.imported_as else engine.merged.first()


def require_removable(engine: Engine) -> None:
    """Raise `ConflictError` if `engine` is playing, is in a merge, or has results to keep."""
    if merged := blocking_merge(engine):
        raise ConflictError(
            f"{merged} is merged into {merged.merged_into_id}.",
            Remedy("part them first", "unmerge", engine=merged),
        )
    matches = matches_to_delete(engine)
    if played := matches.valid().count():
        raise ConflictError(
            f"{engine} has {count(played, 'valid game')}, which others' ratings rest on.",
            Remedy("give it no more", "disable", engine=engine),
        )
    if screen := Run.objects.filter(kind=Run.Kind.SCREEN, gate__new=engine).first():
        raise ConflictError(
            f"{engine} is the merge of {str(screen).lower()}, whose games stay.",
            Remedy("give it no more", "disable", engine=engine),
        )
    finished = SpeedTest.objects.filter(run__status=Run.Status.FINISHED)
    if measured := finished.involving(engine.pk).first():
        raise ConflictError(
            f"{engine} is in the speed test of run {measured.pk}, whose result stays.",
            Remedy("give it no more games", "disable", engine=engine),
        )
    if shard := Shard.objects.listed().filter(engine=engine).first():
        raise ConflictError(
            f"{engine} has played the games of self-play run {shard.run_id}, which name it.",
            Remedy("give it no more games", "disable", engine=engine),
        )
    if playing := matches.leased().first():
        raise ConflictError(
            f"{engine} is playing match {playing.pk}. Try again when that is over.",
            Remedy("stop all its games", "command", words=f"disable {engine} --abort-open"),
            Remedy("stop that one", "abort_match", match=playing.pk),
        )


def _delete_matches(engine: Engine) -> set[int]:
    """Delete the engine's matches, and return their IDs.

    They are aborted first, which takes them out of every tally.
    """
    matches = matches_to_delete(engine)
    ids = set(matches.values_list("pk", flat=True))
    batches = list(Batch.objects.live().filter(pk__in=matches.values("batch")))
    closing.take_out(matches.locked(), "")
    matches.delete()
    for batch in batches:
        if not batch.matches.exists():
            batch.close(Batch.Status.CANCELLED)
    return ids


def _forget_in_runs(engine: Engine, matches: set[int]) -> None:
    """Abort the runs that focus on `engine`, and clear references to it from the others.

    `matches` are the IDs of its deleted matches.
    """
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


def _delete_tallies(engine_ids: Collection[str]) -> None:
    either_side = Q(white__in=engine_ids) | Q(black__in=engine_ids)
    for model in (PairTally, ResultTally, OpeningCursor):
        model._default_manager.filter(either_side).delete()
    EngineTally.objects.filter(engine__in=engine_ids).delete()


def undo_import(run: Run, reason: str, effects: Effects) -> None:
    """Delete an import's games, so that its file can be imported again, and abort its run.

    Imported players that nothing else refers to are deleted too. What was deleted is recorded in
    `effects`. The caller holds the pool's lock. Raise `ConflictError` if a later import skipped
    games because this one had them.
    """
    if later := Import.objects.filter(extends=run).exclude(run=run).order_by("run").last():
        raise ConflictError(
            f"{later.run} passed over results that {str(run).lower()} holds, and would not find "
            "them again.",
            Remedy("undo that one first", "abort_run", run=later.run_id),
        )
    games, pool = run.matches.all(), run.pool
    players = [engine.pk for engine in games.players()]
    twins = Match.objects.filter(fingerprint__in=games.values("fingerprint")).exclude(run=run)
    fingerprints = set(twins.values_list("fingerprint", flat=True))
    effects.taken_out[run][Match.Status.COMPLETED] = run.played
    tallies.remove(games)
    for some in bulk.in_parts(Match.objects.all(), "pk", list(games.values_list("pk", flat=True))):
        some.only("pk").delete()
    repeats.review(pool, filter(None, fingerprints))
    DayTally.objects.filter(pool=pool, **dict.fromkeys(DayTally.COUNTS, 0)).delete()
    run.imports.all().delete()
    run.aliases.all().delete()
    chunks = bulk.in_parts(Engine.objects.all(), "pk", players)
    idle = [list(_idle(some, pool).values_list("pk", flat=True)) for some in chunks]
    # All tallies are deleted first, because SQLite scans the remaining tallies for each engine that
    # it deletes.
    for ids in idle:
        _delete_tallies(ids)
    for ids in idle:
        Engine.objects.filter(pk__in=ids).delete()
        effects.removed_players += ids
    run.status = Run.Status.ACTIVE
    run.stop(Run.Status.ABORTED, reason)
    effects.aborted_runs.append(run)


def _idle(engines: QuerySet[Engine], pool: Pool) -> QuerySet[Engine]:
    """Filter `engines` down to the imported players that nothing else refers to."""
    uses = [Match.objects.filter(**{side: OuterRef("pk")}) for side in SIDES]
    uses_too = (
        Reign.objects.filter(engine=OuterRef("pk")),
        Engine.objects.filter(parent=OuterRef("pk")),
        Engine.objects.filter(merged_into=OuterRef("pk")),
    )
    unused = [~Exists(rows) for rows in (*uses, *uses_too)]
    return engines.filter(*unused, command="", merged_into=None).exclude(pk__in=dict(pool.anchors))
