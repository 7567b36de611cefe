import argparse

from django.core.management.base import CommandParser

from arena.terminal import as_json, flags, names, reports
from arena.terminal.command import ArenaCommand, say, table, warn
from matches.selectors import standings
from registry.models import Pool

WIDEST_GRID = 12


class Command(ArenaCommand):
    help = "Show each engine's results against each other."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--unrated", action="store_true", help="unrated and gate games instead")
        parser.add_argument(
            "--engine", type=names.known_engine, metavar="ID", help="only this engine's results"
        )
        flags.add_pool(parser)
        flags.add_json(parser)
        flags.add_rating_list(parser)

    def run(self, options: argparse.Namespace) -> None:
        pool = flags.meant_pool(options)
        found = standings.crosstable(
            pool, flags.rating_list(options), unrated=options.unrated, engine=options.engine
        )
        if options.json:
            as_json.say_all("pools.HeadToHeadSerializer", found.records)
            warn(*reports.other_lists(found.choice))
            return
        kind, shown = "unrated" if options.unrated else "rated", found.choice.shown
        if found.records:
            say(f"Results in pool {pool} at {shown}", *_table(pool, found.records, options.engine))
        else:
            hint = "" if options.unrated else " --unrated shows those of gates and unrated runs."
            say(f"Pool {pool} has no {kind} results at {shown} yet.{hint}")
        say(*reports.other_lists(found.choice))


def _table(pool: Pool, records: list[standings.HeadToHead], engine: str | None) -> list[str]:
    played = {record.engine for record in records}
    ids = [one.pk for one in pool.engines.order_by("-rating") if one.pk in played]
    if engine or len(ids) > WIDEST_GRID:
        rows = (
            (r.engine, r.opponent, r.wins, r.draws, r.losses, f"{r.score:.1%}") for r in records
        )
        return table(("Engine", "Opponent", ">W", ">D", ">L", ">Score"), rows)
    cells = {(r.engine, r.opponent): f"+{r.wins} ={r.draws} -{r.losses}" for r in records}
    grid = ((id, *(cells.get((id, other), ".") for other in ids)) for id in ids)
    return table(("", *(f">{id}" for id in ids)), grid)
