import argparse

from django.core.management.base import CommandParser

from arena.terminal import flags, names
from arena.terminal.command import ArenaCommand, say
from matches.services.runs import merging


class Command(ArenaCommand):
    help = "Count the games of the player OLD for NEW, or undo that."
    notifies = True

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("old", type=names.known_engine, metavar="OLD")
        parser.add_argument("new", type=names.known_engine, metavar="NEW", nargs="?")
        parser.add_argument("--undo", action="store_true", help="make OLD its own player again")
        flags.add_reason(parser)

    def run(self, options: argparse.Namespace) -> None:
        why = {"reason": options.reason, "actor": self.actor}
        if options.undo:
            say(merging.undo(options.old, **why))
        elif options.new:
            say(merging.merge(options.old, options.new, **why))
        else:
            self.usage_error("name the player NEW that OLD is merged into, or give --undo")
