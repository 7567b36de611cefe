"""Writes the PGN files that tests import into a rating list."""

from itertools import count
from pathlib import Path

RESULTS = ("1-0", "1/2-1/2", "0-1")
MOVES = "1. e4 e5 2. Nf3 Nc6 3. Bb5 a6 4. Ba4 Nf6 5. O-O Be7 6. Re1 b5"
_rounds = count(1)


def game(white, black, result="1-0", date="2025.06.01", moves=""):
    """Return the PGN of one game. Its Round tag is unique, so no import skips it as known."""
    tags = {"Date": date, "Round": next(_rounds), "White": white, "Black": black, "Result": result}
    header = "".join(f'[{name} "{value}"]\n' for name, value in tags.items())
    return f"{header}\n{moves} {result}\n\n"


def match(one, other, wins, draws, losses, date="2025.06.01"):
    """Return the PGN of games in which `one` has these results against `other` with each colour."""
    results = ["1-0"] * wins + ["1/2-1/2"] * draws + ["0-1"] * losses
    as_black = (game(other, one, RESULTS[2 - RESULTS.index(result)], date) for result in results)
    return "".join([*(game(one, other, result, date) for result in results), *as_black])


def write(name, *texts):
    """Write `texts` one after another to the file `name`, and return its path."""
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(texts))
    return path


def leaderboard(arena, *flags):
    """Return the rows of the leaderboard by engine ID."""
    return {row["id"]: row for row in arena.json("leaderboard", *flags)}
