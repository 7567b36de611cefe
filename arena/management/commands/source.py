import argparse
from dataclasses import replace
from pathlib import Path

from django.core.management.base import CommandParser

from arena.terminal import as_json, flags
from arena.terminal.command import ArenaCommand, say
from registry.inputs.text import table
from registry.models import Source
from registry.services import git, sources, store


class Command(ArenaCommand):
    help = "Add, list or remove git repositories whose commits are engines, as NAME@REF."

    def add_arguments(self, parser: CommandParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        add = actions.add_parser("add")
        flags.add_fields(add, sources.SourceSpec, bare=["name"])
        flags.add_repeatable(add, "--artifact", "PATH", "a file to store, for {artifact:NAME}")
        flags.add_json(add)
        flags.add_json(actions.add_parser("list"))
        actions.add_parser("remove").add_argument("name", metavar="NAME")

    def run(self, options: argparse.Namespace) -> None:
        if options.action == "remove":
            sources.remove(options.name, actor=self.actor)
            say(f"Removed source {options.name}. Its engines and their games stay.")
        elif options.action == "add":
            source = self._add(options)
            if options.json:
                as_json.say_one("sources.SourceSerializer", source)
            else:
                say(f"Added source {source}. {source}@REF names a branch, a tag or a commit of it.")
        elif options.json:
            as_json.say_all("sources.SourceSerializer", Source.objects.select_related("pool"))
        else:
            found = Source.objects.select_related("pool")
            rows = ((s, s.pool, s.shown_repo, s.build_command, s.bench_command) for s in found)
            say(*table(("Source", "Pool", "Repository", "Build", "Bench"), rows))

    def _add(self, options: argparse.Namespace) -> Source:
        spec = flags.read(options, sources.SourceSpec)
        if git.is_local(git.require_safe(spec.repo, "The repository")):
            spec = replace(spec, repo=str(Path(spec.repo).expanduser().resolve()))
        files = [store.put_file(Path(path)) for path in options.artifact]
        return sources.add(spec, files, actor=self.actor)
