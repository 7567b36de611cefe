"""Detect that an agent (a Python engine) never reads an option that an experiment changes.

A UCI engine lists its options, so a misspelt name is refused when the engine starts. An agent lists
none. Instead, each game's record says which options the agent had not read by the end.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable

from matches.models import Stage
from registry.errors import InvalidError
from registry.games.outcomes import SIDES
from registry.inputs.text import count
from registry.models import Engine

FIRST_GAMES = 10
"""How many of a stage's first games are checked for unread options."""


def changed(engine: Engine, options: Iterable[Iterable[str]]) -> set[str]:
    """Return the names of those `options` that differ from the engine's registered ones."""
    return {name for name, value in options if [name, value] not in engine.options}


def refusal(engine: Engine, names: Collection[str], how: str = "never reads") -> InvalidError:
    """Return the error for an agent that ignores the options `names`. `how` is the verb."""
    listed = ", ".join(map(repr, sorted(names)))
    return InvalidError(
        f"{engine} {how} the {'option' if len(names) == 1 else 'options'} {listed}, so the games "
        "would measure nothing. Check the spelling and the case, or have the agent's function "
        "read it from `setup.options`."
    )


def require_read(stage: Stage, games: int) -> None:
    """Raise `InvalidError` if an option under test was read in none of the stage's first games.

    The first `FIRST_GAMES` games are checked, or the first `games` if that is fewer. Nothing is
    raised until all of those have a result.
    """
    needed = min(FIRST_GAMES, games)
    played = stage.matches.filter(slot__lt=needed, altered=True).decided()
    first = list(played.select_related("white", "black", "record").defer("record__log"))
    if len(first) < needed:
        return
    unread: defaultdict[Engine, set[str]] = defaultdict(set)
    read: defaultdict[Engine, set[str]] = defaultdict(set)
    # A game that ended in a forfeit may have ended before the option was needed.
    for match in (match for match in first if not match.fault):
        for side, engine in zip(SIDES, (match.white, match.black), strict=True):
            setup = match.side(side)
            tested = changed(engine, setup["options"]) | {setting[0] for setting in setup["tuned"]}
            reported = match.record.diagnostics.get("unread_options", {}).get(side, ())
            unread[engine] |= tested.intersection(reported)
            read[engine] |= tested.difference(reported)
    for engine, names in unread.items():
        if never := names - read[engine]:
            raise refusal(engine, never, f"has played {count(needed, 'game')} without reading")
