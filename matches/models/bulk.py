"""Helpers for reading and writing many rows quickly, on both SQLite and PostgreSQL."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, TypeVar

from django.core.management.color import no_style
from django.db import connection, models
from django.db.models.functions import Cast
from django.db.models.lookups import Exact, IsNull, Lookup

Rows = TypeVar("Rows", bound="models.QuerySet[Any, Any]")
Value = TypeVar("Value")
MAX_PARAMETERS = 900
"""The most parameters to put in one query. Older versions of SQLite allow only 999."""


def insert(rows: Sequence[models.Model]) -> None:
    """Insert new `rows` of one model, and fill in each object's `pk`."""
    # SQLite can return the IDs from a bulk insert only since version 3.35.
    if rows and connection.features.can_return_rows_from_bulk_insert:
        type(rows[0])._base_manager.bulk_create(rows, batch_size=1000)
    else:
        for row in rows:
            row.save(force_insert=True)


def update(rows: Sequence[models.Model], *names: str) -> None:
    """Save the fields `names` of `rows`. Django's `bulk_update` takes twenty times as long."""
    if not rows:
        return
    model = type(rows[0])
    fields: list[Any] = [model._meta.get_field(name) for name in names]
    for some in parts(rows, MAX_PARAMETERS // (2 * len(fields) + 1)):
        values = {field.name: _value_for_each(some, field) for field in fields}
        model._base_manager.filter(pk__in=[row.pk for row in some]).update(**values)


def _value_for_each(rows: Sequence[models.Model], field: Any) -> Any:
    """Return what to set `field` to: the rows' common value, or else a CASE on their keys."""
    values = [getattr(row, field.attname) for row in rows]
    if values.count(values[0]) == len(values):
        return values[0]
    chosen = _ByKey(field, {row.pk: value for row, value in zip(rows, values, strict=True)})
    return Cast(chosen, field) if connection.features.requires_casted_case_in_updates else chosen


class _ByKey(models.Func):
    """An SQL CASE expression that gives a field's value for each primary key.

    Django's `Case` is slower, because it builds several objects for each row.
    """

    def __init__(self, field: Any, values: Mapping[Any, Any]) -> None:
        super().__init__(models.F("pk"), output_field=field)
        self.values = values

    def as_sql(self, compiler: Any, connection: Any, *_: Any, **__: Any) -> Any:
        key, parameters = compiler.compile(self.get_source_expressions()[0])
        prepare, parameters = self.output_field.get_db_prep_save, list(parameters)
        for pk, value in self.values.items():
            parameters += (pk, prepare(value, connection))
        return f"CASE {key} {'WHEN %s THEN %s ' * len(self.values)}END", parameters


def parts(values: Iterable[Value], size: int = MAX_PARAMETERS) -> Iterator[tuple[Value, ...]]:
    """Yield `values` in order, in tuples of at most `size`. The default fits an `__in` lookup."""
    remaining = iter(values)
    while part := tuple(islice(remaining, size)):
        yield part


def in_parts(rows: Rows, name: str, values: Iterable[object]) -> Iterator[Rows]:
    """Yield querysets that together hold the `rows` whose field `name` is in `values`.

    Each queryset filters on few enough values to stay within the limit on parameters.
    """
    return (rows.filter(**{f"{name}__in": part}) for part in parts(values))


def reset_sequences(tables: Sequence[type[models.Model]]) -> None:
    """Move the ID sequences of `tables` past the rows that were inserted with explicit IDs.

    The ORM has no call for this. Only PostgreSQL needs it.
    """
    with connection.cursor() as cursor:
        for statement in connection.ops.sequence_reset_sql(no_style(), tables):
            cursor.execute(statement)


def unindexed(field: str, value: int | None) -> "Lookup[Any]":
    """Return the filter `field = value`, in a form for which SQLite cannot use an index.

    Use it where the field's index would scan all history, and another index finds only a few rows.
    SQLite has no statistics to tell the two apart. A `value` of None means IS NULL.
    """
    summed = models.F(field) + 0
    return IsNull(summed, True) if value is None else Exact(summed, value)
