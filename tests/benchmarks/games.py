"""Times very short Stockfish games with default settings, against fastchess on the same games.

Without `--fastchess`, it reports the arena's own CPU time and disk space per game instead.
"""

import random
import sqlite3
import statistics
from contextlib import closing
from pathlib import Path

from django.conf import settings

from registry.book import for_chess
from registry.conditions import Conditions
from tests.benchmarks.tools import arena, cost, report
from tests.support import program

# Each entry has the arena's flag for a limit, fastchess's name for it, the limit's value, the
# number of games, and the target for the arena's time over fastchess's.
WORK = [("--nodes", "nodes", 1000, 200, 0.98), ("--depth", "depth", 1, 800, 1.1)]
# This template runs an engine, and then appends the CPU time that it used to a file.
METERED = "sh -c '\"$0\"; times >> {}' {}"


def ours(limit, games, book, database, command):
    """Have the arena play `games` games between two engines of `command`, and return the `Cost`."""
    for id in ("one", "two"):
        arena("register", id, "--command", command, DATABASE_URL=database)
    flags = ["--games", games, *limit, "--jobs", 2, "--openings", book]
    return arena("run", *flags, DATABASE_URL=database)


def theirs(fastchess, limit, games, book):
    """Have fastchess play `games` games of Stockfish against itself, and return the `Cost`."""
    flags = f"-engine name=one -engine name=two -each cmd={program('stockfish')} {limit} -repeat "
    flags += f"-rounds {games // 2} -concurrency 2 -maxmoves 250 -openings file={book} format=epd "
    return cost([fastchess.absolute(), *flags.split(), "-pgnout", "file=out.pgn"])


def kilobytes(database):
    """Return the size of the SQLite file `database` in kilobytes."""
    with closing(sqlite3.connect(database)) as opened:
        [(pages,)], [(size,)] = (opened.execute(f"PRAGMA page_{n}") for n in ("count", "size"))
    return pages * size / 1000


def own_cost(what, limit, games, book):
    """Report the CPU time and disk space that one game costs the arena, without the engines' time.

    The cost of a run of two games is subtracted, which removes the start-up cost.
    """
    home, costs = Path(settings.ARENA_HOME), []
    for number in (2, games):
        meter, database = home / f"{limit[1]}-{number}.times", home / f"{limit[1]}-{number}.sqlite3"
        total = ours(limit, number, book, database, METERED.format(meter, program("stockfish")))
        spans = (span[:-1].split("m") for span in meter.read_text().split())
        engines = sum(60 * int(minutes) + float(seconds) for minutes, seconds in spans)
        costs.append((1000 * (total.cpu - engines), kilobytes(database)))
    cpu, disk = ((whole - start) / (games - 2) for start, whole in zip(*costs, strict=True))
    is_aimed_at = limit[0] == "--depth"
    report(f"{what}: the arena's CPU for each", cpu, "ms", at_most=8 if is_aimed_at else None)
    report("  disk for each", disk, "KB", at_most=6 if is_aimed_at else None)


def measure(options):
    home, stockfish = Path(settings.ARENA_HOME), program("stockfish")
    positions = for_chess(Conditions())[1].splitlines(keepends=True)
    for flag, name, value, games, target in WORK:
        pairs, times, book = int(games * options.scale) // 2, [], home / "book.epd"
        what = f"{2 * pairs} games at {flag} {value}"
        for number in range(options.repeats):
            # With as many openings as pairs, both programs play each with both colours.
            book.write_bytes(b"".join(random.Random(number).sample(positions, pairs)))
            if not options.fastchess:
                own_cost(what, (flag, value), 2 * pairs, book)
                break
            own = ours((flag, value), 2 * pairs, book, home / f"{name}-{number}.sqlite3", stockfish)
            times.append((own, theirs(options.fastchess, f"{name}={value}", 2 * pairs, book)))
        if times:
            report(what, statistics.median(a.seconds for a, _ in times), "s")
            report("  fastchess", statistics.median(b.seconds for _, b in times), "s")
            ratios = [a.seconds / b.seconds for a, b in times]
            report("  ratio", statistics.median(ratios), at_most=target)
            report("  ratio of CPU time", statistics.median(a.cpu / b.cpu for a, b in times))
