import argparse
from pathlib import Path

from django.core.management.base import CommandParser

from arena.terminal import bars, flags
from arena.terminal.command import ArenaCommand, say
from matches.transfer import any_file


class Command(ArenaCommand):
    help = "Bring in a database of the old 5D chess Elo tool, or a PGN file."
    points_to_import = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path, metavar="FILE")
        parser.add_argument(
            "--workdir", type=Path, default=Path(), metavar="DIR", help="the old tool's; default: ."
        )
        flags.add_repeatable(
            parser, "--alias", "OLD=NEW", "count the PGN's player OLD as NEW, a name or an ID"
        )
        parser.add_argument(
            "--one-list",
            action="store_true",
            help="count all games in the pool's own rating list, whatever their clock or board",
        )
        flags.add_pool(parser)

    def run(self, options: argparse.Namespace) -> None:
        for alias in options.alias:
            if "=" not in alias.strip()[1:-1]:
                self.usage_error(f"--alias takes OLD=NEW, not {alias}")
        with bars.reading(f"Importing {options.file.name}") as progress:
            done = any_file.import_file(
                options.file,
                pool=options.pool,
                workdir=options.workdir.resolve(),
                aliases=options.alias,
                one_list=options.one_list,
                progress=progress,
                actor=self.actor,
            )
        say(*done)
