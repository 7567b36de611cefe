"""What `gate` and `compare` share."""

import argparse
import shlex
from dataclasses import replace
from typing import ClassVar, NoReturn

from django.core.management.base import CommandParser

from arena.terminal import building, condition_flags, flags, session
from arena.terminal.command import ArenaCommand, warn
from matches.models import Run
from matches.services.runs import gates
from matches.services.runs.gate_requests import PairsRequest
from matches.services.runs.stages import Then
from registry.conditions import merge
from runner.services import trials


class PairsCommand(ArenaCommand):
    notifies = True
    request_class: ClassVar[type[PairsRequest]]
    positional: ClassVar[tuple[str, ...]]

    def add_arguments(self, parser: CommandParser) -> None:
        flags.add_fields(parser, self.request_class, bare=self.positional)
        flags.add_repeatable(
            parser, "--then", '"FLAGS"', "a stage that follows a pass, by the flags that differ"
        )
        session.add_flags(parser)
        flags.add_json(parser)
        flags.add_conditions(parser)

    def run(self, options: argparse.Namespace) -> None:
        if options.manual and options.detach:
            self.usage_error("give --manual or --detach, not both")
        request, actor = flags.read(options, self.request_class), self.actor
        texts = [options.then] if isinstance(options.then, str) else options.then
        later = [self._parse_stage(text) for text in texts]
        then = [Then(flags.typed(one, request.OF_STAGE), flags.given(one)) for one in later]
        plan = gates.check(request, flags.given(options), then)
        engines, pool = (plan.candidate, plan.opponent), plan.candidate.pool
        here = not (options.manual or options.detach)
        owner = session.owner(options, pool, here=here)
        building.build(engines, here=here)
        given = condition_flags.for_playing(options, pool, engines, actor, here=here)
        before = merge(pool.conditions, given)
        for number, one in enumerate(later):
            one.syzygy = options.syzygy
            own = condition_flags.for_playing(one, pool, engines, actor, here=here, defaults=before)
            then[number], before = replace(then[number], conditions=own), merge(before, own)

        def start() -> Run:
            gate = trials.start_test(request, given, owner, then, actor=actor)
            warn(f"{gate} is run {gate.run_id}: {gate.describe_rule()}.")
            return gate.run

        session.run_and_follow(start, options, actor)

    def _parse_stage(self, text: str) -> argparse.Namespace:
        def refuse(message: str) -> NoReturn:
            self.usage_error(f"in --then {shlex.quote(text)}: {message}")

        parser = argparse.ArgumentParser(add_help=False)
        parser.error = refuse  # type: ignore[method-assign]
        for name in self.request_class.OF_STAGE:
            flags.add_field(parser, self.request_class, name, default=None)
        flags.add_conditions(parser)
        try:
            words = shlex.split(text)
        except ValueError as error:
            refuse(str(error))
        return parser.parse_args(words) if words else refuse("name what differs, such as --tc")
