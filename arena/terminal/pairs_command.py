"""What `gate` and `compare` share."""

import argparse
import shlex
from dataclasses import replace
from typing import ClassVar, NoReturn

from django.core.management.base import CommandParser

from arena.terminal import building, condition_flags, flags, session
from arena.terminal.command import ArenaCommand, Exit, warn
from matches.models import Gate, Run
from matches.services.runs import gates, resuming
from matches.services.runs.gate_requests import PairsRequest
from matches.services.runs.lifecycle import RunOwner
from matches.services.runs.stages import Then
from registry.conditions import merge
from registry.errors import ConflictError, Remedy
from registry.services.audit import Actor
from runner.services import probing, workers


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

        started: list[Gate] = []

        def start() -> Run:
            started.append(gate := probing.start_test(request, given, owner, then, actor=actor))
            warn(f"{gate} is run {gate.run_id}: {gate.describe_rule()}.")
            if not gate.asked_before:
                return gate.run
            warn("It was asked for before, so no other is started. --again starts another.")
            if gate.run.manual and gate.run.is_active and not options.manual:
                raise ConflictError(
                    f"{gate} has no verdict yet, and waits for results to be reported.",
                    Remedy("wait for it", "watch_run", run=gate.run_id),
                    Remedy("play its games here", "resume_run", run=gate.run_id),
                )
            if here and gate.rating_run:
                _taken_over(gate.rating_run, owner, actor)
            return _taken_over(gate.run, owner, actor) if here else gate.run

        session.run_and_follow(start, options, actor)
        [gate] = started
        if gate.asked_before and gate.crowned:
            _require_title(gate)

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


def _taken_over(run: Run, owner: RunOwner, actor: Actor) -> Run:
    """Have this command play an active run, unless a live command plays it."""
    is_free = not run.owner or workers.is_dead_here(run.owner)
    if run.is_active and is_free:
        return resuming.resume(run, {}, owner, recover_running=bool(run.owner), actor=actor)
    return run


def _require_title(gate: Gate) -> None:
    """Exit as an overtaken gate does, so that no script ships a former champion as the champion."""
    if (champion := gate.run.pool.champion_id) != gate.candidate_id:
        warn(told := f"{gate.candidate_id} has lost the title since. {champion} holds it.")
        raise Exit(session.EXITS["overtaken"][0], told)
