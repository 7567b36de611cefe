"""The Django app configurations, and the timeouts of each PostgreSQL connection."""

from typing import Any

from django.apps import AppConfig
from django.contrib.admin.apps import SimpleAdminConfig
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.signals import connection_created

# A frozen host must not hold a pool's lock for longer than a lease lasts. A timeout that is set in
# the database URL's `options` has the source `client`, and is left as it is.
SET_TIMEOUTS = """
    SELECT set_config(name, ours.value, false)
    FROM (VALUES ('idle_in_transaction_session_timeout', '20s'), ('lock_timeout', '30s'))
        AS ours (name, value)
    JOIN pg_settings USING (name)
    WHERE source <> 'client'
"""


def set_timeouts(connection: BaseDatabaseWrapper, **_: Any) -> None:
    """Set the lock and idle-transaction timeouts on a new PostgreSQL `connection`.

    They are set after connecting, because PgBouncer refuses them as startup options.
    """
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute(SET_TIMEOUTS)


class ArenaConfig(AppConfig):
    name = "arena"
    default = True

    def ready(self) -> None:
        connection_created.connect(set_timeouts)


class AdminConfig(SimpleAdminConfig):
    """Django's admin without autodiscovery.

    `arena.admin` is imported with the URLs instead, so that commands do not pay for loading it.
    """

    default = False
    default_site = "arena.web.admin_site.ArenaSite"
