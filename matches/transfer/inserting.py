"""Inserts the many rows of an import, which differ in only a few columns.

This is plain SQL because `bulk_create` prepares every column of every row in Python. For a match,
that takes longer than all the rest of its import.
"""

import sqlite3
from collections.abc import Sequence
from itertools import chain
from typing import Any

from django.db import connection, models

from matches.models import bulk

MAX_PARAMETERS = 32_766 if sqlite3.sqlite_version_info >= (3, 32) else 999
"""SQLite's limit on the parameters of one statement. PostgreSQL's limit is higher."""


def expect_many_rows() -> None:
    """Tune an SQLite connection for large transactions. On other databases, do nothing.

    The ORM has no setting for this, so it uses pragmas.
    """
    if connection.vendor == "sqlite":
        with connection.cursor() as cursor:
            # A cache of 32 MB keeps the indexes in memory. The write-ahead log is checkpointed only
            # after 10,000 pages.
            cursor.execute("PRAGMA cache_size = -32000")
            cursor.execute("PRAGMA wal_autocheckpoint = 10000")


def insert(template: models.Model, names: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    """Insert a copy of the model instance `template` for each of the `rows`.

    A row has the values of the fields in `names`, which replace the template's. Those values reach
    the database unconverted, so they must be text, numbers or None.
    """
    meta = template._meta
    varying: list[Any] = [meta.get_field(name) for name in names]
    shared = [field for field in meta.concrete_fields if field not in (*varying, meta.pk)]
    constants = [
        field.get_db_prep_save(field.pre_save(template, add=True), connection) for field in shared
    ]
    quote = connection.ops.quote_name
    columns = ", ".join(quote(field.column) for field in shared + varying)
    # PostgreSQL treats a column of VALUES as text if it holds only NULL, so nullable columns are
    # cast. SQLite needs no cast, and its cast would turn a date into a number.
    casts = connection.vendor == "postgresql"
    selected = ["%s"] * len(shared) + [
        f"CAST(column{number} AS {field.db_type(connection)})"
        if casts and field.null
        else f"column{number}"
        for number, field in enumerate(varying, 1)
    ]
    start = f"INSERT INTO {quote(meta.db_table)} ({columns}) SELECT {', '.join(selected)}"
    one_row = f"({', '.join(['%s'] * len(varying))})"
    # Each statement is sent whole. During psycopg's `executemany` or a COPY, PostgreSQL does not
    # count a transaction as idle, so a process that froze there would never lose its locks.
    with connection.cursor() as cursor:
        for some in bulk.parts(rows, (MAX_PARAMETERS - len(shared)) // len(varying)):
            values = ", ".join([one_row] * len(some))
            parameters = [*constants, *chain.from_iterable(some)]
            cursor.execute(f"{start} FROM (VALUES {values}) AS given", parameters)
