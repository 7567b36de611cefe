"""Strict input: DRF's fields would take "3" for 3, 3 for "3" and "no" for false."""

import math
from collections.abc import Mapping
from typing import Any

from rest_framework import serializers

from registry.conditions import CONDITIONS
from registry.fields import Field

MAX_INTEGER = 2**53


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


class Body(serializers.Serializer[Any]):
    """Refuses unknown keys, so that a misspelt one is not silently ignored."""

    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, Mapping) and (unknown := sorted(data.keys() - self.fields.keys())):
            known = ", ".join(self.fields) or "none"
            raise serializers.ValidationError(
                {unknown[0][:60]: [f"Unknown key. The keys are: {known}."]}
            )
        return super().to_internal_value(data)


def text(**options: Any) -> Text:
    return Text(**{"required": False, "allow_blank": True, "max_length": 10_000, **options})


def _condition(condition: Field) -> serializers.Field[Any, Any, Any, Any]:
    options: dict[str, Any] = {"required": False, "help_text": condition.help}
    if condition.choices:
        return serializers.ChoiceField(condition.choices, **options)
    if condition.kind is int:
        return Integer(min_value=condition.low, max_value=condition.high, **options)
    kinds: dict[type, type[Flag | Number | Text]] = {bool: Flag, float: Number, str: Text}
    return kinds[condition.kind](**options)


def _conditions(name: str, *, trusted: bool) -> type[Body]:
    fields = {key: _condition(c) for key, c in CONDITIONS.items() if trusted or not c.trusted}
    return type(name, (Body,), fields)


# Conditions that name code to run are taken only on a pool, which only a maintainer edits.
Conditions = _conditions("Conditions", trusted=False)
PoolConditions = _conditions("PoolConditions", trusted=True)


class Reason(Body):
    reason = text()
