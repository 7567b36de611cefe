import argparse

from django.core.management.base import CommandParser

from arena import shapes
from arena.terminal import flags
from arena.terminal.command import ArenaCommand, say, say_json, table
from matches.services import standings

WIDEST_GRID = 12


class Command(ArenaCommand):
    help = "Show each engine's results against each other."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--unrated", action="store_true", help="unrated and gate games instead")
        parser.add_argument("--engine", metavar="ID", help="only this engine's results")
        flags.add_pool(parser)
        flags.add_json(parser)

    def run(self, options: argparse.Namespace) -> None:
        pool = flags.meant_pool(options)
        records = standings.crosstable(pool, unrated=options.unrated, engine=options.engine)
        played = {record.engine for record in records}
        ids = [
            id
            for id in pool.engines.order_by("-rating").values_list("pk", flat=True)
            if id in played
        ]
        if options.json:
            say_json([shapes.head_to_head(record) for record in records])
        elif not records:
            say(f"Pool {pool} has no {'unrated' if options.unrated else 'rated'} results yet.")
        elif options.engine or len(ids) > WIDEST_GRID:
            rows = (
                (r.engine, r.opponent, r.wins, r.draws, r.losses, f"{r.score:.1%}") for r in records
            )
            say(*table(("Engine", "Opponent", ">W", ">D", ">L", ">Score"), rows))
        else:
            cells = {(r.engine, r.opponent): f"+{r.wins} ={r.draws} -{r.losses}" for r in records}
            grid = ((id, *(cells.get((id, other), ".") for other in ids)) for id in ids)
            say(*table(("", *(f">{id}" for id in ids)), grid))
