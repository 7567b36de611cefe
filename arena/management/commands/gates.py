import argparse

from django.core.management.base import CommandParser

from arena.terminal import as_json, flags
from arena.terminal.command import ArenaCommand, say, table
from matches.models import Gate
from matches.selectors import verdicts


class Command(ArenaCommand):
    help = "List gates, newest first."
    model: type[Gate] = Gate

    def add_arguments(self, parser: CommandParser) -> None:
        flags.add_pools(parser)
        flags.add_json(parser)

    def run(self, options: argparse.Namespace) -> None:
        pool = flags.listed_pool(options)
        gates = self.model.objects.of_its_kind()
        if pool:
            gates = gates.filter(run__pool=pool)
        if options.json:
            as_json.say_all(f"tests.{self.model.__name__}Serializer", gates)
            return
        rows = []
        for gate in gates:
            verdict, score = gate.outcome or gate.run.shown_status, verdicts.status(gate)
            rows.append((gate.pk, gate.run_id, gate.candidate_id, gate.champion_id, verdict, score))
        say(
            *table(
                (f">{self.model.__name__}", ">Run", "Candidate", "Against", "Verdict", "Score"),
                rows,
            )
        )
