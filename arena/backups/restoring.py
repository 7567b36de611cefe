"""Restoring a backup into an empty database of either kind."""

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

# A database that has only been looked at holds these, and they make way for the backup's.
_INCIDENTAL = ("auth.group", "registry.pool", "runner.worker")


def restore(path: Path, *, actor: Actor) -> list[str]:
    """Check all of the file, then load it in one transaction. Returns artifacts that it lacks."""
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
                # Django's own command, since the backup is the copy and its workers are history.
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
    """The migrations that the backup was made under."""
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
    """Give the unused database the tables that the backup was made from.

    Not every migration can be undone, so newer tables are dropped and the older ones made anew.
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
def _load(archive: zipfile.ZipFile, then: Apps) -> None:
    for label in _INCIDENTAL:
        then.get_model(label).objects.all().delete()
    for model in format.tables(then):
        # These models serve only the restore, so their fields can be told to keep the stored time.
        for field in model._meta.concrete_fields:
            if isinstance(field, models.DateField):
                field.auto_now = field.auto_now_add = False
        with archive.open(format.member(model)) as table:
            names = json.loads(next(table))
            while lines := list(islice(table, format.rows_at_once(model))):
                rows = [_row(model, names, json.loads(line)) for line in lines]
                model._base_manager.bulk_create(rows)
    bulk.reset_sequences(list(format.tables(then)))


def _row(model: type[models.Model], names: list[str], values: list[Any]) -> models.Model:
    row = model(**dict(zip(names, values, strict=True)))
    for field in model._meta.concrete_fields:
        if isinstance(field, models.DurationField | models.BinaryField):
            setattr(row, field.attname, field.to_python(getattr(row, field.attname)))
    return row
