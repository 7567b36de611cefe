"""Serializer fields with strict input types.

DRF's own fields would accept "3" for 3, 3 for "3", and "no" for false.
"""

import math
from datetime import UTC, datetime
from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from arena.wording import remedies
from matches.rating.sprt import Estimate
from registry.errors import Notice
from registry.inputs.fields import Field

MAX_INTEGER = 2**53


# A mixin that refuses a value whose type is not one of `json_types`.
class _Strict:
    json_types: tuple[type, ...]

    def run_validation(self, data: Any = serializers.empty) -> Any:
        if data is not serializers.empty and data is not None and type(data) not in self.json_types:
            self.fail("invalid", input=data)  # type: ignore[attr-defined]
        return super().run_validation(data)  # type: ignore[misc]


class Text(_Strict, serializers.CharField):
    json_types = (str,)


class Flag(_Strict, serializers.BooleanField):
    json_types = (bool,)


class Integer(_Strict, serializers.IntegerField):
    json_types = (int,)

    def __init__(self, **options: Any) -> None:
        super().__init__(**{"min_value": -MAX_INTEGER, "max_value": MAX_INTEGER, **options})


class Number(_Strict, serializers.FloatField):
    json_types = (int, float)

    def to_internal_value(self, data: Any) -> float:
        if not math.isfinite(value := super().to_internal_value(data)):
            self.fail("invalid")
        return value


def text(**options: Any) -> Text:
    """Return a string field that by default is optional, may be blank and has a length limit."""
    return Text(**{"required": False, "allow_blank": True, "max_length": 10_000, **options})


class OptionsField(serializers.ListField):
    """Engine options as ordered [name, value] pairs. Input may also be an object of values."""

    child = serializers.ListField(child=text(), min_length=2, max_length=2)

    def to_internal_value(self, data: Any) -> Any:
        pairs = [list(pair) for pair in data.items()] if isinstance(data, dict) else data
        return super().to_internal_value(pairs)


_IN_BODY: dict[type, Any] = {bool: Flag, int: Integer, float: Number, str: Text}
_IN_QUERY = _IN_BODY | {bool: serializers.BooleanField, int: serializers.IntegerField}


def from_declaration(declared: Field, *, in_query: bool = False) -> Any:
    """Return the serializer field for the `declared` field of a request or a condition.

    The field has no default. An omitted key thus stays out of the validated data, and the
    dataclass's default applies. Set `in_query` if the value comes from a query string.
    """
    kind = (_IN_QUERY if in_query else _IN_BODY)[declared.kind]
    options: dict[str, Any] = {"required": declared.required, "help_text": declared.help}
    if declared.maintainer:
        options["help_text"] += "; only for a maintainer"
    if declared.pairs:
        return OptionsField(max_length=1000, **options)
    if declared.many:
        return serializers.ListField(child=kind(), max_length=10_000, **options)
    if declared.choices:
        return serializers.ChoiceField(declared.choices, **options)
    if size := len(declared.parts):
        options["help_text"] += f": [{', '.join(declared.parts)}]"
        return serializers.ListField(child=kind(), min_length=size, max_length=size, **options)
    if declared.names in ("pool", "preset") or (
        declared.kind is str and not (declared.required or declared.names)
    ):
        return text(**options)
    if declared.kind is int:
        limits = {"min_value": declared.low, "max_value": declared.high}
        options |= {name: limit for name, limit in limits.items() if limit is not None}
    return kind(**options)


# A timestamp in UTC, to the second, in ISO 8601.
class Time(serializers.DateTimeField):
    def to_representation(self, value: datetime) -> str:
        return value.astimezone(UTC).isoformat(timespec="seconds")


# The remedies are worded for the `interface` in the serializer's context, by default the API.
class Worded(serializers.CharField):
    """A message, followed by any remedies that it suggests."""

    def to_representation(self, value: Notice | str) -> str:
        return remedies.word(value, self.context.get("interface", "api"))


# Writes a pair of bounds as [low, high]. An unbounded end is null.
@extend_schema_field({"type": ["array", "null"], "items": {"type": ["number", "null"]}})
class BoundsField(serializers.Field[Any, Any, Any, Any]):
    def to_representation(self, value: Any) -> list[float | None]:
        return list(value)


# Writes the confidence interval of an `Estimate` as [low, high].
class IntervalField(BoundsField):
    def to_representation(self, value: Estimate) -> list[float | None]:
        return [value.low, value.high]
