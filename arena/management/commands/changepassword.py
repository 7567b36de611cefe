import getpass
from typing import Any

from django.contrib.auth.management.commands import changepassword

from arena.terminal.command import command_actor


class Command(changepassword.Command):
    """Django's own command, with a line in the audit log."""

    def handle(self, *args: Any, **options: Any) -> str | None:
        told = super().handle(*args, **options)
        command_actor().log("change password", f"user {options['username'] or getpass.getuser()}")
        return told
