import argparse
from typing import Any

from django.core.management.base import CommandParser

from arena.terminal import flags, names
from arena.terminal.aborts import aborted
from arena.terminal.command import ArenaCommand, say
from matches.services.runs import aborting
from registry.errors import NotFoundError


class Command(ArenaCommand):
    help = "Take out batches, matches, an engine's open matches or runs. `stop` keeps their games."
    notifies = True

    def add_arguments(self, parser: CommandParser) -> None:
        targets = parser.add_subparsers(dest="target", required=True)
        batch, match, engine, run = map(targets.add_parser, ("batch", "match", "engine", "run"))
        batch.add_argument(
            "batches", type=int, nargs="*", metavar="BATCH", help="if several are open"
        )
        flags.add_pool(batch)
        match.add_argument("matches", type=int, nargs="+", metavar="MATCH")
        engine.add_argument("engine", type=names.known_engine, metavar="ID")
        scope = engine.add_mutually_exclusive_group()
        scope.add_argument("--batch", type=int, metavar="B")
        scope.add_argument("--all-open", action="store_true")
        run.add_argument("runs", type=int, nargs="+", metavar="RUN")
        for target in (batch, match, engine, run):
            flags.add_reason(target)

    def run(self, options: argparse.Namespace) -> None:
        why: dict[str, Any] = {"reason": options.reason, "actor": self.actor}
        if options.target == "batch":
            done = aborting.abort_batches(options.batches or [_open_batch(options)], **why)
        elif options.target == "match":
            done = aborting.abort_matches(options.matches, **why)
        elif options.target == "engine":
            scope = {"batch_id": options.batch, "all_open": options.all_open}
            done = aborting.abort_engine(options.engine, **scope, **why)
        else:
            done = aborting.abort_runs(options.runs, **why)
        say(*aborted(done))


def _open_batch(options: argparse.Namespace) -> int:
    if batch := aborting.only_open_batch(flags.named_pool(options)):
        return batch.pk
    raise NotFoundError("No batch is open. To stop a run that has none, use `abort run RUN`.")
