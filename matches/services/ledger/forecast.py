"""Planning a rating run: which pairs of engines would make the fitted ratings most precise.

The plan is made from a rating list's results, and also estimates how many games are left. This
module reads no database. A pair is two games between the same engines. A group is a set of engines
that games connect, so that their ratings can be compared.
"""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from statistics import fmean, median

from matches.arrays import Indexes, Mask, Vector, np
from matches.pairing import informative
from matches.pairing.informative import Planner
from matches.rating import fit
from matches.rating.fit import POINTS, Anchors, Results
from matches.rating.sprt import Z95

UNKNOWN_VARIANCE = (1000 / POINTS) ** 2
"""The variance assumed for an engine without games, and for the level of an unconnected group."""
REFIT_AFTER = 0.05
"""A plan ends, for a new fit, once it adds this fraction to the list's games. It also ends once
it adds twice this fraction to any one engine's games."""
LONGEST_PLAN = 200
"""A plan for more than one wave ends at this many pairs, or at one for each engine if that is
more."""
FOREGONE = 0.005
"""A pair with less information than this is too one-sided to be useful: the weaker engine scores
about once in 400 games."""
WITHIN_REACH = 0.97
"""A target error is out of reach if the least possible error is above this fraction of it,
because it would take endless games."""
USUAL_INFORMATION = 0.4
"""What an evenly matched pair adds in practice to the precision of each of its two ratings."""

Ids = tuple[str, str]
"""The IDs of two engines."""


@dataclass(frozen=True)
class Field:
    """The input for a forecast: a rating list's results, and the engines that can add to them."""

    results: Results
    starts: Mapping[str, float]
    """Each engine's initial rating, by ID."""
    players: Collection[str]
    """The IDs of the engines that may play."""
    wanted: Collection[str]
    """The IDs of the engines whose ratings are to be made precise."""
    anchors: Anchors = field(default_factory=dict)
    parents: Mapping[str, str] = field(default_factory=dict)
    """Each engine's parent, whose rating is the first guess for an engine without games."""
    unplayed: Mapping[Ids, int] = field(default_factory=dict)
    """How many games each White and Black have scheduled that are not in `results` yet."""
    repeating: Collection[Ids] = ()
    """The pairs of engines whose games only repeat earlier ones, and so add nothing."""
    caps: Mapping[str, int] = field(default_factory=dict)
    """For each engine with a `max_parallel`, the most pairs that it may have in one wave."""
    dropped: Collection[str] = ()
    """The IDs of the engines whose ratings were wanted too, but which cannot play any more."""


@dataclass(frozen=True)
class Forecast:
    """The next pairs of a rating run, and how far the run is from its target error."""

    pairs: list[Ids]
    """The pairs to play before the next fit. The list is empty if the target is reached, if the
    unplayed games are expected to reach it, or if there is an `obstacle`."""
    worst: str
    """The ID of the wanted engine whose rating is least certain."""
    worst_error: float | None
    """The 95% error of `worst`. None while a wanted engine has no games, or is not connected to
    the others."""
    games_left: int = 0
    """The estimated games that the target error takes, besides the unplayed games."""
    obstacle: str = ""
    """Why the target error cannot be reached, or nothing more can be learned. Usually empty."""


def look_ahead(field: Field, wave: int, error: float | None = None, seed: int = 0) -> Forecast:
    """Fit the results in `field`, and plan the pairs of games that would tell the most.

    The plan narrows the ratings of the engines in `field.wanted`. `error` is their target 95% error
    in Elo, or None for no target. `wave` is the number of pairs to plan at least, unless fewer
    reach the target or the engines' `max_parallel` prevents it. If the target is out of reach, or
    games would only repeat, the result's `obstacle` says so and nothing may be planned.
    """
    state = _State(field)
    found = _look_ahead(state, wave, error, seed)
    if not field.dropped:
        return found
    worst, worst_error = state.worst([*field.wanted, *field.dropped])
    obstacle = found.obstacle
    if error and not obstacle and (worst_error is None or worst_error > error):
        obstacle = (
            f"{worst if worst in field.dropped else min(field.dropped)} was left out or disabled, "
            "so its rating is not as sure as was asked."
        )
    return replace(found, worst=worst, worst_error=worst_error, obstacle=obstacle)


