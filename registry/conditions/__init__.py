"""Playing conditions: the search limit, the opening book, adjudication and deadlines.

Each condition is declared once, on `Conditions`. The commands, the admin forms and the API build
their inputs from those declarations.
"""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from registry import games
from registry.conditions import time_control
from registry.errors import InvalidError, Remedy
from registry.games import variants
from registry.inputs.fields import declare, declared
from registry.inputs.text import require_line
from registry.programs import commandline

Given = Mapping[str, Any]
"""The conditions that a user has set explicitly, by name. The others default to the pool's."""

SEARCH_LIMITS = ("movetime", "tc", "nodes", "depth")
OPENING_CHOICES = ("book", "no_book")
DEFAULT_MOVETIME = 1000
DAY = 86_400
_TURNED_OFF = (("variant", variants.STANDARD), ("syzygy_pieces", 0), ("reference_nps", 0))
"""Values that switch off a pool's setting. Each is equivalent to leaving the condition unset."""


def _field(default: object, *described: Any, **details: Any) -> Any:
    return declare(default, *described, **{"low": 1, "high": DAY * 1000, **details})


@dataclass(frozen=True)
class Conditions:
    """The complete settings under which games are played."""

    movetime: int | None = _field(None, int, "MS", "time for each move")
    tc: str | None = _field(None, str, "[MOVES/][MINUTES:]SECONDS[+INCREMENT]", "a chess clock")
    nodes: int | None = _field(None, int, "N", "nodes for each move", high=10**12)
    depth: int | None = _field(None, int, "N", "search depth for each move", high=10**6)
    timeout: int = _field(2000, int, "MS", "how long an engine has to answer `stop` or `quit`")
    max_actions: int = _field(
        500, int, "N", "a draw after this many plies, not counting the opening", high=100_000
    )
    event: str = _field("Autoplay", str, "NAME", "the PGN Event tag")
    book: int | None = _field(None, int, "ID", "a stored opening book", high=2**31 - 1)
    no_book: bool = _field(False, bool, "", "play from the start position")
    chess960: bool = _field(False, bool, "", "play Chess960")
    variant: str | None = _field(
        None, str, "", "a variant of chess", choices=(variants.STANDARD, *variants.BY_NAME)
    )
    reuse_engines: bool = _field(True, bool, "", "keep healthy engines running between games (on)")
    on_failure: str = _field(
        "forfeit", str, "", "what a crash or timeout in play costs", choices=("forfeit", "void")
    )
    time_margin: int = _field(0, int, "MS", "how far a clock may run past zero (0)", low=0)
    draw_score: int | None = _field(None, int, "CP", "adjudicate a draw within this score", low=0)
    draw_moves: int = _field(1, int, "N", "moves in a row each side must report the draw score")
    draw_after: int = _field(0, int, "N", "full moves before a draw is adjudicated (0)", low=0)
    resign_score: int | None = _field(None, int, "CP", "resign when this far behind", low=0)
    resign_moves: int = _field(1, int, "N", "moves in a row at the resign score")
    resign_twosided: bool = _field(False, bool, "", "resign only when both engines agree")
    syzygy_pieces: int | None = _field(
        None, int, "N", "adjudicate by tablebases at this many pieces; 0 for never", low=0, high=7
    )
    start_deadline: float = _field(60, float, "SECONDS", "time to start and finish the handshake")
    move_deadline: float = _field(60, float, "SECONDS", "time for a move at fixed nodes or depth")
    quit_deadline: float = _field(
        30, float, "SECONDS", "time for a training or stateful engine to save"
    )
    game_deadline: float = _field(3600, float, "SECONDS", "time for a controller's whole game")
    module_dir: str = _field("build", str, "DIR", "where the 5D rules module is", trusted=True)
    rules_python: str = _field("", str, "PATH", "the Python that loads that module", trusted=True)
    bench: str | None = _field(
        None,
        str,
        "CMD",
        "measures a worker's speed, to scale time limits; it may begin with an ID or NAME@REF",
        trusted=True,
    )
    reference_nps: int | None = _field(
        None,
        int,
        "N",
        "the bench speed at which time limits are not scaled; 0 turns scaling off",
        low=0,
        high=10**12,
        trusted=True,
    )

    @classmethod
    def resolve(cls, defaults: Given, given: Given) -> Self:
        """Return the conditions that result from applying `given` over `defaults`.

        If neither has a search limit, the move time is `DEFAULT_MOVETIME`. Raise InvalidError for
        an invalid value in `given`, or for conditions that do not go together.
        """
        merged = merge(defaults, given)
        if not search_limit(merged):
            merged["movetime"] = DEFAULT_MOVETIME
        for rule, details in (("draw", ("moves", "after")), ("resign", ("moves", "twosided"))):
            if merged.get(f"{rule}_score") is None:
                for name in (f"{rule}_{detail}" for detail in details):
                    if given.get(name):
                        problem = f"{flag(name)} has no effect without --{rule}-score."
                        raise InvalidError(problem, fields=[name, f"{rule}_score"])
        resolved = cls.from_stored(merged)
        if (resolved.reference_nps and not resolved.bench) or (
            given.get("bench") and "reference_nps" not in merged
        ):
            problem = "--bench and --reference-nps go together."
            raise InvalidError(problem, fields=["bench", "reference_nps"])
        for name in ("chess960", "syzygy_pieces"):
            if resolved.variant and getattr(resolved, name):
                problem = f"{flag(name)} does not go with --variant."
                raise InvalidError(problem, fields=[name, "variant"])
        return resolved

    @classmethod
    def from_stored(cls, stored: Given) -> Self:
        """Build conditions from a stored dict, without validating them.

        Unknown keys are ignored. A newer release may have stored them, and only playing a game
        needs every key.
        """
        known = (item for item in stored.items() if item[0] in CONDITIONS)
        return cls(**dict(item for item in known if item not in _TURNED_OFF))

    def stored(self) -> dict[str, Any]:
        """Return the conditions as a dict for storing, without the values that are None."""
        return {name: value for name, value in vars(self).items() if value is not None}

    def require_playable(self, game: str) -> None:
        """Raise InvalidError if a condition is set that `game` would silently ignore."""
        for name in games.OPTIONAL_CONDITIONS:
            value = getattr(self, name)
            if name not in games.spec(game).conditions and value is not None and value is not False:
                problem = f"{flag(name)} does not apply to {game} games."
                limit = Remedy("limit them", "field", name="movetime")
                remedies = [limit] if name in SEARCH_LIMITS else []
                raise InvalidError(problem, *remedies, fields=[name])


