"""The request for a screen, which tests many patches at once, and a forecast of its builds."""

import secrets
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import MISSING, dataclass, replace
from typing import Any

from registry.errors import InvalidError
from registry.inputs.fields import declare, declare_options, declared
from registry.inputs.options import Option, changed_options, checked_option

from .base import FAILED, PASSED
from .requests import ExperimentRequest, require_pairs
from .screen import Patch, Screen
from .strength_requests import MOST_GAMES, CompareRequest, make_test, require_within_limit

MAX_PATCHES = 100
_CONFIRMATION_FIELDS = ("games", "sprt", "model", "alpha", "beta", "allow_forfeits", "options")
"""The fields that a screen passes on to the comparison that confirms its merge."""


def _as_in_comparison(name: str) -> Any:
    """Declare the field `name` as `CompareRequest` does, with the same default and help text."""
    about = declared(CompareRequest)[name]
    return declare(getattr(CompareRequest, name), **vars(about), kw_only=True)


@dataclass(frozen=True)
class ResolvedPatches:
    """The patches of a `ScreenRequest`, after their commits have been looked up in git."""

    patches: Sequence[Patch]
    clashes: Mapping[tuple[int, int], str]
    """For each two patches that cannot be on one side, by their indexes, the reason."""
    notes: Sequence[str]
    """Remarks about the patches, which the user sees before the screen starts."""
    host: str
    """The host that looked up the commits."""


@dataclass(frozen=True, kw_only=True)
class ScreenRequest(ExperimentRequest):
    """A request to test many patches of one base engine with the same games."""

    KIND, NOUN = "screen", "screen"
    ABOUT = "Test many patches with the same games. Exits 0 only if their merge is confirmed."
    STAGE_FIELDS = ("games", "sprt", "model", "alpha", "beta", "options", "preset")
    TAKES_USUAL_PRESET = True

    patches: Sequence[str] = declare(
        (), str, "NAME@REF", "a commit to test; NAME@try/* is every branch that matches", many=True
    )
    tries: Sequence[Option] = declare_options("a value of an option, to test as a patch")
    base: str = declare(MISSING, str, "BASE", "the engine that they patch", names="engine")
    sprt: tuple[float, float] | None = declare(
        None, float, "", "the bounds of each patch's SPRT", parts=("elo0", "elo1")
    )
    games: int | None = declare(
        None, int, "N", "the most for a stage; default: 100000 for each patch", advanced=True
    )
    model: str | None = _as_in_comparison("model")
    alpha: float | None = _as_in_comparison("alpha")
    beta: float | None = _as_in_comparison("beta")
    allow_forfeits: bool = declare(
        False, bool, "", "count a crash as a loss, and blame no patch for it", advanced=True
    )
    options: Sequence[Option] = _as_in_comparison("options")
    register: str = declare("", str, "NEW", "the ID for the merged engine", advanced=True)
    found: ResolvedPatches | None = None
    """The patches as looked up in git. It must be filled in before `experiment` is called."""

    @property
    def engines(self) -> list[str]:
        """The base's ID twice.

        The base stands in for the merged engine, which does not exist yet.
        """
        return [self.base, self.base]

    def experiment(self, engines: Sequence[str]) -> Screen:
        assert self.found
        if not self.sprt:
            raise InvalidError("Give the bounds with --sprt, such as 0 and 5.", fields=["sprt"])
        if self.games is not None:
            require_pairs(self.games)
            require_within_limit(self.games // len(self.found.patches))
        if all(patch.problem for patch in self.found.patches):
            problems = (f"{patch.name}: {patch.problem}" for patch in self.found.patches)
            raise InvalidError(f"No patch can be tested. {' '.join(problems)}")
        return Screen(
            games=self.games or MOST_GAMES * len(self.found.patches),
            base=engines[0],
            patches=list(self.found.patches),
            sprt=make_test(
                *self.sprt, self.model or CompareRequest.USUAL_MODEL, self.alpha, self.beta
            ),
            seed=secrets.randbits(31),
            clashes=[list(clash) for clash in self.found.clashes],
            options=[list(checked_option(*option)) for option in changed_options((), self.options)],
            allow_forfeits=self.allow_forfeits,
            host=self.found.host,
            register=self.register,
        )

    def followed_by(self, changes: Mapping[str, Any]) -> Any:
        """Return the request of the next stage, a comparison of the merged patches with the base.

        It has this request's SPRT settings and options, except where `changes` gives others.
        """
        same = {name: getattr(self, name) for name in _CONFIRMATION_FIELDS}
        confirmation = CompareRequest(self.base, self.base, **same)
        if self.games:
            confirmation = replace(confirmation, games=min(self.games, MOST_GAMES))
        return confirmation.followed_by(changes)


def builds_needed(screen: Screen) -> tuple[int, int]:
    """Estimate how many builds a machine makes before the first verdict, and how many in all.

    The estimate simulates a copy of `screen` in which every third patch passes.
    """
    trees: set[str] = set()
    at_first, simulated = 0, deepcopy(screen)
    state = simulated.state
    for verdict in (FAILED, FAILED, PASSED) * (3 * len(screen.patches) + 3):
        for number in range(len(state.trials) or simulated.rows):
            players = simulated.ask(state.first_pair + number) or ()
            trees.update(_tree(screen, player.merge) for player in players)
        if state.is_trying:
            state.pairs = 1
            for finding in state.findings:
                finding.is_tried = True
            simulated.plan()
            continue
        at_first = at_first or len(trees)
        if not (undecided := [n for n in state.playing if not state.findings[n].verdict]):
            break
        simulated.set_aside(undecided[0], verdict, "")
        if simulated.is_outdated():
            simulated.plan()
    return at_first, len(trees)


def _tree(screen: Screen, merge: str) -> str:
    """Return a key for the source tree of a `Patched.merge`, which is equal for equal trees.

    A commit that descends from the base is the same tree whether or not it is merged.
    """
    first, *rest = merge.split() or [""]
    return first if rest == ["unmerged"] and screen.patches[int(first)].is_on_base else merge