def _look_ahead(state: "_State", wave: int, error: float | None, seed: int) -> Forecast:
    field = state.field
    worst, worst_error = state.worst(field.wanted)
    if error and worst_error is not None and worst_error <= error:
        return Forecast([], worst, worst_error)
    target = (error / state.scale) ** 2 if error else 0.0
    floor = state.floor() if error else np.zeros(len(state.ids))
    if error and (obstacle := state.out_of_reach(floor, target)):
        return Forecast([], worst, worst_error, obstacle=obstacle)
    for (white, black), games in field.unplayed.items():
        if white in state.index and black in state.index:
            informative.downdate(
                state.ratings, state.covariance, *state.places(white, black), games
            )
            state.join(*state.places(white, black))
    before = state.covariance.diagonal().copy()
    # Engines that will reach the target get no more games for their own sake. If all seem to have
    # reached it although the fit disagrees, all stay in the plan.
    unsure = state.wanted & (before > target)
    if not unsure.any() and field.unplayed:
        return Forecast([], worst, worst_error)
    unsure = unsure if unsure.any() else state.wanted
    pairs, weights, after = _plan(state, unsure, target, wave, seed)
    if not pairs:
        return Forecast([], worst, worst_error, obstacle=_REPEATS)
    if error and worst_error is not None and median(weights) < FOREGONE:
        one, other = pairs[weights.index(min(weights))]
        obstacle = f"{one} and {other} are too far apart. It takes an engine between them."
        return Forecast([], worst, worst_error, obstacle=obstacle)
    left = 0
    if error:
        now, then, goal = (_precision(v, floor)[unsure] for v in (before, after, target))
        gained = (then - now).sum() / len(pairs) if worst_error else 2 * USUAL_INFORMATION
        left = 2 * max(len(pairs), math.ceil((goal - now).sum() / max(gained, 1e-9)))
    return Forecast(pairs, worst, worst_error, left)


_REPEATS = (
    "The games repeat earlier ones, and repeats are not evidence. It takes a larger opening book, "
    "or a {seed} in the commands."
)


def _precision(variance: Vector | float, floor: Vector) -> Vector:
    """Return the inverse of the part of `variance` above `floor`, which games can remove."""
    return 1 / np.maximum(variance - floor, 1e-12)


