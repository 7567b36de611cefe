import argparse

from django.core.management.base import CommandParser

from arena.terminal.command import ArenaCommand, say, warn
from matches.services import aborting
from registry.services import engines


class Command(ArenaCommand):
    help = "Change an engine's name or cap, or whether it is enabled."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("id", metavar="ID")
        parser.add_argument("--name", metavar="N")
        parser.add_argument("--enabled", action=argparse.BooleanOptionalAction)
        parser.add_argument("--max-parallel", type=int, metavar="N", help="0: no cap")

    def run(self, options: argparse.Namespace) -> None:
        engine = engines.update(
            options.id,
            name=options.name,
            enabled=options.enabled,
            max_parallel=options.max_parallel,
            actor=self.actor,
        )
        say(f"Updated {engine}.")
        if options.enabled is False:
            warn(*aborting.still_playable(engine.pk))
