"""Computes how far each rating has moved between two fits of the same rating list."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from statistics import fmean
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .fit import Fitted


def between(
    earlier: Mapping[str, "Fitted"], now: Mapping[str, "Fitted"], anchors: Collection[str]
) -> dict[str, float]:
    """Return each engine's rating change from the fit `earlier` to the fit `now`, by engine ID.

    Only engines that are in both fits are included. Each group of connected engines is handled
    separately. If it has one of the `anchors` in both fits, the fits are already on the same level.
    Otherwise each fit's level is its own mean, which a strong newcomer would shift for everybody.
    The changes are then shifted so that they average zero, weighted by the earlier games.

    If several earlier groups have since been joined, only the engines of the first are included,
    because the others were on different scales.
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
