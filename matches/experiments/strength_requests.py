"""The requests for a gate and for a comparison, and how each becomes a `StrengthTest`.

A gate tests a candidate against the pool's champion, for the title. A comparison tests any two
engines, and changes neither the title nor their Elo.
"""

from collections.abc import Mapping, Sequence
from dataclasses import MISSING, dataclass, replace
from fractions import Fraction
from typing import Any, ClassVar, Self

from matches.rating.sprt import MODELS, Sprt
from registry.errors import InvalidError, TooLargeError
from registry.inputs.fields import declare, declare_options
from registry.inputs.options import Option, changed_options, checked_option

from .base import Pairing, Player
from .fixed import FixedCount, FixedRule
from .requests import ExperimentRequest
from .sprt import SprtTest
from .strength import StrengthTest

FIXED_GAMES = 400
"""The default number of games of a gate that runs no SPRT."""
MOST_GAMES = 100_000
"""The maximum number of games that a test may ask for. It is also an SPRT's default limit."""
DEFAULT_THRESHOLD = 0.55
MAX_ODDS = 1000
_SPRT_FIELDS = ("sprt", "model", "alpha", "beta")


def make_test(
    elo0: float, elo1: float, model: str | None, alpha: float | None, beta: float | None
) -> Sprt:
    """Return the `Sprt` of `elo0` against `elo1`, with its defaults for arguments that are None.

    Raise InvalidError if such a test cannot be run.
    """
    named = {"model": model, "alpha": alpha, "beta": beta}
    try:
        test = Sprt(elo0, elo1, **{k: v for k, v in named.items() if v is not None})  # type: ignore[arg-type]
        # Only computing an LLR reveals a bound that is too large for the normalized model.
        test.llr([1] * 5)
    except ValueError as error:
        raise InvalidError(str(error)) from None
    return test


def require_within_limit(games: int) -> None:
    """Raise TooLargeError if `games` is above `MOST_GAMES`."""
    if games > MOST_GAMES:
        raise TooLargeError(f"A test is given at most {MOST_GAMES:,} games, not {games:,}.")


def _model(default: str) -> Any:
    """Declare the field for the SPRT's Elo model. `default` appears only in its help text."""
    about = f"the bounds' scale; default: {default}"
    return declare(None, str, "", about, choices=MODELS, advanced=True, kw_only=True)


def _artifacts(side: str) -> Any:
    """Declare the field for the files that replace artifacts of the new or the base `side`."""
    about = f"another file for the {side} side, such as a network"
    return declare((), str, "[NAME=]FILE", about, many=True, maintainer=True)


def _bench(side: str) -> Any:
    """Declare the field for the expected bench node count of the new or the base `side`."""
    about = f"the nodes that the {side} side's bench must count"
    return declare(None, int, "N", about, low=1, maintainer=True, advanced=True)


@dataclass(frozen=True, kw_only=True)
class StrengthRequest(ExperimentRequest):
    """The fields that a gate and a comparison share. None in a field stands for its default."""

    USUAL_MODEL: ClassVar[str]
    """The SPRT's Elo model if the request names none."""
    STAGE_FIELDS: ClassVar[tuple[str, ...]] = ("games", *_SPRT_FIELDS, "preset")

    games: int | None = declare(
        None, int, "N", "how many games; for an SPRT the most, by default 100000"
    )
    sprt: tuple[float, float] | None = declare(
        None, float, "", "run an SPRT between these bounds", parts=("elo0", "elo1")
    )
    model: str | None = _model("logistic")
    alpha: float | None = declare(
        None, float, "A", "chance to pass at elo0; default: 0.05", advanced=True
    )
    beta: float | None = declare(
        None, float, "B", "chance to fail at elo1; default: 0.05", advanced=True
    )
    allow_forfeits: bool = declare(
        False, bool, "", "let the verdict stand however many games are forfeited", advanced=True
    )
    manual: bool = declare(
        False, bool, "", "leave the games to `report` or outside controllers", advanced=True
    )

    def experiment(self, engines: Sequence[str]) -> StrengthTest:
        require_within_limit(self.games or 0)
        new, base = self.players(*engines)
        shared: dict[str, Any] = {"new": new, "base": base, "allow_forfeits": self.allow_forfeits}
        shared["typed"] = self.typed_sides
        if self.sprt:
            test = make_test(*self.sprt, self.model or self.USUAL_MODEL, self.alpha, self.beta)
            games = MOST_GAMES if self.games is None else self.games
            return SprtTest(games=games, sprt=test, **shared)
        if (self.model, self.alpha, self.beta) != (None, None, None):
            raise InvalidError("The model, alpha and beta belong to an SPRT. Give its bounds too.")
        return self.without_sprt(**shared)

    @property
    def typed_sides(self) -> Sequence[str]:
        """The names of the new side and the base as the user typed them, or "" where unknown."""
        return self.typed.get("candidate", ""), self.typed.get("against", "")

    def players(self, new: str, base: str) -> Pairing:
        """Return the test's two players for the engine IDs `new` and `base`.

        `experiment` calls this. A subclass overrides it to give the sides options or odds.
        """
        return Player(new), Player(base)

    def without_sprt(self, **shared: Any) -> StrengthTest:
        """Build the test for a request that gives no SPRT bounds, or raise InvalidError.

        `experiment` calls this. `shared` holds the arguments that every `StrengthTest` takes.
        """
        raise NotImplementedError


