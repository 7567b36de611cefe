import argparse
from dataclasses import fields

from django.core.management.base import CommandParser

from arena.terminal import condition_flags, flags, sequential, session
from arena.terminal.command import ArenaCommand, warn
from matches.models import Run
from matches.services.runs import gates


class Command(ArenaCommand):
    help = "Test a candidate against the champion. Exits 0 only if it is promoted."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("candidate", metavar="CANDIDATE")
        parser.add_argument("--against", metavar="ID", help="default: the pool's champion")
        parser.add_argument(
            "--games", type=int, metavar="N", help="400; for an SPRT at most 100000"
        )
        parser.add_argument("--threshold", type=float, help="the win rate to beat; default: 0.55")
        parser.add_argument("--stop-early", action="store_true", help="once the verdict is certain")
        parser.add_argument("--sprt", type=float, nargs=2, metavar=("ELO0", "ELO1"))
        sequential.add_flags(parser)
        parser.add_argument("--k-factor", type=float, metavar="K", help="default: 32")
        parser.add_argument("--manual", action="store_true", help="leave it to outside controllers")
        session.add_flags(parser)
        flags.add_pool(parser)
        flags.add_json(parser)
        flags.add_conditions(parser)

    def run(self, options: argparse.Namespace) -> None:
        if options.manual and options.detach:
            self.usage_error("give --manual or --detach, not both")
        named = {field.name: getattr(options, field.name) for field in fields(gates.GateRequest)}
        request, here = gates.GateRequest(**named), not (options.manual or options.detach)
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
