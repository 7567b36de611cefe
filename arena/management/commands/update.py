import argparse
from pathlib import Path

from django.core.management.base import CommandParser

from arena.terminal import engine_flags, flags, names
from arena.terminal.command import ArenaCommand, say, warn
from matches.services.runs import aborting
from registry.models import Engine
from registry.services import copies, engines
from registry.services.specs import EngineSpec
from runner.services import declines


class Command(ArenaCommand):
    help = "Change an engine's name, family, series, cap or tracked files, or enable it."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("id", type=names.known_engine, metavar="ID")
        parser.add_argument("--name", metavar="NAME", help="the name in records")
        parser.add_argument("--family", metavar="NAME", help='"" guesses it from the name')
        parser.add_argument(
            "--command",
            metavar="CMD",
            help="gives an imported player a command, so that it can play",
        )
        parser.add_argument("--series", metavar="NAME", help='its training run; "" for none')
        parser.add_argument(
            "--enabled", action=argparse.BooleanOptionalAction, help="whether it gets new matches"
        )
        parser.add_argument(
            "--max-parallel", type=int, metavar="N", help="the most games at once; 0 is no cap"
        )
        engine_flags.add_untracked(parser)
        parser.add_argument(
            "--accept-changes",
            action="store_true",
            help="its files have changed, and it plays the same; needs --reason",
        )
        parser.add_argument(
            "--host", default="", metavar="HOST", help="whose copy --accept-changes accepts"
        )
        flags.add_reason(parser)

    def run(self, options: argparse.Namespace) -> None:
        if options.accept_changes and not options.reason.strip():
            self.usage_error("--accept-changes needs --reason")
        if options.host and not options.accept_changes:
            self.usage_error("--host needs --accept-changes")
        why = {"reason": options.reason, "actor": self.actor}
        settings = flags.values(options, ("name", "family", "series", "enabled", "max_parallel"))
        if options.command is not None:
            spec = EngineSpec(options.id, options.command, workdir=str(Path.cwd()), play_on=True)
            engine_flags.announce(engines.register(spec, actor=self.actor))
        if settings or not (options.accept_changes or options.untracked or options.command):
            warn(*aborting.update_engine(options.id, **settings, **why)[1])
        if options.untracked:
            workdir = Path(Engine.objects.named(options.id).workdir)
            paths = [engine_flags.locate(path, workdir) for path in options.untracked]
            declines.untrack(options.id, paths, **why)
        if options.accept_changes:
            declines.accept_changes(options.id, options.host, **why)
        say(f"Updated {options.id}.")
        if options.host and options.host != Engine.objects.named(options.id).pins.all()[0].host:
            say(f"The copy on {options.host} is accepted. {copies.FOR_EVERY_ENGINE}")
