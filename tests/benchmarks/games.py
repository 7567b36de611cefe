"""Very short games of Stockfish with no flags, beside fastchess on the very same games."""

import random
import statistics
from pathlib import Path

from django.conf import settings

from registry.book import for_chess
from registry.conditions import Conditions
from tests.benchmarks.tools import arena, cost, report
from tests.support import program

# The arena's limit, fastchess's spelling of it, the games, and the ratio that is aimed at.
WORK = [("--nodes", "nodes", 1000, 200, 1.0), ("--depth", "depth", 1, 800, 1.25)]
# Runs an engine and adds the CPU time it used to a file.
METERED = "sh -c '\"$0\"; times >> {}' {}"


def ours(limit, games, book, database, command):
    for id in ("one", "two"):
        arena("register", id, "--command", command, DATABASE_URL=database)
    flags = ["--games", games, *limit, "--jobs", 2, "--openings", book]
    return arena("run", *flags, DATABASE_URL=database)


def theirs(fastchess, limit, games, book):
    flags = f"-engine name=one -engine name=two -each cmd={program('stockfish')} {limit} -repeat "
    flags += f"-rounds {games // 2} -concurrency 2 -maxmoves 250 -openings file={book} format=epd "
    return cost([fastchess.absolute(), *flags.split(), "-pgnout", "file=out.pgn"])


def measure(options):
    home, stockfish = Path(settings.ARENA_HOME), program("stockfish")
    positions = for_chess(Conditions())[1].splitlines(keepends=True)
    for flag, name, value, games, target in WORK:
        pairs, times = int(games * options.scale) // 2, []
        what = f"{2 * pairs} games at {flag} {value}"
        for number in range(options.repeats):
            # With as many openings as pairs, both programs play each with both colours.
            book, database = home / "book.epd", home / f"{name}-{number}.sqlite3"
            book.write_bytes(b"".join(random.Random(number).sample(positions, pairs)))
            if not options.fastchess:
                meter = home / f"{name}.times"
                command = METERED.format(meter, stockfish)
                total = ours((flag, value), 2 * pairs, book, database, command)
                spans = (span[:-1].split("m") for span in meter.read_text().split())
                engines = sum(60 * int(minutes) + float(seconds) for minutes, seconds in spans)
                report(what, total.seconds, "s")
                report("  CPU that went to the engines", 100 * engines / total.cpu, "%")
                break
            own = ours((flag, value), 2 * pairs, book, database, stockfish)
            times.append((own, theirs(options.fastchess, f"{name}={value}", 2 * pairs, book)))
        if times:
            report(what, statistics.median(a.seconds for a, _ in times), "s")
            report("  fastchess", statistics.median(b.seconds for _, b in times), "s")
            ratios = [a.seconds / b.seconds for a, b in times]
            report("  ratio", statistics.median(ratios), at_most=target)
            report("  ratio of CPU time", statistics.median(a.cpu / b.cpu for a, b in times))