def _plan(
    state: "_State", unsure: Mask, target: float, wave: int, seed: int
) -> tuple[list[Ids], list[float], Vector]:
    """Choose pairs greedily, and return them, their information, and the variances after them.

    The pairs narrow the ratings in the mask `unsure`, until their variances are down to `target` or
    a new fit is due. Pairs that connect two groups come first, and `state` records the groups as
    joined.
    """
    rng = np.random.default_rng(abs(seed))
    first, second = informative.candidates(state.ratings, state.playable, state.group, rng)
    planner = Planner(state.ratings, state.covariance, unsure, first, second)
    most = min(REFIT_AFTER * state.games.sum() / 4, max(LONGEST_PLAN, len(state.ids)))
    caps = np.array([state.field.caps.get(id, math.inf) for id in state.ids])
    planned, weights = np.zeros(len(state.ids)), []
    pairs: list[Ids] = []
    while True:
        # A capped engine gets at most its cap of pairs for each wave in the plan.
        free = planned < caps * (len(pairs) // wave + 1)
        allowed = free[first] & free[second]
        joining = allowed & state.apart(first, second)
        if not (found := planner.best(joining if joining.any() else allowed)):
            break
        planned[list(found)] += 1
        outgrown = (planned[list(found)] > 1 + REFIT_AFTER * state.games[list(found)]).any()
        if len(pairs) >= wave and not joining.any() and (outgrown or len(pairs) >= most):
            break
        weights.append(planner.add(*found))
        pairs.append((state.ids[found[0]], state.ids[found[1]]))
        state.join(*found)
        if (planner.covariance.diagonal()[unsure] <= target).all():
            break
    return pairs, weights, planner.covariance.diagonal()


class _State:
    """The fitted ratings and their covariance, for every engine that has games or may get some.

    The arrays are in the order of `ids`. The covariance is relative to the anchors, or else to the
    mean of the listed engines.
    """

    def __init__(self, field: Field) -> None:
        solution = fit.solve(field.results, field.starts, field.anchors)
        self.field, self.fitted = field, solution.fit.ratings
        self.ids = [*solution.ids, *sorted({*field.players, *field.wanted} - self.fitted.keys())]
        self.index = {id: i for i, id in enumerate(self.ids)}
        self.scale = Z95 * POINTS * math.sqrt(solution.variance_factor)
        self.games = np.array(
            [self.fitted[id].games if id in self.fitted else 0 for id in self.ids]
        )
        self.ratings = np.array(self._guesses()) / POINTS
        self.wanted, self.plays = self._mask(field.wanted), self._mask(field.players)
        self.anchored = self._mask(field.anchors)
        self.playable = np.outer(self.plays, self.plays) & ~np.eye(len(self.ids), dtype=bool)
        for pair in field.repeating:
            if set(pair) <= self.index.keys():
                i, j = self.places(*pair)
                self.playable[i, j] = self.playable[j, i] = False
        # An engine without games is a group of its own, and all anchors are in one.
        self.group = np.array(
            [self.fitted[id].group if id in self.fitted else -i - 1 for id, i in self.index.items()]
        )
        if self.anchored.any():
            self.group[self.anchored] = self.group[self.anchored][0]
        self.listed = self._listed()
        self.covariance = self._about_reference(solution.covariance)
        self._joined = self.group.copy()

    def places(self, first: str, second: str) -> tuple[int, int]:
        return self.index[first], self.index[second]

    def join(self, i: int, j: int) -> None:
        """Record that a planned game connects the groups of the engines at indexes `i` and `j`."""
        self._joined[self._joined == self._joined[j]] = self._joined[i]

    def apart(self, first: Indexes, second: Indexes) -> Mask:
        """Return, for each k, whether `first[k]` against `second[k]` would connect two groups.

        Only groups that need to be connected count, and only if no played or planned game connects
        them yet.
        """
        listed = np.isin(self._joined, self._joined[self.listed])
        apart: Mask = listed[first] & listed[second] & (self._joined[first] != self._joined[second])
        return apart

    def worst(self, among: Collection[str]) -> tuple[str, float | None]:
        """Return the least certain engine of `among`, with its 95% error as on the leaderboard.

        The error is None if that engine has no games, or if the list is not connected.
        """
        wanted = sorted(among, key=lambda id: self.index.get(id, len(self.ids)))
        if unrated := [
            id for id in wanted if id not in self.fitted and id not in self.field.anchors
        ]:
            return unrated[0], None
        errors = {id: self.fitted[id].error95 if id in self.fitted else 0.0 for id in wanted}
        worst = max(errors, key=errors.__getitem__)
        return worst, errors[worst] if len(set(self.group[self.listed])) == 1 else None

    def floor(self) -> Vector:
        """Return the variance that each rating would keep after endless games of playable pairs."""
        everyone_meets = self.playable.sum() == len(self.ids) * (len(self.ids) - 1)
        if everyone_meets:
            return np.zeros(len(self.ids))
        return informative.least_variances(self.covariance, self.playable)

    def out_of_reach(self, floor: Vector, target: float) -> str:
        """Return why a wanted rating cannot reach the variance `target`, or an empty string.

        `floor` is what the method `floor` returns. A wanted rating is that of an engine in
        `field.wanted`.
        """
        blocked = self.wanted & (floor > WITHIN_REACH**2 * target)
        if not (blocked & (self.covariance.diagonal() > target)).any():
            return ""
        if self.field.repeating:
            return _REPEATS
        worst = int(np.where(blocked, floor, 0).argmax())
        idle = [self.ids[i] for i in np.flatnonzero(self.listed & ~self.plays)]
        named = ", ".join(idle[:5]) + (f" and {len(idle) - 5} more" if idle[5:] else "")
        least = self.scale * math.sqrt(floor[worst])
        limit = "cannot be joined to the list"
        if floor[worst] < UNKNOWN_VARIANCE / 2:
            limit = f"cannot get below ±{least:.0f}"
        return (
            f"{self.ids[worst]} {limit} without games of {named}, which cannot play. Enable them, "
            "or make an engine that can play the anchor."
        )

    def _mask(self, ids: Collection[str]) -> Mask:
        chosen = set(ids)
        return np.array([id in chosen for id in self.ids])

    def _guesses(self) -> list[float]:
        """Return a rating for each engine in `ids`.

        An engine without games gets that of its nearest rated ancestor, or else the mean rating.
        """
        known = {id: fitted.rating for id, fitted in self.fitted.items()} | dict(self.field.anchors)
        middle = fmean(known.values()) if known else 0.0
        guesses = []
        for id in self.ids:
            ancestor: str | None = id
            # Parents can form a cycle: a gate's winner has its opponent as its parent, and that
            # opponent may be the winner's own clone.
            visited = set()
            while ancestor and ancestor not in known:
                visited.add(ancestor)
                ancestor = self.field.parents.get(ancestor)
                if ancestor in visited:
                    ancestor = None
            guesses.append(known[ancestor] if ancestor else middle)
        return guesses

    def _listed(self) -> Mask:
        """Return a mask of the engines that must end up connected in one group.

        Other engines without games are only possible opponents.
        """
        needed = self.wanted | self.anchored | (self.plays & (self.games > 0))
        listed = np.isin(self.group, self.group[needed])
        return listed if listed.sum() > 1 else listed | self.plays

    def _about_reference(self, fitted: Vector) -> Vector:
        """Extend the `fitted` covariance to all engines, and centre it on the reference.

        The reference is the mean of the anchors, or else of the listed engines.
        """
        covariance = UNKNOWN_VARIANCE * (self.group[:, None] == self.group)
        covariance[: len(fitted), : len(fitted)] += fitted
        if len(rated := np.flatnonzero(self.anchored & (self.games > 0))):
            # All anchors move together, so each takes the covariance of the first one with games.
            source = np.where(self.anchored, rated[0], np.arange(len(self.ids)))
            covariance = covariance[np.ix_(source, source)]
        reference = self.anchored if self.anchored.any() else self.listed
        shared = covariance[reference].mean(axis=0)
        centred: Vector = covariance - shared - shared[:, None] + shared[reference].mean()
        return centred
