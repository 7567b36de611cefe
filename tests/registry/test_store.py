"""Tests of the store, which keeps engines' files by their SHA-256."""

import errno
import hashlib
import io
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from registry.errors import InvalidError, TooLargeError, UnavailableError
from registry.models import Engine
from registry.services import store
from tests.support import program

SHA256 = hashlib.sha256(b"weights").hexdigest()


def files(home):
    return sorted(path.name for path in home.rglob("*") if path.is_file())


def test_a_stored_engine_no_longer_depends_on_its_files(arena, tmp_path):
    for name in ("engine", "net.bin"):
        (tmp_path / name).write_text(name)
    artifacts = ["--artifact", "engine", "--artifact", "net.bin", "--store"]
    arena("register", "a", "--command", "./engine -x", "--option", "Net=net.bin", *artifacts)
    (tmp_path / "net.bin").unlink()
    arena("clone", "a", "b")
    assert Engine.objects.values_list("command", "options").last() == (
        "{artifact:engine} -x",
        [["Net", "{artifact:net.bin}"]],
    )
    assert len(arena.schedule(1)) == 1


def test_a_stored_file_that_nothing_refers_to_is_refused(arena, tmp_path):
    (tmp_path / "net.bin").write_text("read behind our back")
    refusal = arena.refused("register", "a", "--command", "./e", "--artifact", "net.bin", "--store")
    assert "{artifact:net.bin}" in refusal


def test_a_damaged_copy_is_made_again_and_a_damaged_store_is_mended_by_an_upload(home):
    wanted = store.StoredFile("net.bin", store.put(io.BytesIO(b"weights")))

    def damage(path):
        path.chmod(0o644)
        path.write_bytes(b"weigh")

    damage(store.local_copy(wanted))
    assert store.local_copy(wanted).read_bytes() == b"weights"
    damage(store.local_copy(wanted))
    damage(home / "store" / SHA256)
    with pytest.raises(UnavailableError, match="upload the file again"):
        store.local_copy(wanted)
    store.put(io.BytesIO(b"weights"))
    assert store.local_copy(wanted).read_bytes() == b"weights"


@pytest.mark.parametrize(
    ("size", "error"), [(100, InvalidError), (8 * 1024**3 + 1, TooLargeError)], ids=["cut", "huge"]
)
def test_a_broken_or_oversized_upload_leaves_nothing(home, size, error):
    with pytest.raises(error):
        store.put(io.BytesIO(b"weights"), size)
    assert files(home) == []


def test_a_full_disk_leaves_the_store_as_it_was(home, monkeypatch):
    store.put(io.BytesIO(b"weights"))

    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(UnavailableError, match="No space left"):
        store.put(io.BytesIO(b"more"))
    assert files(home) == [SHA256]


@pytest.mark.parametrize("name", ["../x", "/etc/x", "..", "", "a\\b"])
def test_a_name_with_a_directory_part_is_refused(name):
    with pytest.raises(InvalidError):
        store.StoredFile(name, SHA256)


def test_a_program_that_many_fetch_at_once_is_fetched_once_and_can_be_started(home, monkeypatch):
    with Path(program("true")).open("rb") as file:
        stored = store.StoredFile("true", store.put(file))
    fetched, fetch = [], store._fetched
    monkeypatch.setattr(store, "_fetched", lambda *what: fetched.append(what) or fetch(*what))
    with ThreadPoolExecutor(8) as threads:
        paths = set(threads.map(store.local_copy, [stored] * 8))
    assert (len(fetched), subprocess.call(paths.pop())) == (1, 0)
