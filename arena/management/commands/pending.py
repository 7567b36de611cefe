import argparse

from django.core.management.base import CommandParser
from django.db.models import F
from django.db.models.lookups import Exact

from arena.terminal import as_json, flags, reports
from arena.terminal.command import ArenaCommand, say
from matches.models import Batch, Match
from matches.services.ledger import batches


class Command(ArenaCommand):
    help = "List the matches that still need a result."

    def add_arguments(self, parser: CommandParser) -> None:
        flags.add_pools(parser)
        flags.add_json(parser)

    def run(self, options: argparse.Namespace) -> None:
        pool = flags.listed_pool(options)
        live = list((pool.batches if pool else Batch.objects).live())
        matches = Match.objects.unfinished().order_by("id")
        if pool:
            # Adding 0 stops SQLite from using the pool's index, which would scan all its games.
            matches = matches.filter(Exact(F("pool_id") + 0, pool.pk))
        if options.json:
            as_json.say_all("matches.MatchSerializer", matches.with_details().iterator(500))
            return
        say(*(reports.matches(matches) if matches else ["No match is waiting for a result."]))
        complete = filter(batches.awaits_finalize, live)
        say(*(line for batch in complete for line in reports.batch_outcome(batch.pk)))