CONDITIONS = declared(Conditions)
"""The declaration of each condition, by its name."""


def notable(conditions: Given) -> dict[str, Any]:
    """Return the conditions whose values differ from the built-in defaults."""
    return {
        name: conditions[name]
        for name in CONDITIONS
        if name in conditions and conditions[name] != getattr(Conditions, name)
    }


def flag(name: str) -> str:
    """Return the command-line flag for a field's name: `no_book` gives `--no-book`."""
    return "--" + name.replace("_", "-")


def search_limit(conditions: Given) -> dict[str, Any]:
    """Return only the search limit in `conditions`, such as `{"nodes": 5000}`, or an empty dict."""
    return {name: conditions[name] for name in SEARCH_LIMITS if conditions.get(name) is not None}


def scaled(limit: Given, factor: float) -> dict[str, Any]:
    """Return the search limit `limit` with its time or its nodes multiplied by `factor`.

    This applies time odds, or a worker's time factor. Raise InvalidError for a depth limit, which
    cannot be scaled.
    """
    [(name, value)] = limit.items()
    if name == "depth":
        raise InvalidError("--odds multiplies time or nodes, not --depth.", fields=["odds", name])
    if name == "tc":
        return merge({}, {name: str(time_control.parse(value).times(factor))})
    return merge({}, {name: max(1, round(value * factor))})


def describe_limit(conditions: Given) -> str:
    """Return the search limit in `conditions` as it would be typed, such as `--nodes 5000`."""
    return as_flags(search_limit(conditions))


def as_flags(conditions: Given) -> str:
    """Return the conditions as command-line flags, such as `--tc 10+0.1 --chess960`."""
    words = []
    for name, value in conditions.items():
        if isinstance(value, bool):
            words.append(flag(name if value else f"no_{name}"))
        else:
            words += [flag(name), f"{value:g}" if isinstance(value, float) else str(value)]
    return shlex.join(words)


def merge(defaults: Given, given: Given) -> dict[str, Any]:
    """Validate `given`, and return `defaults` overridden by it.

    A search limit in `given` replaces any kind of search limit in `defaults`. Likewise, `book` and
    `no_book` replace each other. Raise InvalidError for an invalid value, or if `given` has two
    such alternatives.
    """
    for name, value in given.items():
        _check(name, value)
    if "tc" in given:
        given = {**given, "tc": str(time_control.parse(given["tc"]))}
    merged = dict(defaults)
    for rivals in (SEARCH_LIMITS, OPENING_CHOICES):
        named = [name for name in rivals if given.get(name)]
        if len(named) > 1:
            raise InvalidError(f"Give only one of {' and '.join(map(flag, named))}.", fields=named)
        if named:
            merged = {name: value for name, value in merged.items() if name not in rivals}
    return merged | dict(given)


def _check(name: str, value: Any) -> None:
    """Raise InvalidError unless `value` is allowed for the condition `name`."""
    condition, rule = CONDITIONS[name], ""
    if condition.kind is int and not (condition.low or 0) <= value <= (condition.high or 0):
        rule = f"from {condition.low} to {condition.high:,}"
    if condition.kind is float and not 0 < value <= 30 * DAY:
        rule = "above 0 seconds and at most 30 days"
    if condition.kind is str:
        require_line(value, f"The value of {name}", 1000)
    if name == "bench" and value:
        commandline.split(value)
    if condition.choices and value not in condition.choices:
        rule = f"one of {', '.join(condition.choices)}"
    if rule:
        raise InvalidError(f"{flag(name)} must be {rule}.", fields=[name])
