import argparse

from django.core.management.base import CommandParser

from arena.terminal import building, condition_flags, flags, session, shard_files
from arena.terminal.command import ArenaCommand, warn
from matches.models import Run
from matches.services.runs import selfplay
from matches.services.runs.selfplay import SelfPlayRequest


class Command(ArenaCommand):
    help = "Have an engine play itself, to make training data."
    notifies = True

    def add_arguments(self, parser: CommandParser) -> None:
        flags.add_field(parser, SelfPlayRequest, "engine", bare=True, nargs="?")
        flags.add_fields(parser, SelfPlayRequest, without=["engine"])
        shard_files.add_flags(parser)
        session.add_jobs(parser, default=None)
        parser.add_argument("--detach", action="store_true", help="leave it to standing workers")
        parser.add_argument("--quiet", action="store_true", help="print only the result")
        flags.add_json(parser)
        flags.add_conditions(parser)
        parser.set_defaults(logs_dir=None)

    def run(self, options: argparse.Namespace) -> None:
        request, here, actor = flags.read(options, SelfPlayRequest), not options.detach, self.actor
        if (folder := shard_files.folder(options)) and not here:
            self.usage_error("with --detach, fetch the games with `shards RUN --out DIR`")
        engine = selfplay.engine_of(request)
        owner = session.owner(options, engine.pool, here=here)
        building.build([engine], here=here)
        given = condition_flags.for_playing(options, engine.pool, [engine], actor, here=here)

        def start() -> Run:
            run = selfplay.start(request, given, owner, folder, actor=actor)
            if not run.asked_before:
                return run
            warn(f"{run} was asked for before and has {run.done()}. --again starts another.")
            return session.taken_over(run, owner, actor) if here else run

        session.run_and_follow(start, options, actor)
