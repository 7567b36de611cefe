import argparse
from dataclasses import replace
from typing import Any

from django.core.management.base import CommandParser

from arena.terminal import flags
from arena.terminal.experiment_command import ExperimentCommand
from matches.experiments.strength_requests import CompareRequest
from registry.conditions import flag
from registry.services import networks

_FILES = ("new_artifacts", "base_artifacts")


class Command(ExperimentCommand):
    request_class, own_flags = CompareRequest, ("new", "base", *_FILES)

    def create_parser(self, prog_name: str, subcommand: str, **kwargs: Any) -> CommandParser:
        parser = super().create_parser(prog_name, subcommand, **kwargs)
        # Otherwise the base, which may be left out, could not follow a flag.
        parser.parse_args = parser.parse_intermixed_args  # type: ignore[method-assign]
        return parser

    def add_arguments(self, parser: CommandParser) -> None:
        flags.add_field(parser, CompareRequest, "new", bare=True)
        flags.add_field(parser, CompareRequest, "base", bare=True, nargs="?")
        for name in _FILES:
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
        """A file on this host is stored first. Any other name is that of a stored network."""
        stored: dict[str, Any] = {}
        for name in _FILES:
            texts = [typed] if isinstance(typed := vars(options)[name], str) else typed
            stored[name] = [str(networks.on_disk(text) or text) for text in texts]
        return replace(flags.read(options, CompareRequest), **stored)
