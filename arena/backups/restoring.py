"""Restores a backup into an empty SQLite or PostgreSQL database."""

import hashlib
import json
import zipfile
import zlib
from itertools import islice
from pathlib import Path
from typing import Any

from django.apps import apps
from django.apps.registry import Apps
from django.core.management import call_command
from django.core.management.commands import migrate
from django.db import IntegrityError, connection, models, transaction
from django.db.migrations.executor import MigrationExecutor

from arena.backups import format
from matches.models import bulk
from registry.errors import ConflictError, InvalidError
from registry.formats import source
from registry.services import store
from registry.services.audit import Actor

# Even an unused database may have rows of these models. The backup's rows replace them.
_INCIDENTAL = ("auth.group", "registry.pool", "runner.worker")


def restore(path: Path, *, actor: Actor) -> list[str]:
    """Verify the backup at `path`, load its tables in one transaction, and migrate them.

    Its files go into the artifact store. A database with only groups, pools and workers counts as
    unused, and loses those rows. Return descriptions of the needed artifacts that are still missing
    from the store. Raise ConflictError if the database is in use, and InvalidError if the file is
    damaged.
    """
    _require_empty()
    try:
        with source.open_file(path) as file, zipfile.ZipFile(file) as archive:
            targets = _check(archive)
            for name in archive.namelist():
                if name.startswith("store/"):
                    with archive.open(name) as content:
                        store.put(content)
            try:
                _load(archive, _schema_as_of(targets))
            finally:
                # This is Django's own `migrate`, without our safeguards: the backup already is a
                # copy, and the workers that it lists do not use this database.
                call_command(migrate.Command(), verbosity=0, interactive=False, skip_checks=True)
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        KeyError,
        ValueError,
        IntegrityError,
    ) as error:
        raise InvalidError(
            f"{path} is damaged or no backup ({error}). Nothing was restored."
        ) from None
    actor.log("restore", str(path.absolute()))
    held = set(store.hashes())
    return [what for sha256, what in format.needed_files(apps).items() if sha256 not in held]


def _require_empty() -> None:
    for model in format.tables(apps):
        if model._meta.label_lower not in _INCIDENTAL and model._base_manager.exists():
            raise ConflictError(
                f"This database is in use: it has {model._meta.verbose_name_plural}. A restore "
                "never overwrites. Name a new one with --database, DATABASE_URL or ARENA_HOME."
            )


def _check(archive: zipfile.ZipFile) -> list[tuple[str, str]]:
    """Verify every member of `archive`, and return the migrations that it was made under.

    Raise ConflictError if the backup is from a newer release.
    """
    manifest = json.loads(archive.read(format.MANIFEST))
    targets = [(app, name) for app, name in manifest["migrations"]]
    known = MigrationExecutor(connection).loader.graph.nodes
    if manifest["format"] > format.FORMAT or any(target not in known for target in targets):
        raise ConflictError(
            f"The backup is from Engine Arena {manifest['version']}. Upgrade first."
        )
    for name in archive.namelist():
        with archive.open(name) as content:
            sha256 = hashlib.file_digest(content, "sha256").hexdigest()  # type: ignore[call-overload]
        if name.startswith("store/") and name != f"store/{sha256}":
            raise ValueError(f"{name} has another hash")
    return targets


def _schema_as_of(targets: list[tuple[str, str]]) -> Apps:
    """Give the empty database the schema of the migrations `targets`, and return its models.

    Not every migration can be undone, so newer tables are dropped and the older ones are recreated.
    """
    executor = MigrationExecutor(connection)
    if executor.migration_plan(targets):
        with connection.schema_editor() as editor:
            for model in apps.get_models():
                if not model._meta.proxy:
                    editor.delete_model(model)
            executor.recorder.flush()
        executor = MigrationExecutor(connection)
        executor.migrate(targets)
    return executor.loader.project_state(targets).apps


@transaction.atomic
def _load(archive: zipfile.ZipFile, backup_apps: Apps) -> None:
    """Insert all rows of `archive`, using the models `backup_apps` of the backup's release.

    The existing rows of the `_INCIDENTAL` models are deleted first.
    """
    for label in _INCIDENTAL:
        backup_apps.get_model(label).objects.all().delete()
    for model in format.tables(backup_apps):
        # These models are used only by the restore, so it is safe to turn off their automatic
        # timestamps, which would overwrite the stored ones.
        for field in model._meta.concrete_fields:
            if isinstance(field, models.DateField):
                field.auto_now = field.auto_now_add = False
        with archive.open(format.member(model)) as table:
            names = json.loads(next(table))
            while lines := list(islice(table, format.rows_at_once(model))):
                rows = [_row(model, names, json.loads(line)) for line in lines]
                model._base_manager.bulk_create(rows)
    bulk.reset_sequences(list(format.tables(backup_apps)))


def _row(model: type[models.Model], names: list[str], values: list[Any]) -> models.Model:
    """Return an unsaved `model` instance for one row's column `names` and JSON `values`."""
    row = model(**dict(zip(names, values, strict=True)))
    for field in model._meta.concrete_fields:
        if isinstance(field, models.DurationField | models.BinaryField):
            setattr(row, field.attname, field.to_python(getattr(row, field.attname)))
    return row
