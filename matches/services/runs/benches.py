"""Set, reset and require the bench of a build.

A build's bench is the number of nodes that its bench command must count on every host. It is
"stated" if a user or a commit message gave it. Otherwise it is the first host's count.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from django.db import transaction
from django.db.models import Max, Q

from matches.models import Match, Run
from registry.errors import ArenaError, ConflictError, InvalidError, Remedy
from registry.models import Build, Engine, Source
from registry.models.sources import STATED, USER
from registry.services.audit import Actor
from registry.services.networks import files_of

MAX_BENCH = 2**53
_replaced: ContextVar[list[tuple[Build, int]]] = ContextVar("replaced")
"""The builds whose bench this request has changed, for `undone_if_refused`.

Each entry has the build as it was before, and the ID of the latest match at that time.
"""


def state(counts: Iterable[tuple[Engine, int]], *, actor: Actor) -> None:
    """Set the bench of each engine's build to the node count that `counts` gives for it.

    Every host must then count that many nodes before it plays the engine. Raise, before changing
    anything, if one build gets two counts or if its count may not change: it is shared with a
    parent engine, a host has measured it, or a valid game or an active run relies on it.
    """
    by_build: dict[int, tuple[Engine, int]] = {}
    for engine, nodes in counts:
        build = _build_of(engine, nodes)
        if by_build.setdefault(build.pk, (engine, nodes))[1] != nodes:
            raise InvalidError("Both sides are one build, which has one bench. Give one count.")
        if build.bench != nodes:
            _require_changeable(engine, build, nodes)
    for engine, nodes in by_build.values():
        build = _build_of(engine, nodes)
        if build.bench != nodes or build.bench_origin not in STATED:
            last_match = Match.objects.aggregate(last=Max("pk"))["last"] or 0
            _replaced.get([]).append((build, last_match))
            reset(engine, nodes, actor=actor)


def _require_changeable(engine: Engine, build: Build, nodes: int) -> None:
    """Raise `ConflictError` if another engine, a host or a run relies on the build's bench."""
    parent = engine.parent
    if parent and parent.build_id == build.pk and files_of(parent) != files_of(engine):
        raise ConflictError(
            f"The bench of {engine} does not read its other file, so it is that of {parent}. Leave "
            "the count out."
        )
    if build.bench is None:
        return
    in_use = Q(status__in=Match.VALID) | Q(run__status=Run.Status.ACTIVE)
    if build.bench_origin not in STATED or _has_matches(build, in_use):
        drop = Remedy("if it is wrong, drop it", "reset_bench", engine=engine, source=build.source)
        raise ConflictError(
            f"The bench of {engine} is {build.bench}, from {build.bench_origin}, and not {nodes}.",
            drop,
        )


def _has_matches(build: Build, which: Q) -> bool:
    """Return whether any engine of `build` has a match that meets the condition `which`."""
    return any(
        Match.objects.involving(engine.pk).filter(which).exists() for engine in build.engines.all()
    )


@contextmanager
def undone_if_refused() -> Iterator[None]:
    """Restore the benches that `state` changes in this block, if the request is then refused.

    A refusal is an `ArenaError` or `SystemExit`. A build keeps its new bench if a game has been
    scheduled for it since the change.
    """
    replaced: list[tuple[Build, int]] = []
    token = _replaced.set(replaced)
    try:
        yield
    except (ArenaError, SystemExit):
        for earlier, last_match in reversed(replaced):
            if not _has_matches(earlier, Q(pk__gt=last_match)):
                before = {"bench": earlier.bench, "bench_origin": earlier.bench_origin}
                Build.objects.filter(pk=earlier.pk).update(**before)
        raise
    finally:
        _replaced.reset(token)


@transaction.atomic
def reset(engine: Engine, nodes: int | None, *, actor: Actor) -> str:
    """Set the bench of the engine's build to `nodes`, and return a sentence for the user.

    None clears the bench, so that the commit message or the next host to play it sets it. Unlike
    `state`, this changes a bench even if games rely on it.
    """
    build = _build_of(engine, nodes)
    before, build.bench, build.bench_origin = build.bench, nodes, USER if nodes else ""
    build.save(update_fields=["bench", "bench_origin"])
    actor.log("set bench", f"engine {engine}", f"from {before or 'none'} to {nodes or 'none'}")
    if nodes:
        return f"Every host must now count {nodes} nodes for {engine}."
    return f"The bench of {engine} is open again, for its commit message or the next host to set."


def _build_of(engine: Engine, nodes: int | None) -> Build:
    """Return the engine's build, freshly read. Raise if it has no bench or `nodes` is invalid."""
    if nodes is not None and not 0 < nodes <= MAX_BENCH:
        raise InvalidError(f"A bench is a count of nodes above 0, unlike {nodes}.")
    if not engine.build or not engine.build.bench_command:
        raise InvalidError(f"{engine} has no bench, because no source with a --bench builds it.")
    return Build.objects.get(pk=engine.build.pk)


def require_stated(engines: Iterable[Engine]) -> None:
    """Raise `InvalidError` for an engine whose source requires a stated bench that it lacks."""
    for engine in engines:
        build, source = engine.build, Source.objects.of(engine)
        if not (build and source and source.require_bench and build.bench_command):
            continue
        if build.bench_origin not in STATED and not build.is_snapshot:
            raise InvalidError(
                f"Source {source} requires a bench for every commit, and none is stated for "
                f"{engine}. Write `Bench: N` in the commit message, or give a comparison "
                "--new-bench or --base-bench.",
                fields=["new_bench", "base_bench"],
            )
