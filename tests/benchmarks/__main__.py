"""`make bench ARGS="..."`: measure the product against its targets.

All parts together take about 100 minutes on two cores.
"""

import argparse
import gc
import importlib
import os
import tempfile
from contextlib import nullcontext
from multiprocessing import get_context
from pathlib import Path

from tests.postgres import private_server

PARTS = (
    "games",
    "start",
    "agents",
    "selfplay",
    "workers",
    "remote",
    "memory",
    "ledger",
    "queues",
    "scale",
    "large",
    "public",
    "features",
    "files",
    "ordo",
    "statistics",
    "speed",
    "screening",
    "tuning",
    "rating",
    "curve",
)

parser = argparse.ArgumentParser(prog="make bench ARGS=", description=__doc__)
parser.add_argument("parts", nargs="*", metavar="PART", help=f"some of: {' '.join(PARTS)}")
parser.add_argument("--fastchess", type=Path, help="a fastchess binary to compare with")
parser.add_argument("--engine", type=Path, help="for self-play, in place of Stockfish")
parser.add_argument("--ordo", type=Path, help="an Ordo binary to compare with")
parser.add_argument("--postgresql", action="store_true", help="for public, in place of SQLite")
parser.add_argument("--repeats", type=int, default=3, help="of each whole command")
parser.add_argument("--scale", type=float, default=1, help="shrinks every workload, for a trial")
options = parser.parse_args()
if unknown := set(options.parts) - set(PARTS):
    parser.error(f"there is no part {min(unknown)}")


def measure(part):
    """Run the benchmark module named `part`, by calling its `measure` with the parsed options.

    Each part runs in a process of its own, with an empty arena home and database.
    """
    import django  # noqa: PLC0415 (the settings read the environment as they load)

    django.setup()
    importlib.import_module("arena.database").prepare()
    module = importlib.import_module(f"tests.benchmarks.{part}")
    # These are the garbage collector's settings in every real command and worker.
    gc.freeze()
    gc.set_threshold(20_000)
    module.measure(options)


# An installed arena has cached bytecode, so the measured commands must be allowed to write it.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
for part in options.parts or PARTS:
    database = private_server() if options.postgresql and part == "public" else nullcontext()
    with tempfile.TemporaryDirectory(prefix="arena-bench-") as home, database as server:
        os.environ.update(ARENA_HOME=home, DJANGO_SETTINGS_MODULE="arena.settings")
        os.environ["DATABASE_URL"] = server.url if server else ""
        process = get_context("fork").Process(target=measure, args=(part,))
        process.start()
        process.join()
        if process.exitcode:
            raise SystemExit(f"The part {part} failed.")
