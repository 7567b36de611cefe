"""Let PostgreSQL find a pool's or an engine's latest rows without reading all its others.

SQLite needs none of this, because each of its indexes ends in the row's ID. No model names these
indexes, or SQLite would keep every one twice.
"""

from django.db import migrations

INDEXED = (
    ("matches_match", "pool_id"),
    ("matches_match", "white_id"),
    ("matches_match", "black_id"),
    ("matches_run", "pool_id"),
)


def add(_apps, schema_editor):
    if schema_editor.connection.vendor == "postgresql":
        for table, column in INDEXED:
            schema_editor.execute(
                f"CREATE INDEX IF NOT EXISTS {table}_latest_by_{column} ON {table} ({column}, id)"
            )


class Migration(migrations.Migration):
    dependencies = [("matches", "0027_selfplay")]

    operations = [migrations.RunPython(add, migrations.RunPython.noop)]
