"""Making a backup while games go on."""

import json
import os
import shutil
import tempfile
import zipfile
from pathlib import Path

from django.apps import apps
from django.db import connection
from django.db.migrations.loader import MigrationLoader

from arena import __version__
from arena.backups import format
from matches.models.snapshot import snapshot
from registry.errors import ConflictError, UnavailableError
from registry.services import store
from registry.services.audit import Actor


def write(path: Path, *, actor: Actor) -> None:
    """The file appears only when it is complete. One that lacks artifacts replaces nothing."""
    if path.exists() and not _is_backup(path):
        raise ConflictError(f"{path} exists and is no backup, so it is kept. Choose another name.")
    try:
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".arena-backup-") as folder:
            draft = Path(folder, "draft")
            draft.touch(0o600)
            with draft.open("wb") as file:
                with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
                    lost = _fill(archive)
                file.flush()
                os.fsync(file.fileno())
            written = draft.replace(path.with_name(f"{path.name}.incomplete") if lost else path)
    except OSError as error:
        raise UnavailableError(
            f"Cannot write {path}: {error.strerror}. No file was changed."
        ) from None
    actor.log("backup", str(written.absolute()))
    if lost:
        raise UnavailableError(
            f"{written} has the database, but not these stored artifacts, which this host lacks "
            f"or has damaged: {', '.join(lost)}. Make the backup on the site's host, or upload "
            "them again."
        )


def _is_backup(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return format.MANIFEST in archive.namelist()
    except (OSError, zipfile.BadZipFile):
        return False


def _fill(archive: zipfile.ZipFile) -> list[str]:
    migrations = MigrationLoader(connection).graph.leaf_nodes()
    manifest = {"format": format.FORMAT, "version": __version__, "migrations": migrations}
    archive.writestr(format.MANIFEST, json.dumps(manifest))
    with snapshot():
        for model in format.tables(apps):
            names = [field.attname for field in model._meta.concrete_fields]
            with archive.open(format.member(model), "w", force_zip64=True) as table:
                table.write(json.dumps(names).encode() + b"\n")
                for row in model._base_manager.order_by().values_list(*names).iterator(200):
                    table.write(json.dumps(row, default=format.encode).encode() + b"\n")
        needed = store.needed()
    # Stored files never change, so they need not be read at the same moment as the tables.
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
