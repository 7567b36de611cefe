"""How far each rating has moved between two fits of one list."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from statistics import fmean
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .fit import Fitted


def between(
    earlier: Mapping[str, "Fitted"], now: Mapping[str, "Fitted"], anchors: Collection[str]
) -> dict[str, float]:
    """Return the change of each engine that both fits have on one scale.

    An anchor with games in the earlier fit gives both fits the same level. Otherwise each has the
    level of its own mean, which a strong newcomer would move for everybody. The earlier ratings
    are then shifted so that the changes average zero, weighted by the earlier games.

    Where groups have been joined since, only the first of them was on the present group's scale.
    """
    groups = defaultdict(list)
    for engine in earlier.keys() & now.keys():
        groups[now[engine].group].append(engine)
    changes: dict[str, float] = {}
    for members in groups.values():
        first = min(earlier[engine].group for engine in members)
        moved = {
            engine: now[engine].rating - earlier[engine].rating
            for engine in members
            if earlier[engine].group == first
        }
        is_anchored = any(anchor in moved for anchor in anchors)
        weights = [earlier[engine].games for engine in moved]
        shift = 0 if is_anchored else fmean(moved.values(), weights)
        changes |= {engine: move - shift for engine, move in moved.items()}
    return changes
