"""Check that every setting reaches a custom pool's controller, so that none is silently lost.

A controller is the program that plays one match of a custom game. It gets its settings through the
placeholders in its command.
"""

import re
from collections.abc import Iterable

from registry.conditions import Conditions, Given, flag, search_limit
from registry.errors import InvalidError, Remedy
from registry.models import Engine, Pool
from registry.programs import commandline

LIMITS = ("movetime", "nodes", "depth")
OPTIONS = ("white_options", "black_options")
PLACEHOLDERS = ("white", "black", "seed", "opening", "match", *LIMITS, *OPTIONS)
# The arena applies these conditions itself, so they need no placeholder.
_OWN_CONDITIONS = ("no_book", "game_deadline")
_PLACEHOLDER_LIKE = re.compile(
    r"""
    (?<! \$ ) \{            # not a shell's ${NAME}
    ( [A-Za-z] [\w-]*       # {move-time}
      (?: : [^{}]+ )? )     # {artifact:net.bin}
    \}
    """,
    re.VERBOSE,
)


def limits(pool: Pool) -> list[str]:
    """Return the search limits for which the pool's controller command has a placeholder."""
    return [name for name in LIMITS if name in commandline.placeholders(pool.controller)]


def takes_no_limit(pool: Pool) -> bool:
    """Return whether the pool has a controller whose command takes no search limit."""
    return pool.spec.has_controller and not limits(pool)


def require_seen(pool: Pool, stated: Given) -> None:
    """Raise InvalidError if a condition in `stated` would never reach the pool's controller.

    An unknown placeholder in the controller's command raises it too.
    """
    known = ", ".join(f"{{{name}}}" for name in PLACEHOLDERS)
    for name in _placeholders(pool.controller):
        if name not in PLACEHOLDERS:
            raise InvalidError(
                f"The controller of pool {pool} has the unknown placeholder {{{name}}}. Use "
                f"{known}, and keep other braces in a script."
            )
    used = commandline.placeholders(pool.controller)
    for name, value in stated.items():
        if name in _OWN_CONDITIONS or value == getattr(Conditions, name):
            continue
        placeholder = "opening" if name == "book" else name
        if placeholder in PLACEHOLDERS and placeholder in used:
            continue
        what = "the opening book" if name == "book" else flag(name)
        problem = f"The controller of pool {pool} would never see {what}. Leave it out"
        if placeholder in PLACEHOLDERS:
            problem += f", or add {{{placeholder}}} to the controller's command"
        if name not in pool.conditions:
            raise InvalidError(f"{problem}.", fields=[name])
        drop = Remedy("drop a stored one", "update_pool", pool=pool, flags="--reset-conditions")
        raise InvalidError(f"{problem}.", drop, fields=[name])


def require_limit(pool: Pool, stated: Given) -> None:
    """Raise InvalidError if the controller takes only nodes or depth, and `stated` has no limit.

    Games would otherwise get the default move time, which that controller never sees.
    """
    taken = limits(pool)
    if taken and "movetime" not in taken and not search_limit(stated):
        raise InvalidError(
            f"The controller of pool {pool} needs a search limit. Give "
            f"{' or '.join(map(flag, taken))}.",
            fields=taken,
        )


def require_engines_seen(pool: Pool, engines: Iterable[Engine]) -> None:
    """Raise InvalidError if an engine has a setting that the pool's controller cannot be given.

    That is a search limit of its own, options without placeholders to carry them, or an unknown
    placeholder.
    """
    passes_options = set(OPTIONS) <= set(commandline.placeholders(pool.controller))
    for engine in engines:
        if engine.limit:
            raise InvalidError(
                f"The controller of pool {pool} takes one search limit for both sides, so "
                f"{engine} cannot have its own. Put the limit into the engine's command."
            )
        own = ("seed", "out", "dir") if engine.build else ("seed",)
        if engine.options and not passes_options:
            raise InvalidError(
                f"The controller of pool {pool} would never see the options of {engine}. Add "
                "{white_options} and {black_options} to the controller's command, or put the "
                "options into the engine's."
            )
        for text in (engine.command, *(value for _, value in engine.options)):
            for name in _placeholders(text):
                if name not in own and not name.startswith("artifact:"):
                    raise InvalidError(
                        f"{engine} has the unknown placeholder {{{name}}}. An engine takes "
                        "{seed} and {artifact:NAME}; the others belong in the controller's command."
                    )


def _placeholders(text: str) -> list[str]:
    """Return the placeholders in `text`, including misspelled ones such as `{move-time}`."""
    return _PLACEHOLDER_LIKE.findall(text)
