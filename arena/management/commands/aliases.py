import argparse

from django.core.management.base import CommandParser

from arena.terminal import flags
from arena.terminal.command import ArenaCommand, say, say_json
from matches.transfer import aliases
from registry.inputs.text import table


class Command(ArenaCommand):
    help = "List the aliases that imports have left for later ones, or forget some."

    def add_arguments(self, parser: CommandParser) -> None:
        flags.add_repeatable(parser, "--forget", "NAME", "let this name be its own player again")
        flags.add_pool(parser)
        flags.add_json(parser)

    def run(self, options: argparse.Namespace) -> None:
        pool = flags.meant_pool(options)
        if options.forget:
            aliases.change(pool, [], options.forget, actor=self.actor)
        found = aliases.remembered(pool)
        if options.json:
            say_json({"aliases": found})
        elif found:
            say(*table(("Name", "Counts as"), sorted(found.items())))
        else:
            say(f"Pool {pool} has no aliases. `import --alias` and `--aliases` add them.")
