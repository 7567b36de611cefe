"""Writing many rows with one prepared statement.

The ORM's bulk methods compile SQL for every few rows, which is most of the cost of scheduling,
finalizing or importing a large batch.
"""

from collections.abc import Iterable, Sequence
from typing import Any

from django.db import DEFAULT_DB_ALIAS, connections, models


def insert(rows: Sequence[models.Model]) -> None:
    """Insert rows of one model. Those without a key get one in the database only."""
    if not rows:
        return
    meta = rows[0]._meta
    fields = [f for f in meta.concrete_fields if not f.primary_key or rows[0].pk is not None]
    columns = ", ".join(f'"{field.column}"' for field in fields)
    marks = ", ".join(["%s"] * len(fields))
    _execute(f"INSERT INTO {meta.db_table} ({columns}) VALUES ({marks})", rows, fields)


def update(rows: Sequence[models.Model], *names: str) -> None:
    if not rows:
        return
    meta = rows[0]._meta
    fields: list[Any] = [meta.get_field(name) for name in names]
    columns = ", ".join(f'"{field.column}" = %s' for field in fields)
    _execute(f"UPDATE {meta.db_table} SET {columns} WHERE id = %s", rows, [*fields, meta.pk])


def add_counts(model: Any, rows: Iterable[Sequence[object]]) -> None:
    """Add to a tally's `COUNTS` under its `KEY`, creating the row if need be."""
    table, columns = model._meta.db_table, (*model.KEY, *model.COUNTS)
    sums = ", ".join(f"{name} = {table}.{name} + excluded.{name}" for name in model.COUNTS)
    _run(
        f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({', '.join(['%s'] * len(columns))}) "
        f"ON CONFLICT ({', '.join(model.KEY)}) DO UPDATE SET {sums}",
        list(rows),
    )


def _execute(sql: str, rows: Sequence[models.Model], fields: Sequence[Any]) -> None:
    connection = connections[DEFAULT_DB_ALIAS]
    getters = [(field.attname, field.get_db_prep_save) for field in fields]
    _run(
        sql,
        [[prepare(getattr(row, name), connection) for name, prepare in getters] for row in rows],
    )


def _run(sql: str, parameters: list[Sequence[Any]]) -> None:
    if parameters:
        with connections[DEFAULT_DB_ALIAS].cursor() as cursor:
            cursor.executemany(sql, parameters)
