from django.core.management.base import CommandParser

from arena.terminal import flags
from arena.terminal.experiment_command import ExperimentCommand
from matches.experiments.screen_request import ScreenRequest


class Command(ExperimentCommand):
    request_class, own_flags = ScreenRequest, ("patches", "tries", "base")

    def add_arguments(self, parser: CommandParser) -> None:
        flags.add_field(parser, ScreenRequest, "patches", bare=True)
        flags.add_field(parser, ScreenRequest, "tries", spelled="--try")
        flags.add_field(parser, ScreenRequest, "base")
        super().add_arguments(parser)
