"""Keep a form's uploaded files when the form is shown again, as after an error.

A browser empties the file inputs of such a form. So each file is saved in the temporary folder, and
the form gets a ticked checkbox that names it.
"""

import os
import re
import shutil
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from django import forms
from django.conf import settings
from django.core.files.uploadedfile import UploadedFile
from django.http import HttpRequest

KEPT_SECONDS = 24 * 3600
_ENDING = ".upload.kept"


@dataclass(frozen=True)
class SavedUpload:
    """An upload that is saved in the temporary folder, with its form field and its file name."""

    field: str
    name: str
    key: str
    """The random part of the temporary file's name."""


class _Restored(UploadedFile):  # type: ignore[type-arg]
    """An upload from an earlier submission of the form, reopened from the temporary folder."""

    key: str


def restore(request: HttpRequest, form: forms.Form) -> list[SavedUpload]:
    """Add the kept files that are still ticked to `request.FILES`, unless an upload replaces them.

    Return the ticked files that no longer exist, so that the form can ask for them again. This also
    deletes every user's kept files that are older than `KEPT_SECONDS`.
    """
    _delete_old()
    gone = []
    for name, field in form.fields.items():
        if not isinstance(field, forms.FileField):
            continue
        new = {upload.name for upload in request.FILES.getlist(name)}
        if new and not field.widget.allow_multiple_selected:
            continue
        for ticked in request.POST.getlist(f"kept-{name}"):
            key, _, file_name = ticked.partition(" ")
            if file_name in new or not re.fullmatch(r"\w{8}", key):
                continue
            path = Path(settings.FILE_UPLOAD_TEMP_DIR, f"tmp{key}{_suffix(request)}")
            try:
                # Django closes a request's files after the response.
                upload = _Restored(path.open("rb"), file_name, size=path.stat().st_size)
            except FileNotFoundError:
                gone.append(SavedUpload(name, file_name, key))
            else:
                upload.key = key
                request.FILES.appendlist(name, upload)
    return gone


def keep(request: HttpRequest, form: forms.Form) -> list[SavedUpload]:
    """Save the request's uploads for the next submission of `form`, and return them.

    A file that cannot be saved becomes an error on its field.
    """
    kept = []
    for name in form.fields:
        for upload in request.FILES.getlist(name):
            try:
                key = upload.key if isinstance(upload, _Restored) else _write(request, upload)
            except OSError as error:
                form.add_error(name, f"{error.strerror}. Choose {upload.name} again.")
            else:
                kept.append(SavedUpload(name, str(upload.name), key))
    return kept


def _write(request: HttpRequest, upload: "UploadedFile[bytes]") -> str:
    """Copy `upload` into the temporary folder, and return the random part of the file's name."""
    suffix = _suffix(request)
    descriptor, name = tempfile.mkstemp(suffix, "tmp", settings.FILE_UPLOAD_TEMP_DIR)
    try:
        with os.fdopen(descriptor, "wb") as file:
            upload.seek(0)
            shutil.copyfileobj(upload, file)
    except OSError:
        Path(name).unlink()
        raise
    return Path(name).name.removeprefix("tmp").removesuffix(suffix)


def _suffix(request: HttpRequest) -> str:
    """Return the ending of this user's kept files. It stops one user from restoring another's."""
    return f"{_ENDING}-{request.user.pk}"


def _delete_old() -> None:
    for path in Path(settings.FILE_UPLOAD_TEMP_DIR).glob(f"tmp*{_ENDING}-*"):
        with suppress(FileNotFoundError):
            if path.stat().st_mtime < time.time() - KEPT_SECONDS:
                path.unlink()
