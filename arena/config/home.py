"""The data directory and the secret kept in it.

The directory itself may be shared or someone's home, so its mode is left alone. What the arena
keeps in it is closed to other users.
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
# How the arena names what it puts in each of its folders. In `work`, engines name the files.
_NAMES = {"store": _SHA256, "cache": _SHA256, "logs": _RUN, "tmp": _TEMPORARY}


def _program() -> str:
    """Return how the user has started this program, for hints that name another command."""
    typed = Path(sys.argv[0] if sys.argv else "")
    if typed.name == "manage.py":
        return f"python {shlex.quote(str(typed))}"
    if typed.name == "arena":
        found = shutil.which("arena")
        return "arena" if found and Path(found) == typed else shlex.quote(str(typed))
    return "python manage.py" if IN_CHECKOUT else "arena"


PROGRAM = _program()


def directory() -> Path:
    """`ARENA_HOME`, made if it is new."""
    if named := os.environ.get("ARENA_HOME"):
        home = Path(named).expanduser().absolute()
    elif IN_CHECKOUT:
        home = ROOT / "var"
    else:
        from platformdirs import user_data_path  # noqa: PLC0415 (a checkout never needs it)

        home = user_data_path("engine-arena")
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    # `work` is first, because whose it is depends on how `tmp` is found.
    for name in ("work", *_NAMES):
        # A folder that cannot be made or listed is reported by the command that needs it.
        with suppress(OSError):
            _keep_folder_private(home / name)
    _make_private(home / SECRET)
    make_database_private(home / DATABASE)
    return home


def make_database_private(path: Path) -> None:
    """SQLite gives the files that it makes beside a database the database's own mode."""
    for suffix in ("", "-wal", "-shm", "-journal"):
        _make_private(Path(f"{path}{suffix}"))


def _keep_folder_private(folder: Path) -> None:
    """Close a folder that is the arena's. In someone's own `logs`, close just the arena's part."""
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
    """Whether it holds nothing but what the arena put there."""
    # The sticky bit marks a folder for everyone, such as /var/tmp.
    if folder.stat().st_mode & stat.S_ISVTX:
        return False
    if folder.name in _NAMES:
        return all(_NAMES[folder.name].fullmatch(entry.name) for entry in folder.iterdir())
    if folder.name != "work":
        return False
    if not any(folder.iterdir()):
        return True
    # A release that leaves `work` open leaves an open `tmp` beside it, and no stranger's folder.
    others = [entry for entry in folder.parent.iterdir() if entry.is_dir() and entry != folder]
    return _is_open(folder.parent / "tmp") and all(map(_is_ours, others))


def _is_open(path: Path) -> bool:
    return path.exists() and bool(path.stat().st_mode & _OTHERS)


def _make_private(path: Path) -> None:
    """Take away the access of other users, if this user owns it."""
    with suppress(OSError):
        info = path.stat()
        if info.st_mode & _OTHERS and info.st_uid == os.geteuid():
            path.chmod(stat.S_IMODE(info.st_mode) & ~_OTHERS)


def secret_key(home: Path) -> str:
    path = home / SECRET
    if not path.exists():
        # Linked into place when complete, so that commands starting together agree on one.
        with tempfile.NamedTemporaryFile("w", dir=home) as draft, suppress(FileExistsError):
            print(secrets.token_urlsafe(50), file=draft, flush=True)
            os.link(draft.name, path)
    return path.read_text().strip()
