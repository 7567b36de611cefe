"""Inputs that are declared once, on a dataclass, and give the flag, the form and the serializer."""

from dataclasses import MISSING, dataclass, field, fields, replace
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
    names: str = ""
    """It is the ID of an `engine` or the name of a `pool`."""
    required: bool = False
    advanced: bool = False
    """A form folds it away."""
    trusted: bool = False
    """It names code that workers run, so on the site only a maintainer sets it, on the pool."""


def declare(default: object, *described: Any, **details: Any) -> Any:
    """A dataclass field. With the default MISSING it is required."""
    about = replace(Field(*described, **details), required=default is MISSING)
    return field(default=default, metadata={"field": about})


def declared(cls: type) -> dict[str, Field]:
    return {one.name: one.metadata["field"] for one in fields(cls)}
