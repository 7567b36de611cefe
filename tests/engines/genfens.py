"""A UCI engine with OpenBench's `genfens` command, which draws from the built-in balanced book.

The engine scores a position 0 if White has a pawn on e2, and 100 otherwise. Its first argument is
`sound`, or one of these faults:

    few        generate three openings, however many are asked for
    illegal    generate an illegal FEN
    stalls     hang after the first opening
    crashes    exit at `go`
    no-score   move without reporting a score
"""

import random
import sys
import time
from pathlib import Path

BOOK = Path(__file__).parent.parent.parent / "registry/book/built-in.epd"
_, fault, *commands = sys.argv

if commands:
    _, count, _, seed, _, book, *more = commands[0].split()
    assert (book, commands[1]) == ("None", "quit")
    fens = BOOK.read_text().splitlines()[: int(more[0]) if more else None]
    for fen in random.Random(seed).choices(fens, k=3 if fault == "few" else int(count)):
        print("info string genfens", "8/8/8/8 w" if fault == "illegal" else fen, flush=True)
        time.sleep(60 if fault == "stalls" else 0)
    sys.exit()

for line in sys.stdin:
    if line.startswith("position"):
        second_rank = "".join("-" * int(c) if c.isdigit() else c for c in line.split("/")[6])
    elif line.startswith("go"):
        if fault == "crashes":
            sys.exit(3)
        if fault != "no-score":
            print("info depth 1 score cp", 0 if second_rank[4] == "P" else 100)
        print("bestmove a2a3", flush=True)
    elif answer := {"uci": "uciok", "isready": "readyok"}.get(line.strip()):
        print(answer, flush=True)
