import argparse
import os
import time

from django.core.management.base import CommandParser

from arena.terminal import as_json, flags, session, shard_files
from arena.terminal.command import ArenaCommand, Exit, say, warn
from matches.models import Run, SelfPlay
from matches.services.runs import shards
from registry.formats.training_data import Folder
from registry.inputs.text import count, table


class Command(ArenaCommand):
    help = "List, write out or delete the games of a self-play run."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("run", type=int, metavar="RUN")
        shard_files.add_flags(parser)
        parser.add_argument(
            "--follow", action="store_true", help="with --out, keep writing until the run stops"
        )
        parser.add_argument(
            "--delete",
            action="store_true",
            help="delete the shards from the arena; with --out, those that it has written",
        )
        parser.add_argument(
            "--through", type=int, metavar="N", help="delete only the shards up to this number"
        )
        flags.add_json(parser)

    def run(self, options: argparse.Namespace) -> None:
        plan, folder = shards.selfplay_of(options.run), shard_files.folder(options)
        if options.follow and not folder:
            self.usage_error("--follow needs --out")
        if options.through is not None and (folder or not options.delete):
            self.usage_error("--through goes with --delete alone")
        if options.json and (folder or options.delete):
            self.usage_error("--json goes with the list of shards alone")
        through = options.through
        if folder:
            through = _write(plan, folder, follow=options.follow, verify=options.delete)
        if options.delete:
            if folder:
                # The directory entries must be on disk before the only other copy is deleted.
                os.sync()
            deleted = shards.delete(plan.pk, through=through, actor=self.actor)
            say(f"Deleted {count(deleted, 'shard')} of run {plan.pk} from the arena.")
        elif options.json:
            as_json.say_all("selfplay.ShardSerializer", plan.run.shards.listed())
        elif not folder:
            rows = (
                (
                    shard.number,
                    shard.engine_id,
                    shard.games,
                    shard.positions,
                    shard.size,
                    "deleted" if shard.deleted else "",
                )
                for shard in plan.run.shards.listed()
            )
            say(*table((">Shard", "Engine", ">Games", ">Positions", ">Bytes", ""), rows))


def _write(plan: SelfPlay, folder: Folder, *, follow: bool, verify: bool) -> int:
    """Write the run's shards into `folder`, and return the number of the last one.

    With `follow`, keep writing until the run stops. With `verify`, raise ConflictError if an
    existing file differs from its shard. Ctrl+C raises `Exit`, so that the caller deletes no shard.
    """
    run = plan.run
    folder.require_fitting(run.pool.game, has_scores=not (run.focus and run.focus.agent))
    writer = shard_files.ShardWriter(run, folder, verify=verify)
    with session.Interruption() as interruption:
        while True:
            # The status is read before the shards, so that a shard that arrives just as the run
            # ends is not missed.
            run.refresh_from_db()
            expects_more = run.is_active or run.chunks.leased().exists()
            writer.catch_up(lambda: interruption.requested)
            if interruption.requested or not (follow and expects_more):
                break
            time.sleep(session.POLL_SECONDS)
    say(str(writer))
    if interruption.requested:
        raise Exit(*session.INTERRUPTED)
    if run.status != Run.Status.FINISHED:
        warn(f"{run} is {run.shown_status}, with {run.played:,} of {run.games:,} games.")
    return writer.last
