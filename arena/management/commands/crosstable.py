import argparse

from django.core.management.base import CommandParser

from arena.terminal import as_json, flags, names, reports
from arena.terminal.command import ArenaCommand, say, warn
from matches.models import Run
from matches.selectors import games, standings
from registry.inputs.text import count


class Command(ArenaCommand):
    help = "Show each engine's results against each other."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--unrated", action="store_true", help="the games of unrated runs and tests instead"
        )
        parser.add_argument(
            "--engine", type=names.known_engine, metavar="ID", help="only its results, with Elo"
        )
        parser.add_argument("--run", type=int, metavar="R", help="only this run's games")
        flags.add_pool(parser)
        flags.add_format(parser)
        flags.add_rating_list(parser)

    def run(self, options: argparse.Namespace) -> None:
        if options.run is not None:
            self._of_run(Run.objects.numbered(options.run), options)
            return
        pool = flags.meant_pool(options)
        found = standings.crosstable(
            pool, flags.rating_list(options), unrated=options.unrated, engine=options.engine
        )
        if as_json.say_as("pools.HeadToHeadSerializer", found.records, options):
            warn(*reports.other_lists(found.choice))
            return
        kind, shown = "unrated" if options.unrated else "fitted", found.choice.shown
        if found.records:
            played = {record.engine for record in found.records}
            ids = [engine.pk for engine in pool.engines.order_by("-rating") if engine.pk in played]
            lines = reports.crosstable(found.records, ids, listed=bool(options.engine))
            say(f"Results in pool {pool} at {shown}", *lines, _explanation(found, options))
        else:
            hint = "" if options.unrated else " --unrated shows those of tests and unrated runs."
            say(f"Pool {pool} has no {kind} results at {shown} yet.{hint}")
        say(*reports.other_lists(found.choice))

    def _of_run(self, run: Run, options: argparse.Namespace) -> None:
        """Print the crosstable of one run's games."""
        if options.unrated or flags.rating_list(options):
            self.usage_error("a run has its own conditions, so leave out those of a list")
        score = games.score_of(run)
        records = [record for record in score.crosstable if options.engine in (None, record.engine)]
        if not as_json.say_as("runs.RecordAgainstSerializer", records, options):
            ids = [record.engine for record in score.standings]
            say(
                f"Results of run {run.pk}",
                *reports.crosstable(records, ids, listed=bool(options.engine)),
                *score.notes,
            )


def _explanation(found: standings.Crosstable, options: argparse.Namespace) -> str:
    """Return the note under the crosstable that says which games it counts."""
    if not options.unrated:
        return (
            "These are the games behind the leaderboard's fitted ratings. Repeats, excluded games "
            "and those of passed tests are left out."
        )
    note = "Excluded games are left out."
    # Unless one engine is named, each game appears twice: in the record of each player.
    repeats = sum(record.repeats.total() for record in found.records) // (
        1 if options.engine else 2
    )
    if repeats:
        note += f" The score includes {count(repeats, 'repeat')}, and an Elo difference does not."
    return note
