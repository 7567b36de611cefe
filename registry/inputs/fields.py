"""Declare an input once, on a dataclass, for its flag, its form field and its API field."""

from dataclasses import MISSING, dataclass, field, fields, replace
from inspect import get_annotations
from typing import Any


@dataclass(frozen=True)
class Field:
    """The description of one input: its type, its help text and its allowed values."""

    kind: type
    metavar: str
    help: str
    low: int | None = None
    high: int | None = None
    choices: tuple[str, ...] = ()
    parts: tuple[str, ...] = ()
    """The names of the values, if the input is a fixed number of them, such as an SPRT's two
    bounds."""
    many: bool = False
    """Whether the input is a list of any length."""
    pairs: bool = False
    """Whether the input is any number of NAME=VALUE pairs. Its name is then a plural, and its flag
    the singular."""
    names: str = ""
    """What the value names, if anything: a `pool`, a `preset`, an `engine` or a `known engine`. An
    `engine` given as NAME@REF may be registered first. A `known engine` is only looked up."""
    required: bool = False
    advanced: bool = False
    """Whether a form puts the input in its collapsed section."""
    trusted: bool = False
    """Whether the input names code that workers run. On the site, only a maintainer can set such an
    input, and only on the pool."""
    maintainer: bool = False
    """Whether only a maintainer may give the input, as it can make workers run code or write
    files."""


def declare(default: object, *described: Any, kw_only: Any = MISSING, **details: Any) -> Any:
    """Return a dataclass field that carries `Field(*described, **details)` as its metadata.

    A `default` of MISSING makes the input required.
    """
    about = replace(Field(*described, **details), required=default is MISSING)
    return field(default=default, kw_only=kw_only, metadata={"field": about})


def declared(cls: type) -> dict[str, Field]:
    """Return the `Field` of each declared input of the dataclass `cls`, by name.

    The class's own fields come before the inherited ones.
    """
    found = {item.name: item.metadata["field"] for item in fields(cls) if item.metadata}
    order = [name for base in cls.__mro__ for name in get_annotations(base)]
    return {name: found[name] for name in [*order, *found] if name in found}


def declare_options(what: str, *, maintainer: bool = True) -> Any:
    """Declare an input of engine options as NAME=VALUE pairs, with `what` as its help text."""
    return declare((), str, "NAME=VALUE", what, pairs=True, maintainer=maintainer)
