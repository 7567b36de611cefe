"""Resolve the conditions that a user gave, and check that the pool and its engines support them."""

from collections.abc import Iterable, Sequence

from registry.conditions import Conditions, Given, as_flags, merge, search_limit
from registry.errors import ConflictError, InvalidError, Remedy
from registry.models import Engine, Pool
from registry.programs import controllers
from registry.services import books, pools


def resolve(pool: Pool, given: Given, engines: Iterable[Engine] = ()) -> Conditions:
    """Return the conditions that result from applying `given` over the pool's.

    Raise InvalidError or ConflictError for anything that the game, the controller or one of
    `engines` would silently ignore.
    """
    conditions = Conditions.resolve(pool.conditions, given)
    books.require_playable(conditions, pool.game)
    engines = list(engines)
    pools.require_fitting(pool, engines)
    require_limit_played(engines, given)
    if pool.spec.has_controller:
        stated = merge(pool.conditions, given)
        controllers.require_seen(pool, stated)
        controllers.require_limit(pool, stated)
        controllers.require_engines_seen(pool, engines)
    else:
        require_limits_honoured(pool, engines, conditions)
    return conditions


def require_limit_played(engines: Sequence[Engine], given: Given) -> None:
    """Raise InvalidError if `given` has a search limit that every engine overrides with another."""
    limit = search_limit(merge({}, given))
    if limit and engines and all(engine.limit not in ({}, limit) for engine in engines):
        limits = {engine.pk: as_flags(engine.limit) for engine in engines[:4]}
        own = ", ".join(f"{id} at {flags}" for id, flags in limits.items())
        raise InvalidError(
            f"{as_flags(limit)} would change nothing, because every engine plays at a limit of its "
            f"own: {own}. Leave it out, or use clones without their limits.",
            fields=list(limit),
        )


def require_limits_honoured(pool: Pool, engines: Iterable[Engine], conditions: Conditions) -> None:
    """Raise an error if an engine cannot keep to the search limit that it would play at.

    That is its own limit, or else that of `conditions`. GTP has no node or depth limit. An engine
    is refused for ignoring node limits only once a probe has shown that it does.
    """
    ignoring, stored, has_gtp = [], conditions.stored(), "gtp" in pool.spec.protocols
    for engine in engines:
        if engine.limit:
            Conditions(**engine.limit).require_playable(pool.game)
        speaks_gtp = has_gtp and not engine.agent
        if speaks_gtp and (name := min(engine.limit_under(stored))) in ("nodes", "depth"):
            limit = Remedy("limit the time", "field", name="movetime")
            raise ConflictError(
                f"{engine} speaks GTP, which has no {name.rstrip('s')} limit.", limit
            )
        if engine.honours_nodes is False and "nodes" in engine.limit_under(stored):
            ignoring.append(engine.pk)
    if ignoring := list(dict.fromkeys(ignoring)):
        verb = "ignores" if len(ignoring) == 1 else "ignore"
        raise ConflictError(
            f"{' and '.join(ignoring)} {verb} --nodes, which would be unfair to the others.",
            Remedy("limit the time", "field", name="movetime"),
            Remedy("set a clock", "field", name="tc"),
            Remedy("limit the depth", "field", name="depth"),
            Remedy("leave it out", "disable", engine=ignoring[0]),
            fields=["nodes"],
        )
