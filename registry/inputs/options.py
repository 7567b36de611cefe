"""Parse, validate and merge an engine's options, which are pairs of a name and a value."""

from collections.abc import Sequence

from registry.errors import InvalidError
from registry.inputs.text import require_line

Option = tuple[str, str]


def option_key(text: str) -> str:
    """Return a key for comparing option names or choices, which ignores case and extra spaces."""
    return " ".join(text.casefold().split())


def changed_options(
    options: Sequence[Sequence[str]], changes: Sequence[Sequence[str]]
) -> list[Option]:
    """Return `options` with `changes` applied. Names are compared without regard to case.

    A changed option keeps its position, since the order can matter. New options go at the end.
    """
    given = {name.casefold(): (name, value) for name, value in changes}
    known = {name.casefold() for name, _ in options}
    kept = [given.get(name.casefold(), (name, value)) for name, value in options]
    return kept + [(name, value) for name, value in changes if name.casefold() not in known]


def parse_option(text: str) -> Option:
    """Parse and validate `NAME=VALUE`. A button is written `NAME=`."""
    name, equals, value = text.partition("=")
    if not equals:
        raise InvalidError(f"Write the option {text!r} as NAME=VALUE, or NAME= for a button.")
    return checked_option(name.strip(), value.strip())


def checked_option(name: str, value: str) -> Option:
    """Return `(name, value)`, or raise InvalidError if they are not a valid option."""
    if not name.strip() or "=" in name:
        raise InvalidError("An option needs a name without `=`: write NAME=VALUE.")
    return require_line(name, "An option's name", 200), require_line(value, name, 4096)
