"""From the conditions that somebody named to ones that this pool and these engines can honour."""

from collections.abc import Iterable

from registry import controllers
from registry.conditions import Conditions, Given, merge
from registry.errors import ConflictError, Remedy
from registry.models import Engine, Pool
from registry.services import books, pools


def resolve(pool: Pool, given: Given, engines: Iterable[Engine] = ()) -> Conditions:
    """`given` over the pool's conditions. Refuses whatever would be silently ignored."""
    conditions = Conditions.resolve(pool.conditions, given)
    books.require_playable(conditions, pool.game)
    engines = list(engines)
    pools.require_fitting(pool, engines)
    if pool.spec.has_controller:
        stated = merge(pool.conditions, given)
        controllers.require_seen(pool, stated)
        controllers.require_limit(pool, stated)
        controllers.require_engines_seen(pool, engines)
    else:
        require_limits_honoured(pool, engines, conditions)
    return conditions


def require_limits_honoured(pool: Pool, engines: Iterable[Engine], conditions: Conditions) -> None:
    """Each engine's own limit or else that of the conditions, as far as they have been tried."""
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
    if ignoring:
        verb = "ignores" if len(ignoring) == 1 else "ignore"
        raise ConflictError(
            f"{' and '.join(ignoring)} {verb} --nodes, which would be unfair to the others.",
            Remedy("limit the time", "field", name="movetime"),
            Remedy("set a clock", "field", name="tc"),
            Remedy("limit the depth", "field", name="depth"),
            Remedy("leave it out", "disable", engine=ignoring[0]),
            fields=["nodes"],
        )
