from typing import Any

from django.core.management.commands import migrate
from django.db import connection

from arena.database.upgrading import upgrading


class Command(migrate.Command):
    """Django's `migrate`, run inside the safeguards of `arena.database.upgrading`."""

    def handle(self, *args: Any, **options: Any) -> None:
        if options["plan"] or options["check_unapplied"]:
            super().handle(*args, **options)
            return
        with upgrading():
            super().handle(*args, **options)

    def migration_progress_callback(self, action: str, *args: Any, **kwargs: Any) -> None:
        if action == "apply_success" and connection.vendor == "postgresql":
            # All migrations share one transaction, and PostgreSQL does not alter a table whose
            # deferred constraints have yet to be checked.
            connection.check_constraints()
        super().migration_progress_callback(action, *args, **kwargs)
