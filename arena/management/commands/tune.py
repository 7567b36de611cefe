import argparse
from dataclasses import replace
from pathlib import Path

from django.core.management.base import CommandParser

from arena.terminal import building, flags
from arena.terminal.experiment_command import ExperimentCommand
from matches.experiments.tuning_request import TuneRequest
from registry.formats import parameters, source
from registry.models import Engine
from runner.services import jobs, tunables


class Command(ExperimentCommand):
    request_class, own_flags = TuneRequest, ("parameters",)

    def add_arguments(self, parser: CommandParser) -> None:
        about = "a line for each: a name, or `name, int|float, value, min, max`"
        parser.add_argument("--parameters", type=Path, metavar="FILE", help=about)
        about = "an option, a pattern such as 'Lmr*', or a line as in that file"
        flags.add_repeatable(parser, "--parameter", "NAME", about)
        super().add_arguments(parser)

    def read_request(self, options: argparse.Namespace) -> TuneRequest:
        """Return the request, with the parameters of `--parameters` and `--parameter` filled in.

        A parameter that is given only by name is completed from the engine's options, so the engine
        may have to be built first.
        """
        typed = [options.parameter] if isinstance(options.parameter, str) else options.parameter
        if not options.parameters and not typed:
            self.usage_error("say what to tune, with --parameters FILE or --parameter NAME")
        # The request parses these texts again. They are parsed here too, so that an error names the
        # file or flag that it comes from.
        texts = {f"--parameter {line!r}": line for line in typed}
        if path := options.parameters:
            with source.open_file(path) as file:
                texts = {str(path): parameters.text_of(file, str(path)), **texts}
        for name, text in texts.items():
            with source.blamed_on(name):
                parameters.parse(text)
        request = replace(flags.read(options, TuneRequest), parameters="\n".join(texts.values()))
        engine = Engine.objects.named(request.engine)
        if tunables.has_names(request) and jobs.needs_building(engine):
            building.build([engine], here=True)
        return tunables.completed(request)
