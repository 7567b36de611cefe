import getpass
from typing import Any

from django.contrib.auth.management.commands import changepassword

from arena.terminal.command import command_actor


class Command(changepassword.Command):
    """Django's `changepassword`, extended to write an entry in the audit log."""

    def handle(self, *args: Any, **options: Any) -> str | None:
        message = super().handle(*args, **options)
        command_actor().log("change password", f"user {options['username'] or getpass.getuser()}")
        return message
