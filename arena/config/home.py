"""Finds and prepares the data directory (`ARENA_HOME`), and the secret key that is kept in it.

The directory itself may be shared or be someone's home, so its permissions are left alone. The
files and folders that the arena keeps in it are closed to other users.
"""

import os
import re
import secrets
import shlex
import shutil
import stat
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
IN_CHECKOUT = (ROOT / "manage.py").is_file() and (ROOT / "pyproject.toml").is_file()
"""Whether this code runs from a source checkout, as opposed to an installed wheel."""
DATABASE = "arena.sqlite3"
SECRET = "secret_key"  # noqa: S105 (a file's name)

_OTHERS = stat.S_IRWXG | stat.S_IRWXO
_SHA256 = re.compile("[0-9a-f]{64}")
_RUN = re.compile(
    r"""
    \d{8}-\d{6}  # 20260131-235959
    -run-\d+     # -run-7
    """,
    re.VERBOSE,
)
_TEMPORARY = re.compile(
    r"""
    tmp\w{8}         # tmpk2_x81ab
    (\.upload.*)?    # .upload.bin
    """,
    re.VERBOSE,
)
# The patterns of the names that the arena gives to the entries of each of its folders. `work` has
# no pattern, because engines name the files there.
_NAMES = {"store": _SHA256, "cache": _SHA256, "logs": _RUN, "tmp": _TEMPORARY}


def _program() -> str:
    """Return the command by which the user started this program, such as `python manage.py`."""
    typed = Path(sys.argv[0] if sys.argv else "")
    if typed.name == "manage.py":
        return f"python {shlex.quote(str(typed))}"
    if typed.name == "arena":
        found = shutil.which("arena")
        return "arena" if found and Path(found) == typed else shlex.quote(str(typed))
    return "python manage.py" if IN_CHECKOUT else "arena"


PROGRAM = _program()
"""The command that starts this program, for messages that suggest another command."""


def directory() -> Path:
    """Return the data directory, after creating it and its folders and making those private.

    It is `ARENA_HOME` if that is set, else `var` in a checkout, else the user's data directory.
    """
    if named := os.environ.get("ARENA_HOME"):
        home = Path(named).expanduser().absolute()
    elif IN_CHECKOUT:
        home = ROOT / "var"
    else:
        from platformdirs import user_data_path  # noqa: PLC0415 (a checkout never needs it)

        home = user_data_path("engine-arena")
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    # `work` comes first, because `_is_ours` judges it by the permissions of `tmp`, which this loop
    # changes.
    for name in ("work", *_NAMES):
        # A folder that cannot be made or listed is reported by the command that needs it.
        with suppress(OSError):
            _keep_folder_private(home / name)
    _make_private(home / SECRET)
    make_database_private(home / DATABASE)
    return home


def make_database_private(path: Path) -> None:
    """Close the SQLite database at `path` and its journal files to other users.

    SQLite gives the files that it creates later the same permissions as the database.
    """
    for suffix in ("", "-wal", "-shm", "-journal"):
        _make_private(Path(f"{path}{suffix}"))


def _keep_folder_private(folder: Path) -> None:
    """Create `folder` if needed, and close it to other users if it is the arena's alone.

    In a `store`, `cache` or `logs` that also has the user's files, close only the arena's entries.
    """
    folder.mkdir(mode=0o700, exist_ok=True)
    if not _is_open(folder):
        return
    if _is_ours(folder):
        _make_private(folder)
    elif folder.name in ("store", "cache", "logs"):
        for entry in folder.iterdir():
            if _NAMES[folder.name].fullmatch(entry.name) and not entry.is_symlink():
                _make_private(entry)


def _is_ours(folder: Path) -> bool:
    """Return whether `folder` holds nothing but what the arena put there."""
    # The sticky bit marks a folder for everyone, such as /var/tmp.
    if folder.stat().st_mode & stat.S_ISVTX:
        return False
    if folder.name in _NAMES:
        return all(_NAMES[folder.name].fullmatch(entry.name) for entry in folder.iterdir())
    if folder.name != "work":
        return False
    if not any(folder.iterdir()):
        return True
    # File names cannot identify `work`. But a release that leaves it open also leaves an open `tmp`
    # beside it, and no folder that is not the arena's.
    others = [entry for entry in folder.parent.iterdir() if entry.is_dir() and entry != folder]
    return _is_open(folder.parent / "tmp") and all(map(_is_ours, others))


def _is_open(path: Path) -> bool:
    """Return whether `path` exists and gives any permission to its group or to other users."""
    return path.exists() and bool(path.stat().st_mode & _OTHERS)


def _make_private(path: Path) -> None:
    """Remove the permissions of the group and of others from `path`, if this user owns it."""
    with suppress(OSError):
        info = path.stat()
        if info.st_mode & _OTHERS and info.st_uid == os.geteuid():
            path.chmod(stat.S_IMODE(info.st_mode) & ~_OTHERS)


def secret_key(home: Path) -> str:
    """Return Django's secret key from its file in `home`, generating the file on first use."""
    path = home / SECRET
    if not path.exists():
        # The file is linked into place once it is complete, so that commands that start together
        # agree on one key.
        with tempfile.NamedTemporaryFile("w", dir=home) as draft, suppress(FileExistsError):
            print(secrets.token_urlsafe(50), file=draft, flush=True)
            os.link(draft.name, path)
    return path.read_text().strip()
