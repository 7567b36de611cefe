import argparse

from django.core.management.base import CommandParser

from arena.terminal import condition_flags, flags, session
from arena.terminal.command import ArenaCommand
from matches.experiments.requests import RunRequest
from matches.models import Run
from matches.services.runs import resuming
from runner.services import probing, workers


class Command(ArenaCommand):
    help = "Continue a paused, interrupted or broken run, or play a scheduled batch."
    notifies = True

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("batch", type=int, nargs="?", metavar="BATCH")
        parser.add_argument(
            "--run", type=int, metavar="RUN", help="the run to continue, in place of a batch"
        )
        parser.add_argument(
            "--recover-running", action="store_true", help="take matches from dead workers at once"
        )
        flags.add_field(parser, RunRequest, "priority", default=None)
        session.add_flags(parser)
        flags.add_pool(parser)
        flags.add_json(parser)
        flags.add_conditions(parser)

    def run(self, options: argparse.Namespace) -> None:
        here, actor = not options.detach, self.actor
        target = resuming.find(options.batch, options.run, flags.named_pool(options))
        # This refuses flags that contradict the stored conditions, before any slow work.
        resuming.conditions_for(target, flags.given(options))
        if isinstance(target, Run):
            engines, abandoned = (
                probing.players_of(target),
                workers.is_dead_local_process(target.owner),
            )
        else:
            engines, abandoned = target.matches.unfinished().players(), False
        owner = session.owner(options, target.pool, here=here)
        given = condition_flags.for_playing(
            options, target.pool, engines, actor, here=here, defaults=target.conditions
        )
        if target.conditions and options.syzygy_pieces is None:
            # On a resume, `--syzygy` only names the folder. The stored conditions do not change.
            given.pop("syzygy_pieces", None)
        session.run_and_follow(
            lambda: resuming.resume(
                target,
                given,
                owner,
                recover_running=options.recover_running,
                take_over=abandoned,
                priority=options.priority,
                actor=actor,
            ),
            options,
            actor,
        )
