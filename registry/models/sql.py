"""Plain SQL for the few statements that run for every game or for every row of a large batch.

The ORM takes several times longer to compile such a statement than the database takes to run it.
"""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from functools import cache
from itertools import islice
from operator import attrgetter
from typing import Any, Self, TypeVar

from django.core.management.color import no_style
from django.db import DEFAULT_DB_ALIAS, connections, models
from django.db.models.base import ModelState
from django.utils import timezone

Row = TypeVar("Row", bound=models.Model)

MAX_PARAMETERS = 900
STATEMENTS_AT_ONCE = 100
_NOTHING = (None, None)
LOCK = "FOR NO KEY UPDATE"
LOCK_OR_SKIP = f"{LOCK} SKIP LOCKED"
_PLAIN_FIELDS = frozenset(
    (
        models.BigAutoField,
        models.BigIntegerField,
        models.BooleanField,
        models.CharField,
        models.FloatField,
        models.ForeignKey,
        models.OneToOneField,
        models.PositiveIntegerField,
        models.PositiveSmallIntegerField,
        models.TextField,
    )
)


class BulkQuerySet(models.QuerySet[Row]):
    def insert_rows(self, rows: Sequence[Row]) -> None:
        """Those without a key get one in the database only."""
        if rows:
            statement, fields = _inserter(self.model, keyed=rows[0].pk is not None)
            execute(statement, _values(rows, fields))

    def insert_row(self, row: Row) -> None:
        """As `save` does for a new row, which gets its key."""
        statement, fields = _inserter(self.model, keyed=False)
        connection, [values] = connections[DEFAULT_DB_ALIAS], _values([row], fields)
        if connection.vendor == "sqlite":
            # SQLite has RETURNING only since 3.35.
            with connection.cursor() as cursor:
                cursor.execute(statement, values)
                row.pk = cursor.lastrowid
        else:
            [(row.pk,)] = fetch(f"{statement} RETURNING id", values)
        row._state.adding, row._state.db = False, DEFAULT_DB_ALIAS

    def update_rows(self, rows: Sequence[Row], *names: str) -> None:
        meta = self.model._meta
        fields: list[Any] = [meta.get_field(name) for name in names]
        columns = ", ".join(f'"{field.column}" = %s' for field in fields)
        statement = f"UPDATE {meta.db_table} SET {columns} WHERE id = %s"
        execute(statement, _values(rows, [*fields, meta.pk]))

    def rows_with(self, column: str, *values: Any, lock: bool = False) -> list[Row]:
        """Whole rows of the table, whatever this set is filtered by. A few come in order."""
        rows: list[Row] = []
        remaining = iter(sorted(values))
        while chunk := list(islice(remaining, MAX_PARAMETERS)):
            where = f"{column} IN ({marks(len(chunk))}) ORDER BY {self.model._meta.pk.column}"
            rows += select(self.model, where, *chunk, lock=LOCK if lock else "")
        return rows

    def add_counts(self, rows: list[Sequence[object]]) -> None:
        """Add to a tally's `COUNTS` under its `KEY`, creating the row if need be."""
        tally: Any = self.model
        table, columns = tally._meta.db_table, (*tally.KEY, *tally.COUNTS)
        sums = ", ".join(f"{name} = {table}.{name} + excluded.{name}" for name in tally.COUNTS)
        execute(
            f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({marks(len(columns))}) "
            f"ON CONFLICT ({', '.join(tally.KEY)}) DO UPDATE SET {sums}",
            rows,
        )

    def reset_sequence(self) -> None:
        """After rows were inserted with keys of their own."""
        for statement in connections[self.db].ops.sequence_reset_sql(no_style(), [self.model]):
            execute(statement, [()])

    def columns(self, *names: str) -> list[list[Any]]:
        """A list for each column. Tens of thousands of rows come twice as fast as JSON arrays."""
        arrays = self.aggregate(**{f"all_{name}": _JsonArray(name) for name in names})
        return [array or [] for array in arrays.values()]

    def in_chunks(self, name: str, values: Iterable[object]) -> Iterator[Self]:
        """The rows with these values, few enough at a time for any database's parameters."""
        remaining = iter(values)
        while chunk := list(islice(remaining, MAX_PARAMETERS)):
            yield self.filter(**{f"{name}__in": chunk})

    def now(self) -> datetime:
        """The database's time, the one clock that all hosts share."""
        if connections[DEFAULT_DB_ALIAS].vendor == "sqlite":
            return timezone.now()
        moment: datetime = fetch("SELECT STATEMENT_TIMESTAMP()")[0][0]
        return moment


def bulk(model: type[Row]) -> BulkQuerySet[Row]:
    """Those methods for a model whose manager lacks them."""
    return BulkQuerySet(model)


def marks(number: int) -> str:
    return ", ".join(["%s"] * number)


