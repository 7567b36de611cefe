import argparse
import shlex

from django.core.management.base import CommandParser

from arena.terminal import as_json, flags, stage_flags
from arena.terminal.command import ArenaCommand, say
from registry.inputs.text import table
from registry.services import presets


class Command(ArenaCommand):
    help = "Add, list or remove named flags, for --preset NAME and --then NAME."

    def add_arguments(self, parser: CommandParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        add = actions.add_parser("add", help="store flags under a name")
        add.add_argument("name", metavar="NAME")
        about = 'those of a comparison, such as "--tc 10+0.1 --sprt 0 3"'
        add.add_argument("flags", nargs=argparse.REMAINDER, metavar='"FLAGS"', help=about)
        flags.add_json(actions.add_parser("list", help="list the presets with their flags"))
        actions.add_parser("remove", help="remove a stored preset").add_argument(
            "name", metavar="NAME"
        )

    def run(self, options: argparse.Namespace) -> None:
        if options.action == "add":
            text = options.flags[0] if len(options.flags) == 1 else shlex.join(options.flags)
            preset = stage_flags.add_preset(options.name, text, actor=self.actor)
            say(f"--preset {preset} now stands for {preset.flags}")
        elif options.action == "remove":
            presets.remove(options.name, actor=self.actor)
            say(f"Removed preset {options.name}.")
        elif options.json:
            as_json.say_all("sources.PresetSerializer", presets.every().values())
        else:
            say(
                *table(
                    ("Preset", "Flags"),
                    ((known, known.flags) for known in presets.every().values()),
                )
            )
