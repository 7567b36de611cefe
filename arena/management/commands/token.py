import argparse

from django.core.management.base import CommandParser
from knox.models import AuthToken

from arena.services import accounts
from arena.services.roles import ROLES
from arena.terminal.command import ArenaCommand, say
from registry.inputs.text import count


class Command(ArenaCommand):
    help = "Print a new API token for a user, or revoke the user's tokens."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("user", metavar="USER", help="created if there is no such user")
        what = parser.add_mutually_exclusive_group(required=True)
        what.add_argument("--role", choices=ROLES, help="the most that the token may do")
        what.add_argument("--revoke", action="store_true", help="revoke all of the user's tokens")

    def run(self, options: argparse.Namespace) -> None:
        if options.revoke:
            revoked = accounts.revoke(AuthToken.objects.all(), options.user, actor=self.actor)
            say(f"Revoked {count(revoked, 'token')}.")
        else:
            say(accounts.make_token(options.user, ROLES[options.role], actor=self.actor))
