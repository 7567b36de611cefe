from django.apps import AppConfig
from django.contrib.admin.apps import SimpleAdminConfig


class ArenaConfig(AppConfig):
    name = "arena"
    default = True


class AdminConfig(SimpleAdminConfig):
    """The admin's modules are loaded with the URLs, so that commands do not pay for them."""

    default = False
    default_site = "arena.site.site.ArenaSite"