def fetch(sql: str, parameters: Sequence[object] = ()) -> list[tuple[Any, ...]]:
    with connections[DEFAULT_DB_ALIAS].cursor() as cursor:
        cursor.execute(sql, parameters)  # type: ignore[arg-type]
        return list(cursor.fetchall())


def fetch_for_all(sql: str, values: Iterable[object], *before: object) -> list[tuple[Any, ...]]:
    """The statement has `{}` for a list of values, which come after any other parameters."""
    rows, remaining = [], iter(values)
    while chunk := list(islice(remaining, MAX_PARAMETERS)):
        rows += fetch(sql.format(marks(len(chunk))), [*before, *chunk])
    return rows


def select(
    model: type[Row], where: str, *parameters: object, lock: str = "", defer: tuple[str, ...] = ()
) -> list[Row]:
    """Return objects. SQLite has no row locks: its transactions exclude each other."""
    connection = connections[DEFAULT_DB_ALIAS]
    start, names, converters = _reader(model, defer)
    locking = lock if connection.features.has_select_for_update else ""
    found = []
    for row in map(list, fetch(f"{start} WHERE {where} {locking}", parameters)):
        for index, convert, column in converters:
            if row[index] is not None:
                row[index] = convert(row[index], column, connection)
        made = _made(model, zip(names, row, strict=True))
        made._state.adding, made._state.db = False, DEFAULT_DB_ALIAS
        found.append(made)
    return found


def like(template: Row, **values: object) -> Row:
    """A new row for `insert_rows`. It shares the template's other values, even mutable ones."""
    return _made(type(template), (vars(template) | values).items())


def _made(model: type[Row], values: Iterable[tuple[str, object]]) -> Row:
    """As a model is unpickled. Its `__init__` takes longer than a query does."""
    made = model.__new__(model)
    vars(made).update(values, _state=ModelState())
    return made


class _JsonArray(models.Aggregate):
    function, output_field = "JSON_GROUP_ARRAY", models.JSONField()

    def as_postgresql(self, compiler: Any, connection: Any) -> Any:
        return self.as_sql(compiler, connection, function="JSONB_AGG")


def execute(sql: str, parameter_rows: list[Sequence[Any]]) -> None:
    """Run one statement for each row of parameters."""
    if not parameter_rows:
        return
    connection = connections[DEFAULT_DB_ALIAS]
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.executemany(sql, parameter_rows)
            return
        # psycopg's `executemany` uses a pipeline, in which PostgreSQL times no idle transaction
        # out. A process that froze there would keep its locks, so whole scripts are sent instead.
        statements = (cursor.mogrify(sql, row) for row in parameter_rows)
        while chunk := list(islice(statements, STATEMENTS_AT_ONCE)):
            cursor.execute(";".join(chunk))


def _values(rows: Sequence[models.Model], fields: Sequence[Any]) -> list[Sequence[Any]]:
    """Text, numbers and NULL go to the database as they are."""
    connection, names = connections[DEFAULT_DB_ALIAS], [field.attname for field in fields]
    to_prepare = [item for item in enumerate(fields) if type(item[1]) not in _PLAIN_FIELDS]
    found: list[Sequence[Any]] = []
    read, last = attrgetter(*names), dict[int, tuple[Any, Any]]()
    for row in rows:
        values = list(read(row))
        for index, field in to_prepare:
            if (value := values[index]) is not None:
                # Many rows of one batch have the very same time, or the same default.
                if value is not last.get(index, _NOTHING)[0]:
                    last[index] = value, field.get_db_prep_save(value, connection)
                values[index] = last[index][1]
        found.append(values)
    return found


@cache
def _inserter(model: Any, *, keyed: bool) -> tuple[str, list[Any]]:
    meta = model._meta
    fields = [field for field in meta.concrete_fields if keyed or not field.primary_key]
    listed = ", ".join(f'"{field.column}"' for field in fields)
    return f"INSERT INTO {meta.db_table} ({listed}) VALUES ({marks(len(fields))})", fields


@cache
def _reader(
    model: Any, defer: tuple[str, ...]
) -> tuple[str, list[str], list[tuple[int, Any, Any]]]:
    """The start of a model's SELECT, its attributes, and the ORM's converters for its columns."""
    connection, meta = connections[DEFAULT_DB_ALIAS], model._meta
    fields = [field for field in meta.concrete_fields if field.name not in defer]
    columns = [field.get_col(meta.db_table) for field in fields]
    converters = [
        (index, convert, column)
        for index, column in enumerate(columns)
        for convert in connection.ops.get_db_converters(column)
        + column.get_db_converters(connection)
    ]
    listed = ", ".join(f'"{field.column}"' for field in fields)
    names = [field.attname for field in fields]
    return f"SELECT {listed} FROM {meta.db_table}", names, converters
