"""The base classes of all serializers, and the serializers that several routes share."""

import csv
import io
import json
from collections.abc import Iterable, Mapping
from copy import copy, deepcopy
from functools import cached_property
from typing import Any, ClassVar

from drf_spectacular.utils import OpenApiExample, extend_schema_serializer
from rest_framework import serializers

from arena.api.serializers.fields import from_declaration, text
from registry.conditions import CONDITIONS, SEARCH_LIMITS
from registry.inputs.fields import Field
from registry.inputs.text import cell


class InputSerializer(serializers.Serializer[Any]):
    """A request with an unknown key is refused."""

    declarations: ClassVar[Mapping[str, Field]] = {}
    """Field declarations that become serializer fields, ahead of the class's own fields."""
    opposites: ClassVar[Mapping[str, str]] = {}
    """Maps a boolean key that is named after a command's flag to the key that it negates.

    For example, `unrated` maps to `rated`. Only the second key appears in the validated data.
    """
    in_query = False
    """Whether the values come from a query string, where booleans and integers arrive as text."""

    def get_fields(self) -> dict[str, Any]:
        declared = self.declarations.items()
        fields = {name: from_declaration(field, in_query=self.in_query) for name, field in declared}
        for name, other in self.opposites.items():
            about = Field(bool, "", f"the opposite of `{other}`")
            fields[name] = from_declaration(about, in_query=self.in_query)
        return fields | super().get_fields()

    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, Mapping) and (unknown := sorted(data.keys() - self.fields.keys())):
            message = f"Unknown key. The keys are: {', '.join(self.fields)}."
            raise serializers.ValidationError({unknown[0][:60]: [message]})
        values = super().to_internal_value(data)
        for name, other in self.opposites.items():
            if name in values:
                meant = not values.pop(name)
                if values.setdefault(other, meant) != meant:
                    raise serializers.ValidationError({name: [f"It contradicts `{other}`."]})
        return values


class OutputSerializer(serializers.Serializer[Any]):
    # Every key is always present, and a field that allows null gives null for an empty string.
    # This is a comment because the schema would repeat a docstring for every subclass.

    def get_fields(self) -> dict[str, Any]:
        """Return copies of the declared fields, deep only for a field that has a child.

        DRF deep-copies every field, which takes a millisecond.
        """
        return {
            name: deepcopy(field) if hasattr(field, "child") else copy(field)
            for name, field in self._declared_fields.items()
        }

    @classmethod
    def as_csv(cls, rows: Iterable[Any]) -> str:
        """Return `rows` as CSV with a column for each key. An object or list is a cell of JSON."""
        text, serializer = io.StringIO(), cls()
        writer = csv.writer(text)
        writer.writerow(serializer.fields)
        for row in rows:
            values = serializer.to_representation(row).values()
            writer.writerow(
                cell(json.dumps(v) if isinstance(v, dict | list) else v) for v in values
            )
        return text.getvalue()

    @cached_property
    def _named_fields(self) -> list[tuple[str, Any]]:
        return list(self.fields.items())

    def to_representation(self, instance: Any) -> dict[str, Any]:
        data = {}
        for name, field in self._named_fields:
            value = field.get_attribute(instance)
            is_null = value is None or (field.allow_null and value == "")
            data[name] = None if is_null else field.to_representation(value)
        return data


def example(**body: Any) -> Any:
    """Return a class decorator that adds `body` to the schema as an example request.

    The test suite sends every example to the API.
    """
    return extend_schema_serializer(examples=[OpenApiExample("Example", body, request_only=True)])


@example(reason="started by mistake")
class ReasonSerializer(InputSerializer):
    reason = text(help_text="For the audit log.")


class ConditionsSerializer(InputSerializer):
    # A condition that names code to run can be set only on a pool, which only a maintainer edits.
    declarations: ClassVar = {
        name: field for name, field in CONDITIONS.items() if not field.trusted
    }


class LimitSerializer(InputSerializer):
    """A search limit. It has at most one of these keys."""

    declarations: ClassVar = {name: CONDITIONS[name] for name in SEARCH_LIMITS}

    def to_representation(self, instance: dict[str, Any]) -> dict[str, Any]:
        return instance


class PoolConditionsSerializer(InputSerializer):
    declarations = CONDITIONS


class StoredConditionsSerializer(PoolConditionsSerializer):
    """Playing conditions. Only the conditions that are set are present."""

    board = serializers.CharField(required=False, help_text="Of a rating list, if not the usual.")

    def to_representation(self, instance: dict[str, Any]) -> dict[str, Any]:
        return instance


# Serializes the `Effects` of an abort.
class AbortedSerializer(OutputSerializer):
    matches = serializers.IntegerField(help_text="How many were taken out.")
    results = serializers.IntegerField(help_text="How many of them had a result.")
    batches = serializers.ListField(child=serializers.IntegerField())
    held = serializers.SerializerMethodField(help_text="Batches that wait for `finalize`.")
    rated = serializers.SerializerMethodField(help_text="Batches that this completed and rated.")

    def get_held(self, effects: Any) -> list[int]:
        return [batch.pk for batch in effects.held]

    def get_rated(self, effects: Any) -> list[int]:
        return sorted({change.batch_id for change in effects.changes})
