"""The base class of the commands that start an experiment: `compare`, `gate`, `screen`, `tune`.

An experiment is a run that plays pairs of games and learns from their results, in one or more
stages. This module turns the command line into a checked request and starts the run.
`arena.terminal.session` then plays the run and prints the result.
"""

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
from matches.services.runs.driver import LaterStage
from registry.conditions import Given, merge
from registry.errors import ConflictError, InvalidError, Remedy
from registry.inputs.fields import declared
from runner.services import starting


class ExperimentCommand(ArenaCommand):
    """A command that starts an experiment.

    A subclass only has to set `request_class`. Each field of `request_class` becomes a flag, except
    that the required engines become positional arguments.
    """

    notifies = True
    request_class: ClassVar[type[ExperimentRequest]]
    """The dataclass that declares the experiment's settings. Its `ABOUT` is the command's help."""
    own_flags: ClassVar[tuple[str, ...]] = ()
    """The fields of `request_class` whose arguments the subclass adds in `add_arguments`."""

    def __init_subclass__(cls) -> None:
        cls.help = cls.request_class.ABOUT

    def add_arguments(self, parser: CommandParser) -> None:
        fields = declared(self.request_class).items()
        engines = [name for name, field in fields if field.required and field.names == "engine"]
        flags.add_fields(parser, self.request_class, bare=engines, without=self.own_flags)
        if self.request_class.STAGE_FIELDS:
            flags.add_repeatable(parser, "--then", '"FLAGS"', self.request_class.THEN)
        session.add_flags(parser)
        flags.add_json(parser)
        flags.add_conditions(parser)

    def read_request(self, options: argparse.Namespace) -> ExperimentRequest:
        """Return the request that the parsed arguments describe.

        `run` calls this first. Override it if an argument needs more than parsing, such as a file
        that must be read.
        """
        return flags.read(options, self.request_class)

    def run(self, options: argparse.Namespace) -> None:
        """Check the request, start the experiment, and play it unless it is detached or manual.

        If the same gate was requested before, continue or report that run instead. Any other
        experiment always gets a new run.
        """
        manual, then_texts = vars(options).get("manual"), vars(options).get("then", [])
        if manual and options.detach:
            self.usage_error("give --manual or --detach, not both")

        # Read the request for the first stage, and each `--then` for a later one.
        if isinstance(then_texts, str):  # `call_command` can pass one string in place of a list.
            then_texts = [then_texts]
        actor = self.actor
        request = self.read_request(options)
        request = engine_names.with_names(request, self.typed_names, Role.MAINTAINER, actor)
        later_options = [self._parse_stage(text) for text in then_texts]

        # Apply the presets and check the whole plan, before the slow work of building engines.
        typed_stages = [
            LaterStage(flags.typed(stage_options, request.STAGE_FIELDS), flags.given(stage_options))
            for stage_options in later_options
        ]
        request, given, completed_stages = starting.completed(
            request, flags.given(options), typed_stages, actor=actor
        )
        plan = experiment_runs.check(request, given, completed_stages)
        request, engines, notes = plan.request, plan.engines, experiment_runs.notes_of(plan)
        warn(*notes)
        pool, here = engines[0].pool, not (manual or options.detach)
        owner = session.owner(options, pool, here=here)
        building.build(engines, here=here)

        def playable_conditions(stage: argparse.Namespace, inherited: Given, named: Given) -> Given:
            """Check that one stage can be played, store its book, and return its conditions.

            `stage` holds the stage's flags. `inherited` holds the conditions of the stage before,
            or the pool's. `named` holds the conditions that the stage's flags and preset set.
            """
            defaults = merge(inherited, named)
            own = condition_flags.for_playing(
                stage, pool, engines, actor, here=here, defaults=defaults
            )
            return merge(named, own)

        # Each stage inherits the conditions of the stage before it.
        given, then = playable_conditions(options, pool.conditions, given), []
        inherited = merge(pool.conditions, given)
        for stage_options, stage in zip(later_options, completed_stages, strict=True):
            stage_options.syzygy = options.syzygy
            conditions = playable_conditions(stage_options, inherited, stage.conditions)
            then.append(replace(stage, conditions=conditions))
            inherited = merge(inherited, then[-1].conditions)

        started: list[Run] = []

        def start() -> Run:
            """Start the run, or return the earlier run if the same gate was requested before."""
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
        """Parse the value of one `--then`, and report any mistake in it as a usage error."""
        try:
            return stage_flags.parse(text, self.request_class)
        except InvalidError as error:
            self.usage_error(f"in --then {shlex.quote(text)}: {error}")


def _require_title(gate: Run) -> None:
    """Raise `Exit` if the candidate that won `gate` has lost the champion's title since.

    The exit code is that of an overtaken gate, so that a script that repeats the command does not
    ship a former champion as the current one.
    """
    if (champion := gate.pool.champion_id) != gate.focus_id:
        message = f"{gate.focus_id} has lost the title since. {champion} holds it."
        warn(message)
        raise Exit(session.EXITS["overtaken"][0], message)
