import argparse
from pathlib import Path

from django.core.management.base import CommandParser

from arena.backups import writing
from arena.terminal.command import ArenaCommand, say
from registry.errors import UnavailableError


class Command(ArenaCommand):
    help = "Write the database and the artifact store to one file, while games go on."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path, metavar="FILE")

    def run(self, options: argparse.Namespace) -> None:
        if lost := writing.write(options.file, actor=self.actor):
            raise UnavailableError(
                f"{options.file} has the database, but not these stored artifacts, which this "
                f"host lacks or has damaged: {', '.join(lost)}. Make the backup on the site's "
                "host, or upload them again."
            )
        say(f"Wrote {options.file}.")
