import argparse
from pathlib import Path

from django.core.management.base import CommandParser

from arena.terminal import bars, flags
from arena.terminal.command import ArenaCommand, say
from matches.transfer import any_file
from matches.transfer.pgn_file import ImportRequest
from registry.errors import InvalidError
from registry.formats import ordo, source
from registry.inputs.text import some


class Command(ArenaCommand):
    help = "Bring in PGN files and folders as one run, or a database of the old 5D chess Elo tool."
    points_to_import = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path, nargs="+", metavar="PATH")
        parser.add_argument(
            "--workdir",
            type=Path,
            default=Path(),
            metavar="DIR",
            help="where the old tool's commands ran (.)",
        )
        flags.add_repeatable(
            parser, "--alias", "OLD=NEW", "count the PGN's player OLD as NEW, a name or an ID"
        )
        flags.add_repeatable(parser, "--aliases", "FILE", "Ordo's synonyms, as main,other,other")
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
        synonyms = []
        for name in options.aliases:
            with source.open_file(name) as file:
                synonyms += ordo.aliases(file, name)
        request = ImportRequest(options.alias, synonyms, options.one_list)
        with bars.reading(f"Importing {some([path.name for path in options.file], 1)}") as progress:
            done = any_file.import_paths(
                options.file,
                request,
                pool=options.pool,
                workdir=options.workdir.resolve(),
                progress=progress,
                actor=self.actor,
            )
        say(*done.summary)
        if done.refused:
            raise InvalidError(done.refusal)
