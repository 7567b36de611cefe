"""The `compare` command, which tests whether a new engine is stronger than a base engine.

`CompareRequest` declares the flags, and `ExperimentCommand.run` starts and plays the test. This
module adds what is special to `compare`: an optional base, and files for either side.
"""

import argparse
from dataclasses import replace
from typing import Any

from django.core.management.base import CommandParser

from arena.terminal import flags
from arena.terminal.experiment_command import ExperimentCommand
from matches.experiments.strength_requests import CompareRequest
from registry.conditions import flag
from registry.services import networks

_ARTIFACT_FIELDS = ("new_artifacts", "base_artifacts")
"""The request's fields that give one side its own files, such as a neural network."""


class Command(ExperimentCommand):
    """`compare NEW [BASE]`: test two engines, without changing Elo or the pool's champion."""

    request_class = CompareRequest
    own_flags = ("new", "base", *_ARTIFACT_FIELDS)

    def create_parser(self, prog_name: str, subcommand: str, **kwargs: Any) -> CommandParser:
        """Create a parser that allows flags between NEW and BASE."""
        parser = super().create_parser(prog_name, subcommand, **kwargs)
        # Plain `parse_args` would not accept an optional positional argument after a flag.
        parser.parse_args = parser.parse_intermixed_args  # type: ignore[method-assign]
        return parser

    def add_arguments(self, parser: CommandParser) -> None:
        flags.add_field(parser, CompareRequest, "new", bare=True)
        flags.add_field(parser, CompareRequest, "base", bare=True, nargs="?")
        # Each file takes one flag, so the flag is singular and repeatable: `--new-artifact`.
        for name in _ARTIFACT_FIELDS:
            spelled = flag(name.removesuffix("s"))
            flags.add_field(
                parser,
                CompareRequest,
                name,
                spelled=spelled,
                dest=name,
                action="append",
                nargs=None,
            )
        super().add_arguments(parser)

    def read_request(self, options: argparse.Namespace) -> CompareRequest:
        """Return the request, after storing any local files that the artifact flags name.

        A value that is not a path on this host is kept, as the name of a stored network.
        """
        stored: dict[str, Any] = {}
        for name in _ARTIFACT_FIELDS:
            texts = vars(options)[name]
            if isinstance(texts, str):  # `call_command` can pass one string in place of a list.
                texts = [texts]
            stored[name] = [str(networks.on_disk(text) or text) for text in texts]
        return replace(flags.read(options, CompareRequest), **stored)
