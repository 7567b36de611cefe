import argparse
import sys
from pathlib import Path

from django.core.management.base import CommandParser

from arena.public import folder, publishing
from arena.terminal import bars, flags
from arena.terminal.command import ArenaCommand, say
from matches.selectors.list_view import View
from registry.errors import InvalidError
from registry.inputs.text import count
from registry.services import pools


class Command(ArenaCommand):
    help = "Write a pool's public pages as static files, for any web host."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("dir", type=Path, metavar="DIR")
        flags.add_pool(parser)
        parser.add_argument(
            "--games",
            type=_games,
            metavar="N",
            help="write pages only for the latest N games, or for `all`; existing pages stay; "
            f"default: the latest {publishing.GAMES:,} at the first run, and all later games",
        )
        flags.add_fields(parser, View)

    def run(self, options: argparse.Namespace) -> None:
        pool = pools.resolve(options.pool)
        if not options.pool and (others := pools.others_with_engines(pool)):
            raise InvalidError(f"Say with --pool which pool to publish: {pool}, {others}.")
        view = flags.read(options, View)
        with folder.opened(options.dir) as files, bars.reading("Publishing") as progress:
            left_out = publishing.publish(
                pool, files, most_games=options.games, view=view, progress=progress
            )
        say(
            f"Published pool {pool} at {options.dir / 'index.html'}.",
            f"{count(files.written, 'file')} written, {files.unchanged:,} unchanged, "
            f"{files.removed:,} removed.",
        )
        if left_out:
            have = "has" if left_out == 1 else "have"
            say(f"{count(left_out, 'older game')} {have} no page. `--games all` adds them.")


def _games(text: str) -> int:
    """Parse the value of `--games`: a number, or "all" for no limit."""
    if text == "all":
        return sys.maxsize
    if not text.isdecimal() or len(text) > 12:
        raise argparse.ArgumentTypeError(f"give a number of games or `all`, not {text!r}")
    return int(text)
