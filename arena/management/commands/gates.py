import argparse

from django.core.management.base import CommandParser

from arena.terminal import as_json, flags
from arena.terminal.command import ArenaCommand, say
from matches.models import Run
from matches.selectors import verdicts
from registry.inputs.text import table


class Command(ArenaCommand):
    help = "List gates, newest first."
    kind, noun = Run.Kind.GATE, "Gate"

    def add_arguments(self, parser: CommandParser) -> None:
        flags.add_pools(parser)
        flags.add_json(parser)

    def run(self, options: argparse.Namespace) -> None:
        pool = flags.listed_pool(options)
        tests = (pool.runs if pool else Run.objects).filter(kind=self.kind).with_stages()
        if options.json:
            as_json.say_all(f"tests.{self.noun}Serializer", tests)
            return
        rows = []
        for run in tests:
            verdict, gate = run.outcome or run.shown_status, run.gate
            rows.append(
                (run.pk, gate.candidate_id, gate.champion_id, verdict, verdicts.status(run))
            )
        say(*table((f">{self.noun}", "Candidate", "Against", "Verdict", "Score"), rows))
