"""From the conditions that somebody named to ones that this pool and these engines can honour."""

from collections.abc import Iterable

from registry import controllers
from registry.conditions import Conditions, Given, merge
from registry.errors import ConflictError, Remedy
from registry.models import Engine, Pool
from registry.services import books


def resolve(pool: Pool, given: Given, engines: Iterable[Engine] = ()) -> Conditions:
    """`given` over the pool's conditions. Refuses whatever would be silently ignored."""
    conditions = Conditions.resolve(pool.conditions, given)
    books.require_playable(conditions, pool.game)
    if pool.spec.has_controller:
        stated = merge(pool.conditions, given)
        controllers.require_seen(pool, stated)
        controllers.require_limit(pool, stated)
        controllers.require_engines_seen(pool, engines)
    elif conditions.nodes:
        require_node_limit_honoured(engines)
    return conditions


def require_node_limit_honoured(engines: Iterable[Engine]) -> None:
    """As far as they have been tried."""
    if ignoring := [engine.pk for engine in engines if engine.honours_nodes is False]:
        verb = "ignores" if len(ignoring) == 1 else "ignore"
        raise ConflictError(
            f"{' and '.join(ignoring)} {verb} --nodes, which would be unfair to the others.",
            Remedy("limit the time", "field", name="movetime"),
            Remedy("set a clock", "field", name="tc"),
            Remedy("limit the depth", "field", name="depth"),
            Remedy("leave it out", "disable", engine=ignoring[0]),
            fields=["nodes"],
        )
