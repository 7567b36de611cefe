"""Times importing a file of annotated games and printing its leaderboard, against Ordo."""

import random
import statistics
import textwrap
from pathlib import Path

from django.conf import settings

from tests.benchmarks.tools import arena, cost, report

SQUARES = [file + rank for file in "abcdefgh" for rank in "12345678"]
TAGS = """[Event "Bench"]
[Site "?"]
[Date "2026.12.31"]
[Round "{round}"]
[White "Engine {white}"]
[Black "Engine {black}"]
[Result "{result}"]
[GameDuration "00:00:21"]
[PlyCount "{plies}"]
[Termination "normal"]
[TimeControl "10+0.1"]

"""


def movetext(rng, plies):
    """Return random moves for plies 3 to `plies`, with comments as fastchess writes them.

    The moves need not be legal.
    """
    words = []
    for ply in range(2, plies):
        number = "" if ply % 2 else f"{ply // 2 + 1}. "
        comment = f"{{{rng.gauss(0, 1):+.2f}/{rng.randrange(8, 20)} {rng.random():.3f}s}}"
        words.append(
            f"{number}{rng.choice(['', 'N', 'B', 'R', 'Qx'])}{rng.choice(SQUARES)} {comment}"
        )
    return "\n".join(textwrap.wrap(" ".join(words), 79, break_on_hyphens=False))


def write(path, games):
    """Write a PGN file of this many `games` to `path`, of 80 to 180 plies among 100 players.

    Each game gets two random first plies, so that repeats are very unlikely.
    """
    rng = random.Random(1)
    bodies = [(plies, movetext(rng, plies)) for plies in range(80, 180)]
    with path.open("w") as file:
        for number in range(games):
            (white, black), (plies, body) = rng.sample(range(100), 2), rng.choice(bodies)
            chance = 1 / (1 + 10 ** ((black - white) / 100))
            result = rng.choices(["1-0", "0-1", "1/2-1/2"], [chance, 1 - chance, 0.5])[0]
            file.write(
                TAGS.format(round=number, white=white, black=black, result=result, plies=plies)
            )
            file.write("1. {} {}\n{} {}\n\n".format(*rng.sample(SQUARES, 2), body, result))


def measure(options):
    home, games, times = Path(settings.ARENA_HOME), int(50_000 * options.scale), []
    write(home / "games.pgn", games)
    for number in range(options.repeats):
        database = home / f"{number}.sqlite3"
        arena("list", DATABASE_URL=database)
        commands = (["import", "games.pgn"], ["leaderboard"])
        own = sum(arena(*command, DATABASE_URL=database).seconds for command in commands)
        flags = ["-q", "-p", "games.pgn", "-s", 100, "-o", "list.txt"]
        times.append((own, cost([options.ordo.absolute(), *flags]).seconds if options.ordo else 0))
    report(f"Import and leaderboard, {games:,} games", statistics.median(a for a, _ in times), "s")
    if options.ordo:
        report("  Ordo with -s 100", statistics.median(b for _, b in times), "s")
        report("  ratio", statistics.median(a / b for a, b in times), at_most=1)
