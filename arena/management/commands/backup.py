import argparse
from pathlib import Path

from django.core.management.base import CommandParser

from arena import database
from arena.backups import writing
from arena.terminal.command import ArenaCommand, say


class Command(ArenaCommand):
    help = "Write the database and the artifact store to one file, while games go on."
    points_to_import = False

    def open_database(self) -> None:
        database.open_unchanged()

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path, metavar="FILE")

    def run(self, options: argparse.Namespace) -> None:
        writing.write(options.file, actor=self.actor)
        say(f"Wrote {options.file}.")
