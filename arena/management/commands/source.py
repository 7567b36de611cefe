import argparse
from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from arena.terminal import as_json, flags, names
from arena.terminal.command import ArenaCommand, say
from matches.selectors import networks as used_networks
from matches.services.runs import benches
from registry.inputs.fields import declared
from registry.inputs.text import some, table
from registry.models import Engine, Source
from registry.services import git, networks, sources, store
from registry.services.networks import Named
from registry.services.sources import SourceSpec


class Command(ArenaCommand):
    help = "Add, change or list git repositories whose commits are engines, as NAME@REF."

    def add_arguments(self, parser: CommandParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        add = actions.add_parser("add", help="make a git repository's commits engines, as NAME@REF")
        update = actions.add_parser("update", help="change a source, and keep its engines")
        flags.add_fields(add, SourceSpec, bare=["name"])
        update.add_argument("name", metavar="NAME")
        for name, field in list(declared(SourceSpec).items())[1:]:
            optional: dict[str, Any] = {"default": None, "required": False}
            if field.kind is bool:
                optional["action"] = argparse.BooleanOptionalAction
            flags.add_field(update, SourceSpec, name, **optional)
        for subparser in (add, update):
            about = "a file to store, for {artifact:NAME}"
            flags.add_repeatable(subparser, "--artifact", "[NAME=]PATH", about)
            flags.add_json(subparser)
        flags.add_json(actions.add_parser("list", help="list the sources"))
        actions.add_parser("remove", help="remove a source, and keep its engines").add_argument(
            "name", metavar="NAME"
        )
        listing = actions.add_parser("networks", help="list a source's networks")
        listing.add_argument("name", metavar="NAME")
        flags.add_repeatable(listing, "--add", "PATH", "store this file as a network")
        flags.add_json(listing)
        reset = actions.add_parser("reset-bench", help="drop or replace a commit's bench")
        reset.add_argument("engine", type=names.engine, metavar="NAME@REF")
        reset.add_argument("--bench", type=int, metavar="N", help="the right count of nodes")

    def run(self, options: argparse.Namespace) -> None:
        if options.action == "remove":
            sources.remove(options.name, actor=self.actor)
            say(f"Removed source {options.name}. Its engines and their games stay.")
        elif options.action == "reset-bench":
            say(
                benches.reset(Engine.objects.named(options.engine), options.bench, actor=self.actor)
            )
        elif options.action == "networks":
            self._networks(options)
        elif options.action != "list":
            self._save(options)
        elif options.json:
            as_json.say_all("sources.SourceSerializer", Source.objects.select_related("pool"))
        else:
            found = Source.objects.select_related("pool")
            rows = ((s, s.pool, s.shown_repo, s.build_command, s.bench_command) for s in found)
            say(*table(("Source", "Pool", "Repository", "Build", "Bench"), rows))

    def _save(self, options: argparse.Namespace) -> None:
        """Carry out `source add` or `source update`."""
        values: dict[str, Any] = flags.typed(options, declared(SourceSpec))
        if "repo" in values and git.is_local(git.require_safe(values["repo"], "The repository")):
            values["repo"] = str(Path(values["repo"]).expanduser().resolve())
        files = [_stored(text) for text in options.artifact]
        if options.action == "add":
            source = sources.add(SourceSpec(**values), files, actor=self.actor)
            message = (
                f"Added source {source}. {source}@REF names a branch, a tag or a commit of it."
            )
        else:
            source = sources.update(options.name, values, files, actor=self.actor)
            message = f"Updated source {source}. Its engines and their games stay."
        if options.json:
            as_json.say_one("sources.SourceSerializer", source)
        else:
            say(message)

    def _networks(self, options: argparse.Namespace) -> None:
        """Carry out `source networks`: store the files of `--add`, and list the networks."""
        source = Source.objects.named(options.name)
        for path in options.add:
            networks.add(source, store.put_file(Path(path)), actor=self.actor)
        found = used_networks.of(source)
        if options.json:
            as_json.say_all("sources.NetworkSerializer", found)
            return
        rows = (
            (use.network, use.network.sha256[:10], use.default_for, some([*map(str, use.tests)]))
            for use in found
        )
        say(*table(("Network", "SHA-256", "Default for", "Tests"), rows))


def _stored(text: str) -> Named:
    """Store the file that `[NAME=]PATH` names, and return it. NAME defaults to the file's name."""
    # If the path does not exist, `put_file` is called only to raise its error.
    name, file = networks.on_disk(text) or ("", store.put_file(Path(networks.split(text)[1])))
    return Named(name or file.name, file)
