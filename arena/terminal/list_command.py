"""The base class of `rate` and `tournament`, the commands that play games for a rating list."""

import argparse
from typing import ClassVar

from django.core.management.base import CommandParser

from arena.terminal import condition_flags, flags, session
from arena.terminal.command import ArenaCommand
from matches.services.runs import rating_runs


class RatingRunCommand(ArenaCommand):
    """A command that starts and plays the rating run or tournament described by `request_class`."""

    notifies = True
    request_class: ClassVar[type[rating_runs.Request]]

    def add_arguments(self, parser: CommandParser) -> None:
        flags.add_fields(parser, self.request_class, bare=["engines"])
        session.add_flags(parser)
        flags.add_json(parser)
        flags.add_conditions(parser)

    def run(self, options: argparse.Namespace) -> None:
        request: rating_runs.Request = flags.read(options, self.request_class)
        pool, players = rating_runs.check(request, flags.given(options))
        here, actor = not options.detach, self.actor
        owner = session.owner(options, pool, here=here)
        given = condition_flags.for_playing(options, pool, players, actor, here=here)
        session.run_and_follow(
            lambda: rating_runs.start(request, given, owner, actor=actor), options, actor
        )
