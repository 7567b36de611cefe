import argparse
from pathlib import Path

from django.core.management.base import CommandParser

from arena.terminal import building, condition_flags, flags, session
from arena.terminal.command import ArenaCommand, warn
from matches.models import Run
from matches.services.runs import tunings
from registry.formats import parameters, source
from runner.services import tuning


class Command(ArenaCommand):
    help = "Tune an engine's options by SPSA."
    notifies = True

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--parameters",
            type=Path,
            required=True,
            metavar="FILE",
            help="OpenBench's or fishtest's",
        )
        flags.add_fields(parser, tunings.TuneRequest, bare=["engine"])
        session.add_flags(parser)
        flags.add_json(parser)
        flags.add_conditions(parser)

    def run(self, options: argparse.Namespace) -> None:
        request, actor, here = (
            flags.read(options, tunings.TuneRequest),
            self.actor,
            not options.detach,
        )
        with source.open_file(options.parameters) as file:
            name = str(options.parameters)
            tuned = tunings.read(parameters.text_of(file, name), name)
        engine = tunings.check(request, flags.given(options))
        owner = session.owner(options, engine.pool, here=here)
        building.build([engine], here=here)
        given = condition_flags.for_playing(options, engine.pool, [engine], actor, here=here)

        def start() -> Run:
            started = tuning.start(request, tuned, given, owner, actor=actor)
            warn(f"{started} is run {started.run_id}.")
            return started.run

        session.run_and_follow(start, options, actor)
