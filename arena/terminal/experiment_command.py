"""The command that starts an experiment, such as `gate`, `compare` or `tune`."""

import argparse
import shlex
from dataclasses import replace
from typing import ClassVar

from django.core.management.base import CommandParser

from arena.services import engine_names
from arena.services.roles import Role
from arena.terminal import building, condition_flags, flags, session, stage_flags
from arena.terminal.command import ArenaCommand, Exit, warn
from matches.experiments.requests import ExperimentRequest
from matches.models import Run
from matches.services.runs import experiment_runs
from matches.services.runs.driver import Then
from registry.conditions import Given, merge
from registry.errors import ConflictError, InvalidError, Remedy
from registry.inputs.fields import declared
from runner.services import starting


class ExperimentCommand(ArenaCommand):
    """Each field of `request_class` is a flag. The engines that it requires are positional."""

    notifies = True
    request_class: ClassVar[type[ExperimentRequest]]
    own_flags: ClassVar[tuple[str, ...]] = ()
    """The fields for which a subclass adds the flags."""

    def __init_subclass__(cls) -> None:
        cls.help = cls.request_class.ABOUT

    def add_arguments(self, parser: CommandParser) -> None:
        fields = declared(self.request_class).items()
        engines = [name for name, field in fields if field.required and field.names == "engine"]
        flags.add_fields(parser, self.request_class, bare=engines, without=self.own_flags)
        if self.request_class.OF_STAGE:
            flags.add_repeatable(parser, "--then", '"FLAGS"', self.request_class.THEN)
        session.add_flags(parser)
        flags.add_json(parser)
        flags.add_conditions(parser)

    def read_request(self, options: argparse.Namespace) -> ExperimentRequest:
        return flags.read(options, self.request_class)

    def run(self, options: argparse.Namespace) -> None:
        manual, texts = vars(options).get("manual"), vars(options).get("then", [])
        if manual and options.detach:
            self.usage_error("give --manual or --detach, not both")
        actor, texts = self.actor, [texts] if isinstance(texts, str) else texts
        request = self.read_request(options)
        request = engine_names.with_names(request, self.typed_names, Role.MAINTAINER, actor)
        later = [self._parse_stage(text) for text in texts]
        typed = [Then(flags.typed(one, request.OF_STAGE), flags.given(one)) for one in later]
        request, given, filled = starting.completed(
            request, flags.given(options), typed, actor=actor
        )
        plan = experiment_runs.check(request, given, filled)
        request, engines, notes = plan.request, plan.engines, experiment_runs.notes_of(plan)
        warn(*notes)
        pool, here = engines[0].pool, not (manual or options.detach)
        owner = session.owner(options, pool, here=here)
        building.build(engines, here=here)

        def playable(stage: argparse.Namespace, before: Given, named: Given) -> Given:
            """Return a stage's conditions, once its book is stored and its limit is tried."""
            defaults = merge(before, named)
            own = condition_flags.for_playing(
                stage, pool, engines, actor, here=here, defaults=defaults
            )
            return merge(named, own)

        given, then = playable(options, pool.conditions, given), []
        before = merge(pool.conditions, given)
        for one, stage in zip(later, filled, strict=True):
            one.syzygy = options.syzygy
            then.append(replace(stage, conditions=playable(one, before, stage.conditions)))
            before = merge(before, then[-1].conditions)

        started: list[Run] = []

        def start() -> Run:
            run = starting.start_experiment(request, given, then, owner=owner, actor=actor)
            started.append(run)
            warn(f"{run}: {run.stage.experiment.describe()}.")
            if not run.asked_before:
                return run
            warn("It was asked for before, so no other is started. --again starts another.")
            if run.manual and run.is_active and not manual:
                raise ConflictError(
                    f"{run} has no verdict yet, and waits for results to be reported.",
                    Remedy("wait for it", "watch_run", run=run.pk),
                    Remedy("play its games here", "resume_run", run=run.pk),
                )
            if here and run.gate.rating_run:
                session.taken_over(run.gate.rating_run, owner, actor)
            return session.taken_over(run, owner, actor) if here else run

        session.run_and_follow(start, options, actor, notes_reported=len(notes))
        [run] = started
        if run.asked_before and run.gate.crowned:
            _require_title(run)

    def _parse_stage(self, text: str) -> argparse.Namespace:
        try:
            return stage_flags.parse(text, self.request_class)
        except InvalidError as error:
            self.usage_error(f"in --then {shlex.quote(text)}: {error}")


def _require_title(gate: Run) -> None:
    """Exit as an overtaken gate does, so that no script ships a former champion as the champion."""
    if (champion := gate.pool.champion_id) != gate.focus_id:
        warn(told := f"{gate.focus_id} has lost the title since. {champion} holds it.")
        raise Exit(session.EXITS["overtaken"][0], told)
