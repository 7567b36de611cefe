"""Writes a backup, which is safe to do while games are being played."""

import json
import os
import shutil
import tempfile
import zipfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from django.apps.registry import Apps
from django.db import DatabaseError, connection
from django.db.migrations.loader import MigrationLoader

from arena import __version__
from arena.backups import format
from matches.models.snapshot import snapshot
from registry.errors import ConflictError, UnavailableError
from registry.services import git_credentials, store
from registry.services.audit import Actor
from runner.services import schema

# Release 0.2.0 stored the passwords of repositories in these columns.
_MASKS: dict[str, dict[str, Callable[[str], str]]] = {
    "registry.source": {"repo": git_credentials.masked},
    "registry.event": dict.fromkeys(("detail", "reason"), git_credentials.masked_text),
    "registry.notification": {"body": git_credentials.masked_text},
}


def write(path: Path, *, actor: Actor) -> None:
    """Write a backup to `path`. The file appears only once it is complete.

    The passwords of repositories are masked in it. An existing file is replaced only if it is a
    backup, and any other raises ConflictError. If the store lacks needed artifacts, write to
    `PATH.incomplete` instead and raise UnavailableError.
    """
    if path.exists() and not _is_backup(path):
        raise ConflictError(f"{path} exists and is no backup, so it is kept. Choose another name.")
    try:
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".arena-backup-") as folder:
            draft = Path(folder, "draft")
            draft.touch(0o600)
            lost = write_archive(draft)
            written = draft.replace(path.with_name(f"{path.name}.incomplete") if lost else path)
    except OSError as error:
        raise UnavailableError(
            f"Cannot write {path}: {error.strerror}. No file was changed."
        ) from None
    # An earlier release's database must not be written to, so it gets no audit log entry. A full
    # disk must not fail a finished backup either.
    with suppress(DatabaseError):
        if schema.known() <= schema.applied():
            actor.log("backup", str(written.absolute()))
    if lost:
        raise UnavailableError(
            f"{written} has the database, but not these stored artifacts, which this host lacks "
            f"or has damaged: {', '.join(lost)}. Make the backup on the site's host, or upload "
            "them again."
        )


def write_archive(path: Path, *, before_upgrade: bool = False) -> list[str]:
    """Write the archive to `path`, and return descriptions of the needed artifacts it lacks.

    `before_upgrade` makes the copy that stays in the data directory, for going back to the earlier
    release. That copy has no artifact store, and keeps the passwords of repositories.
    """
    with path.open("wb") as file:
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            with snapshot():
                needed = format.needed_files(_add_tables(archive, masked=not before_upgrade))
            # Stored files never change, so they need not be read at the same moment as the tables.
            lost = [] if before_upgrade else _add_store(archive, needed)
        file.flush()
        os.fsync(file.fileno())
    return lost


def _is_backup(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return format.MANIFEST in archive.namelist()
    except (OSError, zipfile.BadZipFile):
        return False


def _add_tables(archive: zipfile.ZipFile, *, masked: bool) -> Apps:
    """Add the manifest and all tables to `archive`, and return the models that describe them.

    The tables may be an earlier release's. `masked` hides the passwords of repositories.
    """
    loader = MigrationLoader(connection)
    applied = schema.applied() & loader.graph.nodes.keys()
    # Migrations are numbered, so each app's last one in this order is its latest.
    latest = list(dict(sorted(applied)).items())
    manifest = {"format": format.FORMAT, "version": __version__, "migrations": latest}
    archive.writestr(format.MANIFEST, json.dumps(manifest))
    apps = loader.project_state(latest).apps
    for model in format.tables(apps):
        names = [field.attname for field in model._meta.concrete_fields]
        masks = _MASKS.get(model._meta.label_lower, {}) if masked else {}
        with archive.open(format.member(model), "w", force_zip64=True) as table:
            table.write(json.dumps(names).encode() + b"\n")
            rows = model._base_manager.order_by().values_list(*names)
            for row in rows.iterator(format.rows_at_once(model)):
                values = list(row)
                for name, mask in masks.items():
                    values[names.index(name)] = mask(values[names.index(name)])
                table.write(json.dumps(values, default=format.encode).encode() + b"\n")
    return apps


def _add_store(archive: zipfile.ZipFile, needed: dict[str, str]) -> list[str]:
    """Add every intact stored file to `archive`.

    Return descriptions of the `needed` files that are missing or damaged.
    """
    lost = []
    for sha256 in sorted({*needed, *store.hashes()}):
        try:
            with (
                store.open_intact(sha256) as file,
                archive.open(f"store/{sha256}", "w", force_zip64=True) as copy,
            ):
                shutil.copyfileobj(file, copy, store.CHUNK)
        except store.DamagedError:
            if sha256 in needed:
                lost.append(f"{needed[sha256]} ({sha256[:12]})")
    return lost
