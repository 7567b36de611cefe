import argparse
from pathlib import Path

from django.core.management.base import CommandParser

from arena.backups import restoring
from arena.terminal.command import ArenaCommand, say
from registry.errors import UnavailableError


class Command(ArenaCommand):
    help = "Load a backup into an empty database, SQLite or PostgreSQL."
    points_to_import = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path, metavar="FILE")

    def run(self, options: argparse.Namespace) -> None:
        lacking = restoring.restore(options.file, actor=self.actor)
        say(f"Restored {options.file}.")
        if lacking:
            raise UnavailableError(f"The backup lacked {', '.join(lacking)}. Upload them again.")
