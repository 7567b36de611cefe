"""The data directory and the secret kept in it."""

import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
IN_CHECKOUT = (ROOT / "manage.py").is_file() and (ROOT / "pyproject.toml").is_file()
PROGRAM = "python manage.py" if IN_CHECKOUT else "arena"


def directory() -> Path:
    """`ARENA_HOME`, made private if it is new."""
    if named := os.environ.get("ARENA_HOME"):
        home = Path(named).expanduser().absolute()
    elif IN_CHECKOUT:
        home = ROOT / "var"
    else:
        from platformdirs import user_data_path  # noqa: PLC0415 (a checkout never needs it)

        home = user_data_path("engine-arena")
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    (home / "tmp").mkdir(exist_ok=True)
    return home


def secret_key(home: Path) -> str:
    path = home / "secret_key"
    if not path.exists():
        # Linked into place when complete, so that commands starting together agree on one.
        with tempfile.NamedTemporaryFile("w", dir=home) as draft, suppress(FileExistsError):
            print(secrets.token_urlsafe(50), file=draft, flush=True)
            os.link(draft.name, path)
    return path.read_text().strip()
