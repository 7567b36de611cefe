import argparse

from django.core.management.base import CommandParser

from arena.terminal.command import ArenaCommand, say
from matches.services.queue import leases


class Command(ArenaCommand):
    help = "Take a running match from its worker and schedule it again."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("match", type=int, metavar="MATCH")

    def run(self, options: argparse.Namespace) -> None:
        say(f"{leases.reset_running(options.match, actor=self.actor)} is scheduled again.")
