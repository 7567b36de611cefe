"""Importing and exporting PGN, as whole commands."""

import gzip
import random
from pathlib import Path

from django.conf import settings

from tests.benchmarks.tools import arena, report


def write(path, games):
    """Games of 40 moves among 200 players. The moves need not be legal, only different."""
    lot, squares = random.Random(1), [file + rank for file in "abcdefgh" for rank in "12345678"]
    middle = " ".join(f"{n}. N{lot.choice(squares)} B{lot.choice(squares)}" for n in range(3, 41))
    with gzip.open(path, "wt", compresslevel=1) as file:
        for number in range(games):
            (white, black), result = (
                lot.sample(range(200), 2),
                lot.choice(["1-0", "0-1", "1/2-1/2"]),
            )
            tags = {
                "Event": "Bench",
                "Round": number,
                "White": f"Engine {white}",
                "Black": f"Engine {black}",
                "Result": result,
            }
            header = "".join(f'[{name} "{value}"]\n' for name, value in tags.items())
            file.write(
                "{}\n1. {} {} 2. {} {} {} {}\n\n".format(
                    header, *lot.choices(squares, k=4), middle, result
                )
            )


def measure(options):
    for games in (int(100_000 * options.scale), int(1_000_000 * options.scale)):
        path = Path(settings.ARENA_HOME, f"{games}.pgn.gz")
        write(path, games)
        for command in (["import", path], ["export"]):
            spent = arena(*command, DATABASE_URL=path.with_suffix(".sqlite3"))
            report(f"{command[0].title()} of {games:,} games", spent.seconds, "s")
            report("  memory", spent.megabytes, "MB", at_most=300)
