"""Times the PGN import and export commands, and the text readers on pathological input."""

import gzip
import io
import random
from contextlib import suppress
from functools import partial
from pathlib import Path

from django.conf import settings

from arena.admin import boards
from matches.services.ledger import records
from registry.errors import ArenaError
from registry.models import Book
from registry.services import books
from tests.benchmarks.tools import arena, report, seconds

FEN = "rnbqkbnr/pppppppp/8/8/4P3/8/PPPP1PPP/RNBQKBNR b KQkq - "
# Each entry has a prefix, a piece that is repeated many times, and a second piece that follows
# equally often.
HOSTILE = [
    ("1. e4 ", "(", ")"),
    ("1. e4 ", "(1. d4 ", ")"),
    ("1. e4 ", "{a} ", ""),
    ("1. e4 ", "{", ""),
    ("1. e4 ", "$1 ", ""),
    ("", '[a "x ', ""),
    ("", '[a "x"]', ""),
    ("", '[a "x"] 1-0 ', ""),
    ("", "[", ":"),
    ("[a ", " ", '"'),
    ('[a "', '\\" ', " "),
    ('[a "', '"', " "),
    ("1", " ", "1"),
    ("", "1. e4 *\n", ""),
    ("", "\n", ";"),
    (FEN, "; ", " "),
    (FEN + "c0 ", '"', "\\"),
    ("", "a/", ""),
]


def write(path, games):
    """Write a gzipped PGN file of this many `games` to `path`, of 40 moves among 200 players.

    The moves need not be legal. They only have to differ from game to game.
    """
    rng, squares = random.Random(1), [file + rank for file in "abcdefgh" for rank in "12345678"]
    middle = " ".join(f"{n}. N{rng.choice(squares)} B{rng.choice(squares)}" for n in range(3, 41))
    with gzip.open(path, "wt", compresslevel=1) as file:
        for number in range(games):
            (white, black), result = (
                rng.sample(range(200), 2),
                rng.choice(["1-0", "0-1", "1/2-1/2"]),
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
                    header, *rng.choices(squares, k=4), middle, result
                )
            )


def read_everywhere(text):
    """Parse `text` as a reported game, as the match page does, and as an opening book.

    An import splits games with the same code, so it is covered too.
    """
    records.examine(text, "white")
    boards.steps(text)
    with suppress(ArenaError):
        list(books.distinct_openings(io.BytesIO(text.encode()), Book(game="chess"), None))


def measure_hostile():
    """Report the readers' worst time on the `HOSTILE` texts, and how it grows with their size."""
    slowest = growth = 0
    for start, first, second in HOSTILE:
        times = []
        for size in (100_000, 400_000):
            repeats = size // len(first + second)
            text = f"{start}{first * repeats}{second * repeats}\n"
            times.append(seconds(partial(read_everywhere, text), 3))
        slowest = max(slowest, times[1])
        if times[1] > 0.05:
            growth = max(growth, times[1] / times[0])
    report("The slowest 400 KB of hostile text", slowest, "s")
    report("  the largest ratio to 100 KB", growth, at_most=8)


def measure(options):
    for games in (int(100_000 * options.scale), int(1_000_000 * options.scale)):
        path = Path(settings.ARENA_HOME, f"{games}.pgn.gz")
        write(path, games)
        for command in (["import", path], ["export"]):
            spent = arena(*command, DATABASE_URL=path.with_suffix(".sqlite3"))
            report(f"{command[0].title()} of {games:,} games", spent.seconds, "s")
            report("  memory", spent.megabytes, "MB", at_most=300)
    # This comes last, because a command's peak memory starts from that of the process that forks
    # it.
    measure_hostile()
