import argparse
from pathlib import Path

from django.core.management.base import CommandParser

from arena.terminal import as_json, condition_flags, flags
from arena.terminal.command import ArenaCommand, say
from registry import games
from registry.conditions import Conditions
from registry.formats import source
from registry.inputs.text import table
from registry.models import Book
from runner.services.standalone import BookFile


class Command(ArenaCommand):
    help = "Check and store an opening book, or list the stored ones."

    def add_arguments(self, parser: CommandParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        add = actions.add_parser("add")
        add.add_argument("file", type=Path, metavar="FILE")
        add.add_argument("--game", type=flags.game, help=f"{games.NAMES}; default: by its content")
        flags.add_plies(add)
        flags.add_pool(add)
        flags.add_json(add)
        flags.add_json(actions.add_parser("list"))

    def run(self, options: argparse.Namespace) -> None:
        books = [self._add(options)] if options.action == "add" else list(Book.objects.ready())
        if options.json:
            as_json.say_all("files.BookSerializer", books)
        else:
            rows = (
                (b.pk, b.name, "chess960" if b.chess960_line else b.variant or b.game, b.size)
                for b in books
            )
            say(*table((">Book", "Name", "Game", ">Openings"), rows))

    def _add(self, options: argparse.Namespace) -> Book:
        pool, name = flags.named_pool(options), options.file.name
        conditions = Conditions.resolve(pool.conditions if pool else {}, {})
        with source.open_file(options.file) as file:
            named = BookFile(file, name, options.plies)
            return condition_flags.load_book(
                named, pool, conditions, self.actor, options.game or ""
            )
