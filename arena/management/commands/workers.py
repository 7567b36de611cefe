import argparse

from django.core.management.base import CommandParser

from arena.terminal import as_json, flags
from arena.terminal.command import ArenaCommand, say
from arena.wording import remedies
from registry.inputs.text import count, table
from runner.models import Worker
from runner.services import health, workers


class Command(ArenaCommand):
    help = "List the workers and controllers, drain or resume one, or exclude its games."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "action",
            nargs="?",
            choices=("drain", "resume", "exclude"),
            help="drain gives it no more games; exclude takes its games out of the ratings",
        )
        parser.add_argument("number", nargs="?", type=int, metavar="WORKER", help="its number")
        parser.add_argument("--all", action="store_true", help="list those that are gone too")
        parser.add_argument("--reason", default="", metavar="TEXT", help="kept in the audit log")
        flags.add_json(parser)

    def run(self, options: argparse.Namespace) -> None:
        if not options.action:
            self._list(options)
            return
        if options.number is None:
            self.usage_error(f"{options.action} needs the worker's number")
        worker, reason = Worker.objects.numbered(options.number), options.reason
        if options.action == "exclude":
            games = health.exclude_games(worker, reason=reason, actor=self.actor)
            say(f"Took out {count(games, 'game')}. Elo ratings stay as they are.")
        else:
            undo = options.action == "resume"
            workers.drain(worker, undo=undo, reason=reason, actor=self.actor)
            say(f"{worker} takes games again." if undo else f"{worker} takes no more games.")

    def _list(self, options: argparse.Namespace) -> None:
        present = Worker.objects.live() | Worker.objects.exclude(paused="")
        found = workers.activities(Worker.objects.all() if options.all else present)
        if options.json:
            as_json.say_all("site.WorkerSerializer", found)
            return
        rows = []
        for activity in found:
            row, games = activity.worker, (activity.busy_slots, activity.forfeits, activity.voids)
            rows.append((row.pk, row, row.kind, activity.state, row.slots, *games, row.paused))
        heads = (
            ">Worker",
            "Name",
            "Kind",
            "State",
            ">Slots",
            ">Playing",
            ">Forfeits",
            ">Voids",
            "",
        )
        say(*table(heads, rows))
        notices = dict.fromkeys(
            obstacle.notice for activity in found for obstacle in activity.obstacles
        )
        say(*(remedies.word(notice, "command") for notice in notices))
