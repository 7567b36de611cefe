import argparse
from typing import Any

from django.core.management.base import CommandParser

from arena.terminal import flags, names, reports
from arena.terminal.command import ArenaCommand, say
from matches.models import Batch, Run
from matches.services.runs import aborting
from registry.errors import NotFoundError


class Command(ArenaCommand):
    help = "Take out batches, matches, an engine's open matches or runs, or undo an import."
    notifies = True

    def add_arguments(self, parser: CommandParser) -> None:
        targets = parser.add_subparsers(dest="target", required=True)
        batch = targets.add_parser("batch", help="discard open batches, and move no rating")
        match = targets.add_parser("match", help="discard single matches")
        engine = targets.add_parser(
            "engine", help="discard an engine's open matches, and abort its experiments"
        )
        run = targets.add_parser("run", help="end runs and discard open results, or undo imports")
        batch.add_argument(
            "batches", type=int, nargs="*", metavar="BATCH", help="needed only if several are open"
        )
        flags.add_pool(batch)
        match.add_argument("matches", type=int, nargs="+", metavar="MATCH")
        engine.add_argument("engine", type=names.known_engine, metavar="ID")
        scope = engine.add_mutually_exclusive_group()
        scope.add_argument("--batch", type=int, metavar="B", help="only its matches in this batch")
        scope.add_argument(
            "--all-open", action="store_true", help="its matches in all open batches"
        )
        run.add_argument("runs", type=int, nargs="+", metavar="RUN")
        for target in (batch, match, engine, run):
            flags.add_reason(target)

    def run(self, options: argparse.Namespace) -> None:
        why: dict[str, Any] = {"reason": options.reason, "actor": self.actor}
        if options.target == "batch" and options.batches:
            done = aborting.abort_batches(options.batches, **why)
        elif options.target == "batch":
            only = _only_open(options)
            abort = aborting.abort_batch if isinstance(only, Batch) else aborting.abort_run
            done = abort(only.pk, **why)
        elif options.target == "match":
            done = aborting.abort_matches(options.matches, **why)
        elif options.target == "engine":
            scope = {"batch_id": options.batch, "all_open": options.all_open}
            done = aborting.abort_engine(options.engine, **scope, **why)
        else:
            done = aborting.abort_runs(options.runs, **why)
        say(*reports.aborted(done))


def _only_open(options: argparse.Namespace) -> Batch | Run:
    """Return the only open batch or test, for `abort batch` without a number.

    Raise NotFoundError if none is open, and ConflictError if several are.
    """
    pool = flags.named_pool(options)
    if found := aborting.only_open(pool, aborting.ABORT_A_BATCH, aborting.ABORT_A_TEST):
        return found
    raise NotFoundError("No batch is open. To stop a run that has none, use `abort run RUN`.")
