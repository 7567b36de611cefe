import argparse

from django.core.management.base import CommandParser

from arena.terminal import as_json, flags, reports
from arena.terminal.command import ArenaCommand, say, table
from matches.models import Gate


class Command(ArenaCommand):
    help = "List gates, newest first."

    def add_arguments(self, parser: CommandParser) -> None:
        flags.add_pools(parser)
        flags.add_json(parser)

    def run(self, options: argparse.Namespace) -> None:
        pool = flags.listed_pool(options)
        gates = Gate.objects.select_related("run")
        if pool:
            gates = gates.filter(run__pool=pool)
        if options.json:
            as_json.say_all("runs.GateSerializer", gates)
            return
        rows = []
        for gate in gates:
            verdict, score = gate.verdict or gate.run.status, reports.gate_status(gate)
            rows.append((gate.pk, gate.run_id, gate.candidate_id, gate.champion_id, verdict, score))
        say(*table((">Gate", ">Run", "Candidate", "Against", "Verdict", "Score"), rows))
