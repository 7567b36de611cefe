import argparse
from dataclasses import replace
from pathlib import Path

from django.core.management.base import CommandParser

from arena.terminal import flags
from arena.terminal.experiment_command import ExperimentCommand
from matches.experiments.spsa import TuneRequest
from registry.formats import parameters, source


class Command(ExperimentCommand):
    request_class, own_flags = TuneRequest, ("parameters",)

    def add_arguments(self, parser: CommandParser) -> None:
        about = "OpenBench's or fishtest's"
        parser.add_argument("--parameters", type=Path, required=True, metavar="FILE", help=about)
        super().add_arguments(parser)

    def read_request(self, options: argparse.Namespace) -> TuneRequest:
        name = str(options.parameters)
        with source.open_file(options.parameters) as file:
            text = parameters.text_of(file, name)
        # The request reads the text again, but it would not name the file in an error.
        with source.blamed_on(name):
            parameters.parse(text)
        return replace(flags.read(options, TuneRequest), parameters=text)
