import argparse
import textwrap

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
            verdict, build = run.outcome or run.shown_status, run.gate.new.build
            subject = textwrap.shorten(build.subject, 50, placeholder="…") if build else ""
            rows.append((run.pk, *run.test.titles, verdict, verdicts.status(run), subject))
        header = (f">{self.noun}", "Candidate", "Against", "Verdict", "Score", "Commit")
        say(*table(header, rows))
