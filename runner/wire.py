"""Encode dataclasses as JSON, and decode and validate JSON by their type annotations.

Jobs and the calls of HTTP workers travel this way, so a message needs no separate serializer.
"""

from collections.abc import Collection, Mapping
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin, get_type_hints

from registry.errors import InvalidError
from registry.inputs.text import require_line, storable

MAX_INTEGER = 2**53
"""The largest magnitude that `decode` accepts. JSON numbers are exact up to here."""

Name = Annotated[str, lambda text: require_line(text, "A name", 200)]


def among(choices: Collection[object]) -> object:
    """Return a validator for an `Annotated` type that allows only the values in `choices`."""

    def check(value: object) -> object:
        if value not in choices:
            raise InvalidError(f"The value {value!r:.60} is not allowed.")
        return value

    return check


def not_negative(number: float) -> float:
    """Return `number`, or raise InvalidError if it is negative."""
    if number < 0:
        raise InvalidError(f"The number {number} must not be negative.")
    return number


def encode(value: Any) -> Any:
    """Return `value` as JSON data: dataclasses become dicts, and tuples become lists.

    Strings are made safe for a database. `dataclasses.asdict` is not used, because it copies every
    leaf and takes ten times as long.
    """
    if isinstance(value, tuple | list):
        return [encode(item) for item in value]
    if hasattr(value, "__dataclass_fields__"):
        value = vars(value)
    if isinstance(value, dict):
        return {name: encode(item) for name, item in value.items()}
    return storable(value) if isinstance(value, str) else value


def decode(kind: Any, data: Any) -> Any:
    """Return the JSON `data` as a value of the type `kind`. Raise InvalidError if it does not fit.

    Strings and numbers come out safe to store in a database. `Annotated[T, check]` also passes the
    value through `check`. From a union, the dataclass with exactly the given keys is chosen.
    """
    if type(data) is kind or kind is Any or (kind is float and type(data) is int):
        if kind in (int, float) and not abs(data) <= MAX_INTEGER:
            raise InvalidError("A number is out of range.")
        return storable(data) if kind is str else data
    origin, parts = _split(kind)
    if origin is Annotated:
        return parts[1](decode(parts[0], data))
    if origin in (Union, UnionType):
        return decode(_member(parts, data), data)
    if origin in (list, tuple) and isinstance(data, list):
        kinds = parts[:1] * len(data) if origin is list or ... in parts else parts
        if len(kinds) == len(data):
            return origin(map(decode, kinds, data))
    if origin in (dict, Mapping) and isinstance(data, dict):
        return {decode(parts[0], key): decode(parts[1], item) for key, item in data.items()}
    if not origin and hints(kind) and isinstance(data, dict):
        return kind(**decode_fields(hints(kind), data, required=_required(kind)))
    raise InvalidError(f"A value of the type {type(data).__name__} is out of place.")


def decode_fields(
    kinds: Mapping[str, Any], data: Mapping[str, Any], required: Collection[str]
) -> dict[str, Any]:
    """Decode each value of the JSON object `data` by its key's type in `kinds`.

    Raise InvalidError if a key is unknown, or a `required` key is missing.
    """
    if unknown := data.keys() - kinds.keys():
        raise InvalidError(f"The key {min(unknown)!r:.60} is not known.")
    if missing := required - data.keys():
        raise InvalidError(f"The key {min(missing)!r} is missing.")
    return {key: decode(kinds[key], item) for key, item in data.items()}


@cache
def hints(annotated: Any) -> dict[str, Any]:
    """Return the types of a class's fields, or of a function's arguments and result."""
    return get_type_hints(annotated, include_extras=True)


@cache
def _split(kind: Any) -> tuple[Any, tuple[Any, ...]]:
    return get_origin(kind), get_args(kind)


def _required(kind: Any) -> Collection[str]:
    """Return all field names of a dataclass, or the required keys of a TypedDict."""
    return getattr(kind, "__required_keys__", hints(kind).keys())


def _member(union: tuple[Any, ...], data: Any) -> Any:
    """Return the type in `union` that `data` is to be decoded as. The default is the first."""
    if data is None and NoneType in union:
        return NoneType
    if isinstance(data, dict):
        return next((kind for kind in union if _keys(kind) == data.keys()), union[0])
    return union[0]


def _keys(kind: Any) -> Collection[str] | None:
    return hints(kind).keys() if hasattr(kind, "__dataclass_fields__") else None
