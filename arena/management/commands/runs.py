import argparse

from django.core.management.base import CommandParser

from arena.terminal import as_json, flags
from arena.terminal.command import ArenaCommand, say
from matches.models import Run
from registry.inputs.text import table


class Command(ArenaCommand):
    help = "List runs, newest first."

    def add_arguments(self, parser: CommandParser) -> None:
        flags.add_pools(parser)
        flags.add_json(parser)

    def run(self, options: argparse.Namespace) -> None:
        pool = flags.listed_pool(options)
        runs = (pool.runs if pool else Run.objects).select_related("pool")
        if options.json:
            as_json.say_all("runs.RunSerializer", runs)
            return
        rows = []
        for run in runs:
            games, focus = f"{run.played}/{run.goal}", run.focus_id or ""
            games = run.done() if run.is_speed_test else games
            remark = (run.message or run.description)[:80]
            status = run.listed_status
            rows.append((run.pk, run.pool, run.kind, focus, games, run.priority, status, remark))
        say(*table((">Run", "Pool", "Kind", "Engine", ">Games", ">Priority", "Status", ""), rows))
