import argparse

from django.core.management.base import CommandParser

from arena import shapes
from arena.terminal import flags, reports
from arena.terminal.command import ArenaCommand, say, say_json, table
from matches.models import Gate


class Command(ArenaCommand):
    help = "List gates, newest first."

    def add_arguments(self, parser: CommandParser) -> None:
        flags.add_pools(parser)
        flags.add_json(parser)

    def run(self, options: argparse.Namespace) -> None:
        pool = flags.listed_pool(options)
        gates = (Gate.objects.filter(run__pool=pool) if pool else Gate.objects).select_related(
            "run"
        )
        if options.json:
            say_json([shapes.gate(gate) for gate in gates])
            return
        rows = (
            (
                g.pk,
                g.run_id,
                g.candidate_id,
                g.champion_id,
                g.verdict or g.run.status,
                reports.gate_status(g),
            )
            for g in gates
        )
        say(*table((">Gate", ">Run", "Candidate", "Against", "Verdict", "Score"), rows))
