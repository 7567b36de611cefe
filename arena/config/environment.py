"""Turns environment variables into settings, and raises ImproperlyConfigured for bad values."""

import os
import sys
import zoneinfo
from difflib import get_close_matches
from importlib import import_module
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from django.core.exceptions import ImproperlyConfigured

SQLITE = "django.db.backends.sqlite3"
POSTGRESQL = "django.db.backends.postgresql"
# Django refuses a time zone that is not in this folder, even if Python finds it elsewhere.
SYSTEM_ZONES = Path("/usr/share/zoneinfo")


def database(where: str) -> dict[str, Any]:
    """Return an entry for Django's `DATABASES`. `where` is a URL or an SQLite file's path."""
    found: dict[str, Any] = {"ENGINE": SQLITE, "NAME": where}
    if "://" in where:
        found = _parse_url(where)
    given = found.get("OPTIONS", {})
    if found.get("ENGINE") == SQLITE:
        found["NAME"] = str(Path(found["NAME"]).expanduser().absolute())
        # Under Django's defaults most read-then-write transactions fail once writers overlap.
        options: dict[str, Any] = {
            "transaction_mode": "IMMEDIATE",
            "timeout": 30,
            "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL",
        }
    elif found.get("ENGINE") == POSTGRESQL:
        _require_psycopg()
        # As in libpq, a socket's directory is percent-encoded or in the query, and the query wins.
        found["HOST"] = given.pop("host", unquote(found["HOST"]))
        found["PORT"] = given.pop("port", found["PORT"])
        options = {"connect_timeout": 10}
    else:
        raise ImproperlyConfigured(
            "The database must be a path, or a URL like postgres://USER:PASSWORD@HOST:PORT/NAME "
            "with any special characters percent-encoded."
        )
    return found | {"OPTIONS": options | given, "CONN_MAX_AGE": 600, "CONN_HEALTH_CHECKS": True}


def _parse_url(url: str) -> dict[str, Any]:
    """Return the Django settings in a database `url`, or an empty dictionary if it is malformed."""
    import environ  # noqa: PLC0415 (most commands never need it)

    if "#" in url:
        return {}
    try:
        return dict(environ.Env.db_url_config(url))
    except ValueError:
        return {}


def _require_psycopg() -> None:
    try:
        import_module("psycopg")
    except ImportError as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        raise ImproperlyConfigured(
            f"A PostgreSQL database needs the psycopg package, which cannot be loaded ({cause}). "
            f'Install it with `{sys.executable} -m pip install "psycopg[binary]"`.'
        ) from None


def megabytes(name: str, default: int) -> int:
    """Return the size in the environment variable `name`, converted from megabytes to bytes.

    `default`, in megabytes, applies if the variable is unset or empty.
    """
    value = os.environ.get(name, "").strip() or str(default)
    if not value.isdecimal():
        raise ImproperlyConfigured(f"{name} is {value!r}. Give whole megabytes, such as {default}.")
    return int(value) * 1024**2


def time_zone(name: str) -> str:
    """Return `name` if this host knows that time zone, or else raise ImproperlyConfigured."""
    if _is_installed(name):
        return name
    if not _is_installed("UTC"):
        raise ImproperlyConfigured(
            f"This host has no time zone data, which even {name} needs. Install the system's "
            "tzdata package."
        )
    known = filter(_is_installed, zoneinfo.available_timezones())
    zones = {zone.lower(): zone for zone in known}
    similar = get_close_matches(name.lower(), zones, n=1)
    example = zones[similar[0]] if similar else "Europe/Paris"
    raise ImproperlyConfigured(
        f"ARENA_TIME_ZONE is {name!r}, and this host knows no such time zone. Use a name like "
        f"{example}, or unset it for UTC."
    )


def _is_installed(zone: str) -> bool:
    try:
        zoneinfo.ZoneInfo(zone)
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
        return False
    return (SYSTEM_ZONES / zone).exists() or not SYSTEM_ZONES.exists()
