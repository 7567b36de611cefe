import argparse

from django.core.management.base import CommandParser

from arena.terminal import flags, names
from arena.terminal.command import ArenaCommand, say, warn
from arena.terminal.reports import aborted
from matches.services.runs import aborting


class Command(ArenaCommand):
    help = "Give an engine no new matches."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("id", type=names.known_engine, metavar="ID")
        parser.add_argument("--abort-open", action="store_true", help="abort its open matches too")
        flags.add_reason(parser)

    def run(self, options: argparse.Namespace) -> None:
        effects, warnings = aborting.disable(
            options.id, abort_open=options.abort_open, reason=options.reason, actor=self.actor
        )
        say(f"Disabled {options.id}.")
        if options.abort_open:
            say(*aborted(effects))
        warn(*warnings)
