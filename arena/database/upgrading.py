"""The safeguards for migrating a database that an earlier release has used."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import connection, transaction
from django.db.models.functions import Now

from arena import __version__, database
from arena.backups.before_upgrade import keep_copy
from registry.errors import ConflictError
from runner.models import SILENCE, Worker
from runner.services import schema, workers


@contextmanager
def upgrading() -> Iterator[None]:
    """Lock the database, and run the block's migrations in one transaction.

    If an existing database has pending migrations, first refuse while any worker is running, and
    keep a copy. A migration that fails or is killed leaves the database as the earlier release
    knows it. After a failure, the copy is deleted.
    """
    with database.exclusively():
        done, copy = database.applied(), None
        if done and schema.known() - done:
            _require_no_workers(done)
            copy = keep_copy()
        # SQLite's schema editor needs constraint checks off, and they cannot be turned off inside a
        # transaction.
        with connection.constraint_checks_disabled(), transaction.atomic():
            try:
                if copy:
                    # A worker may have started while the copy was made.
                    _require_no_workers(done)
                    print(
                        f"Upgrading the database for Engine Arena {__version__}. A copy of it as "
                        f"it was is in {copy}",
                        file=sys.stderr,
                    )
                yield
            except BaseException:
                if copy:
                    copy.unlink()
                    print("The database is unchanged, so the copy is deleted.", file=sys.stderr)
                raise


def _require_no_workers(done: set[schema.Migration]) -> None:
    """Raise ConflictError if any worker is alive. `done` holds the applied migrations.

    The query names only columns that every release has. A worker that plays over HTTP counts too,
    because it shows that the old site is still up.
    """
    if ("runner", "0001_initial") not in done:
        return
    recently_seen = Worker.objects.filter(stopped=False, last_seen__gt=Now() - SILENCE)
    names = recently_seen.values_list("name", flat=True)
    if live := [name for name in names if not workers.is_dead_local_process(name)]:
        raise ConflictError(
            f"The database must be upgraded for Engine Arena {__version__}, but workers of the "
            f"earlier release still use it: {', '.join(live)}. Stop them and the site, and try "
            "again. A worker that was killed, or has lost its site, counts for "
            f"{SILENCE.seconds} seconds more."
        )