@dataclass(frozen=True)
class GateRequest(StrengthRequest):
    """A request to test a candidate against the champion, by a fixed win rate or an SPRT."""

    KIND, NOUN, USUAL_MODEL = "gate", "gate", "logistic"
    ABOUT = "Test a candidate against the champion. Exits 0 only if it is promoted."
    STAGE_FIELDS = (*StrengthRequest.STAGE_FIELDS, "threshold", "stop_early")

    candidate: str = declare(MISSING, str, "CANDIDATE", "the engine to test", names="engine")
    against: str | None = declare(
        None, str, "ID", "the opponent; default: the pool's champion", names="engine"
    )
    games: int | None = declare(
        None, int, "N", "how many; default: 400, or for an SPRT at most 100000", kw_only=True
    )
    stop_early: bool = declare(
        False, bool, "", "without an SPRT, stop once the remaining games cannot change the verdict"
    )
    threshold: float | None = declare(
        None, float, "RATE", "the win rate to beat; default: 0.55", advanced=True
    )
    k_factor: float | None = declare(
        None, float, "K", "the K of the candidate's Elo change; default: 32", advanced=True
    )
    again: bool = declare(
        False, bool, "", "start a gate even if the same one is running or decided", advanced=True
    )
    no_rating_games: bool = declare(
        False, bool, "", "play no fresh games to rate a candidate that passes", advanced=True
    )

    def experiment(self, engines: Sequence[str]) -> StrengthTest:
        if self.sprt and (self.threshold is not None or self.stop_early):
            raise InvalidError("An SPRT stops by itself and has no threshold. Leave those out.")
        return super().experiment(engines)

    def without_sprt(self, **shared: Any) -> StrengthTest:
        threshold = DEFAULT_THRESHOLD if self.threshold is None else self.threshold
        if not 0 < threshold < 1:
            raise InvalidError(
                f"The threshold is a win rate between 0 and 1, unlike {threshold:g}."
            )
        # `repr` gives the decimal that the user typed, so 0.55 becomes exactly 11/20.
        exact = str(Fraction(repr(threshold)))
        games = FIXED_GAMES if self.games is None else self.games
        return FixedRule(games=games, threshold=exact, stop_early=self.stop_early, **shared)

    def followed_by(self, changes: Mapping[str, Any]) -> Self:
        """Return the request of the next stage: this request with the fields in `changes`.

        If `changes` switches between the fixed rule and an SPRT, the old rule's fields and its
        number of games are dropped.
        """
        dropped: dict[str, Any] = {}
        if "sprt" in changes and not self.sprt:
            dropped = {"games": None, "threshold": None, "stop_early": False}
        elif self.sprt and ("threshold" in changes or changes.get("stop_early")):
            dropped = dict.fromkeys(("games", *_SPRT_FIELDS))
        return replace(self, **{**dropped, **changes})


@dataclass(frozen=True)
class CompareRequest(StrengthRequest):
    """A request to test one engine against another, by an SPRT or a fixed number of games."""

    KIND, NOUN, USUAL_MODEL = "compare", "comparison", "normalized"
    ABOUT = "Test one engine against another. It moves no title and no Elo."
    STAGE_FIELDS = (*StrengthRequest.STAGE_FIELDS, "options", "new_options", "base_options", "odds")
    TAKES_USUAL_PRESET = True

    new: str = declare(MISSING, str, "NEW", "the engine to test", names="engine")
    base: str | None = declare(
        None, str, "BASE", "its opponent; by default its source's main branch", names="engine"
    )
    model: str | None = _model("normalized")
    options: Sequence[Option] = declare_options("an option of both sides, for this test alone")
    new_options: Sequence[Option] = declare_options("an option of the new side")
    base_options: Sequence[Option] = declare_options("an option of the base side")
    odds: float | None = declare(
        None, float, "FACTOR", "multiplies the new side's time or nodes", advanced=True
    )
    new_artifacts: Sequence[str] = _artifacts("new")
    base_artifacts: Sequence[str] = _artifacts("base")
    new_bench: int | None = _bench("new")
    base_bench: int | None = _bench("base")

    @property
    def typed_sides(self) -> Sequence[str]:
        return self.typed.get("new", ""), self.typed.get("base", "")

    def without_sprt(self, **shared: Any) -> StrengthTest:
        if self.games is None:
            raise InvalidError(
                "Say when it ends: give the bounds with --sprt, such as 0 and 5, a count with "
                "--games, or a --preset.",
                fields=["sprt", "games", "preset"],
            )
        return FixedCount(games=self.games, **shared)

    def players(self, new: str, base: str) -> Pairing:
        """Return the two players with their options and odds, or raise InvalidError for bad ones.

        The players get roles, which keep their games out of the rating lists, if either is changed
        or if `new` and `base` are the same engine.
        """
        if self.odds is not None and not 1 / MAX_ODDS <= self.odds <= MAX_ODDS:
            problem = f"--odds must be from {1 / MAX_ODDS:g} to {MAX_ODDS}."
            raise InvalidError(problem, fields=["odds"])
        odds = None if self.odds == 1 else self.odds
        new_options, base_options = (
            [list(checked_option(*option)) for option in changed_options(self.options, own)]
            for own in (self.new_options, self.base_options)
        )
        if odds or new_options or base_options or new == base:
            return Player(new, "new", new_options, odds), Player(base, "base", base_options)
        return Player(new), Player(base)

    def followed_by(self, changes: Mapping[str, Any]) -> Self:
        """Return the request of the next stage: this request with the fields in `changes`.

        Lists of options are merged. An option that `changes` names gets its new value, and the
        other options stay.
        """
        merged = {
            name: changed_options(getattr(self, name), changes[name])
            for name in ("options", "new_options", "base_options")
            if name in changes
        }
        return replace(self, **{**changes, **merged})
