import argparse

from django.core.management.base import CommandParser

from arena.terminal import condition_flags, flags, session
from arena.terminal.command import ArenaCommand
from matches.services.runs import lifecycle
from runner.services import probing


class Command(ArenaCommand):
    help = "Play games in waves, each paired from the latest ratings."
    notifies = True

    def add_arguments(self, parser: CommandParser) -> None:
        flags.add_request(parser, lifecycle.WavesRequest)
        parser.add_argument(
            "--batch-size",
            type=int,
            metavar="N",
            help="the games in a wave; default: one for each job, or each standing worker's job",
        )
        parser.add_argument(
            "--overlap",
            action=argparse.BooleanOptionalAction,
            help="pair waves ahead for free workers; default: the pool's",
        )
        session.add_flags(parser)
        flags.add_json(parser)
        flags.add_conditions(parser)

    def run(self, options: argparse.Namespace) -> None:
        request = flags.request(options, lifecycle.WavesRequest, self.usage_error)
        here, actor = not options.detach, self.actor
        owner = session.owner(options, request.find_pool(), here=here)
        size = owner.jobs if options.batch_size is None else options.batch_size
        pool = lifecycle.check(request, flags.given(options), size)
        engines = probing.candidates(pool, rated=request.rated, first=request.engine)
        given = condition_flags.for_playing(options, pool, engines, actor, here=here)
        session.run_and_follow(
            lambda: lifecycle.start(
                request,
                given,
                owner,
                batch_size=options.batch_size,
                overlap=options.overlap,
                actor=actor,
            ),
            options,
            actor,
        )
