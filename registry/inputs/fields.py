"""Inputs that are declared once, on a dataclass, and give the flag, the form and the serializer."""

from dataclasses import MISSING, dataclass, field, fields, replace
from inspect import get_annotations
from typing import Any


@dataclass(frozen=True)
class Field:
    """How one input is typed in, and what it may be."""

    kind: type
    metavar: str
    help: str
    low: int | None = None
    high: int | None = None
    choices: tuple[str, ...] = ()
    parts: tuple[str, ...] = ()
    """It is several values with these names, as the two bounds of an SPRT are."""
    many: bool = False
    """It is a list of any length."""
    pairs: bool = False
    """It is any number of NAME=VALUE pairs. Its name is a plural, and its flag the singular."""
    names: str = ""
    """It is the name of a `pool`, or of an `engine`, which NAME@REF may register first. A
    `known engine` is only looked up."""
    required: bool = False
    advanced: bool = False
    """A form folds it away."""
    trusted: bool = False
    """It names code that workers run, so on the site only a maintainer sets it, on the pool."""
    maintainer: bool = False
    """It can make workers run code or write files, so only a maintainer may give it."""


def declare(default: object, *described: Any, kw_only: Any = MISSING, **details: Any) -> Any:
    """A dataclass field. With the default MISSING it is required."""
    about = replace(Field(*described, **details), required=default is MISSING)
    return field(default=default, kw_only=kw_only, metadata={"field": about})


def declared(cls: type) -> dict[str, Field]:
    """Its own fields come before those that it inherits."""
    found = {one.name: one.metadata["field"] for one in fields(cls) if one.metadata}
    order = [name for base in cls.__mro__ for name in get_annotations(base)]
    return {name: found[name] for name in [*order, *found] if name in found}


def declare_options(what: str, *, maintainer: bool = True) -> Any:
    return declare((), str, "NAME=VALUE", what, pairs=True, maintainer=maintainer)
