import argparse
import os
from pathlib import Path

from django.core.management.base import CommandParser

from arena.terminal import as_json, bars, building, condition_flags, flags
from arena.terminal.command import ArenaCommand, say
from registry import games
from registry.book.request import BookRequest
from registry.conditions import Conditions
from registry.errors import InvalidError
from registry.formats import source
from registry.inputs.text import table
from registry.models import Book
from registry.services import books
from runner.services import book_making
from runner.services.standalone import BookFile


class Command(ArenaCommand):
    help = "Check and store an opening book, make one with an engine, or list the stored ones."

    def add_arguments(self, parser: CommandParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        add = actions.add_parser("add", help="check and store an opening book")
        add.add_argument("file", type=Path, metavar="FILE")
        add.add_argument("--game", type=flags.game, help=f"{games.NAMES}; default: by its content")
        flags.add_plies(add)
        flags.add_pool(add)
        flags.add_json(add)
        make = actions.add_parser(
            "make", help="make a book of openings that an engine scores in a range"
        )
        flags.add_fields(make, BookRequest)
        make.add_argument("--output", type=Path, metavar="FILE", help="also write an EPD file")
        flags.add_json(make)
        flags.add_json(actions.add_parser("list", help="list the stored and the built-in books"))

    def run(self, options: argparse.Namespace) -> None:
        if options.action == "list":
            books.store_built_in()
            shown = list(Book.objects.ready())
        else:
            shown = [self._add(options) if options.action == "add" else self._make(options)]
        if options.json:
            as_json.say_all("files.BookSerializer", shown)
        else:
            rows = (
                (
                    b.pk,
                    b.name,
                    "chess960" if b.chess960_line else b.variant or games.shown(b.game),
                    b.size,
                )
                for b in shown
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

    def _make(self, options: argparse.Namespace) -> Book:
        request, output = flags.read(options, BookRequest), options.output
        if output and (output.is_dir() or not os.access(output.parent, os.W_OK)):
            raise InvalidError(f"{output} cannot be written. Name a file in a writable folder.")
        building.build([book_making.engine_for(request)], here=True)
        with bars.reading(f"Making {request.book_name}") as bar:
            book = book_making.make(
                request, lambda found: bar(found, request.count) if bar else None, actor=self.actor
            )
        if output:
            output.write_text("\n".join(books.openings_at(book, range(request.count))) + "\n")
        return book
