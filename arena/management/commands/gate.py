import argparse

from django.core.management.base import CommandParser

from arena.terminal import condition_flags, flags, session
from arena.terminal.command import ArenaCommand, warn
from matches.models import Run
from matches.services.runs import gates


class Command(ArenaCommand):
    help = "Test a candidate against the champion. Exits 0 only if it is promoted."

    def add_arguments(self, parser: CommandParser) -> None:
        flags.add_fields(parser, gates.GateRequest, bare="candidate")
        session.add_flags(parser)
        flags.add_json(parser)
        flags.add_conditions(parser)

    def run(self, options: argparse.Namespace) -> None:
        if options.manual and options.detach:
            self.usage_error("give --manual or --detach, not both")
        request = flags.read(options, gates.GateRequest)
        here = not (options.manual or options.detach)
        owner = session.owner(options, here=here)
        engines = gates.check(request, flags.given(options))[:2]
        given = condition_flags.for_playing(
            options, engines[0].pool, engines, self.actor, here=here
        )

        def start() -> Run:
            gate = gates.start(request, given, owner, actor=self.actor)
            warn(f"{gate} is run {gate.run_id}: {gate.describe_rule()}.")
            return gate.run

        session.run_and_follow(start, options, self.actor)
