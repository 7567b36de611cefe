"""The bench of a build as its users state it, reset it, or are required to give it."""

from collections.abc import Iterable

from django.db import transaction

from matches.models import Match
from registry.errors import ConflictError, InvalidError, Remedy
from registry.models import Build, Engine, Source
from registry.models.sources import STATED, USER
from registry.services.audit import Actor

MAX_BENCH = 2**53


def state(engine: Engine, nodes: int, *, actor: Actor) -> None:
    """Make every host count so many nodes before it plays this engine.

    A count that a host has found, or with which games were played, is not changed in passing.
    """
    build = _build_of(engine, nodes)
    if build.bench not in (None, nodes):
        games = (Match.objects.involving(one.pk).decided() for one in build.engines.all())
        if build.bench_origin not in STATED or any(one.exists() for one in games):
            raise ConflictError(
                f"The bench of {engine} is {build.bench}, from {build.bench_origin}, and not "
                f"{nodes}. A file that only an option names is not read by the bench.",
                Remedy(
                    "if that count is wrong, drop it",
                    "reset_bench",
                    engine=engine,
                    source=build.source,
                ),
            )
    if build.bench != nodes or build.bench_origin not in STATED:
        reset(engine, nodes, actor=actor)


@transaction.atomic
def reset(engine: Engine, nodes: int | None, *, actor: Actor) -> str:
    """Put this count in place of the build's. Without one, the next host to play it sets it.

    Return a sentence that tells what holds now.
    """
    build = _build_of(engine, nodes)
    before, build.bench, build.bench_origin = build.bench, nodes, USER if nodes else ""
    build.save(update_fields=["bench", "bench_origin"])
    actor.log("set bench", f"engine {engine}", f"from {before or 'none'} to {nodes or 'none'}")
    if nodes:
        return f"Every host must now count {nodes} nodes for {engine}."
    return f"The bench of {engine} is open again, for its commit message or the next host to set."


def _build_of(engine: Engine, nodes: int | None) -> Build:
    if nodes is not None and not 0 < nodes <= MAX_BENCH:
        raise InvalidError(f"A bench is a count of nodes above 0, unlike {nodes}.")
    if not engine.build or not engine.build.bench_command:
        raise InvalidError(f"{engine} has no bench, because no source with a --bench builds it.")
    return Build.objects.get(pk=engine.build.pk)


def require_stated(engines: Iterable[Engine]) -> None:
    """Refuse a commit whose source requires a stated bench and that has none."""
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
