import argparse

from django.core.management.base import CommandParser

from arena.terminal import flags, names
from arena.terminal.command import ArenaCommand, say
from matches.services.runs import removal
from registry.inputs.text import count


class Command(ArenaCommand):
    help = "Delete an engine that has no valid game, and free its ID."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("id", type=names.known_engine, metavar="ID")
        flags.add_reason(parser)

    def run(self, options: argparse.Namespace) -> None:
        matches = removal.remove(options.id, reason=options.reason, actor=self.actor)
        also = f" and its {count(matches, 'match')} without a valid result" if matches else ""
        say(f"Removed {options.id}{also}.")
