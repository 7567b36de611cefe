"""Stockfish at 1,000 nodes a move, beside fastchess on the very same games."""

import statistics
from pathlib import Path

from django.conf import settings

from registry.book import for_chess
from registry.conditions import Conditions
from tests.benchmarks.tools import arena, cost, report
from tests.support import program

TARGETS = {"fresh": 0.85, "reused": 1.05}
# Runs an engine and adds the CPU time it used to a file.
METERED = "sh -c '\"$0\"; times >> {}' {}"


def measure(options):
    home, stockfish, games = (
        Path(settings.ARENA_HOME),
        program("stockfish"),
        2 * int(100 * options.scale),
    )
    # With as many openings as pairs, both programs play each with both colours.
    book = home / "book.epd"
    _, built_in = for_chess(Conditions())
    book.write_bytes(b"".join(built_in.splitlines(keepends=True)[: games // 2]))

    def ours(mode, number, command=stockfish):
        database = {"DATABASE_URL": home / f"{mode}-{number}.sqlite3"}
        for id in ("one", "two"):
            arena("register", id, "--command", command, **database)
        flags = ["--nodes", 1000, "--jobs", 2, "--overlap", "--openings", book]
        if mode == "reused":
            flags.append("--reuse-engines")
        return arena("run", "--games", games, *flags, **database)

    def theirs(mode):
        each = f"cmd={stockfish} nodes=1000 restart={'on' if mode == 'fresh' else 'off'}"
        flags = f"-engine name=one -engine name=two -each {each} -rounds {games // 2} -repeat "
        flags += (
            f"-concurrency 2 -maxmoves 250 -openings file={book} format=epd -pgnout file=out.pgn"
        )
        return cost([options.fastchess.absolute(), *flags.split()])

    for mode, target in TARGETS.items():
        what = f"{games} games, {mode} engines"
        if not options.fastchess:
            meter = home / f"{mode}.times"
            total = ours(mode, 0, METERED.format(meter, stockfish))
            spans = (span[:-1].split("m") for span in meter.read_text().split())
            report(what, total.seconds, "s")
            report(
                "  CPU that went to the engines",
                100 * sum(60 * int(m) + float(s) for m, s in spans) / total.cpu,
                "%",
            )
            continue
        pairs = [(ours(mode, n).seconds, theirs(mode).seconds) for n in range(options.repeats)]
        report(what, statistics.median(a for a, _ in pairs), "s")
        report("  fastchess", statistics.median(b for _, b in pairs), "s")
        report("  ratio", statistics.median(a / b for a, b in pairs), at_most=target)
