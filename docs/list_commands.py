"""Write docs/reference/commands.md from the commands' own parsers: `make docs`."""

import argparse
import os
import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import django
from django.core.management import load_command_class
from django.utils.text import slugify

from arena.cli import COMMANDS

PAGE = Path(__file__).parent / "reference" / "commands.md"
INTRODUCTION = """\
# Commands

<!-- `make docs` generates this page. To change it, edit the help texts in the code. -->

`arena COMMAND --help` prints the same for one command. Defaults are in parentheses. Django's own
commands work too, such as `migrate` and `changepassword`.
"""
# Django gives these flags to every command.
STOCK_FLAGS = ("--help", "--settings", "--pythonpath")
# A group of flags with a title that begins like this gets a section of its own.
GROUPS = {"playing conditions": "Conditions", "the rating list": "Choosing a list"}
GROUP_NOTES = {
    "Common flags": "Each command says which of these it takes.",
    "Conditions": "They default to the pool's. Without any search limit, a move takes 1000 ms.",
    "Choosing a list": "These select the rating list that was played under the same conditions.",
}
# A flag that at least this many commands have is explained once, under "Common flags".
COMMON_FROM = 5
# A command that shares this many other flags with an earlier command refers to that one.
SHARED_FROM = 8
WIDTH, HELP_COLUMN = 110, 32


@dataclass(frozen=True)
class Argument:
    """A flag or a positional argument."""

    name: str
    usage: str
    """How it is typed, as in `--games N`."""
    help: str


@dataclass
class Command:
    """A command, or a subcommand such as `source add`."""

    name: str
    usage: str
    help: str
    arguments: list[Argument] = field(default_factory=list)
    groups: dict[str, list[Argument]] = field(default_factory=dict)
    """The flags that belong to one of `GROUPS`, by that section's heading."""


def argument_of(action: argparse.Action) -> Argument:
    formatter = argparse.HelpFormatter("arena")
    value = formatter._format_args(action, action.dest.upper())
    spellings = ", ".join(action.option_strings)
    if isinstance(action, argparse.BooleanOptionalAction):
        spellings = action.option_strings[0].replace("--", "--[no-]")
    usage = spellings if action.nargs == 0 else f"{spellings} {value}".strip()
    return Argument(spellings.split(",")[0], usage, (action.help or "").replace("%%", "%"))


def commands_of(name: str, parser: argparse.ArgumentParser, about: str) -> Iterator[Command]:
    """Yield the command that `parser` reads, or each of its subcommands if it has any."""
    command = Command(name, name, about)
    for group in parser._action_groups:
        section = next((v for k, v in GROUPS.items() if str(group.title).startswith(k)), None)
        for action in group._group_actions:
            if isinstance(action, argparse._SubParsersAction):
                helps = {choice.dest: choice.help or "" for choice in action._choices_actions}
                for word, inner in action.choices.items():
                    text = helps[word]
                    yield from commands_of(f"{name} {word}", inner, f"{text[0].upper()}{text[1:]}.")
                return
            if action.help == argparse.SUPPRESS or {*action.option_strings} & {*STOCK_FLAGS}:
                continue
            argument = argument_of(action)
            if action.required or not action.option_strings:
                command.usage += f" {argument.usage}"
            if section:
                command.groups.setdefault(section, []).append(argument)
            elif action.option_strings or argument.help:
                command.arguments.append(argument)
    yield command


def listing(arguments: Iterable[Argument]) -> str:
    """Return a code block with each argument and its help, laid out as `--help` does."""
    lines, margin = [], " " * HELP_COLUMN
    for argument in arguments:
        start = f"    {argument.usage}  ".ljust(HELP_COLUMN)
        if len(start) > HELP_COLUMN:
            lines.append(start.rstrip())
            start = margin
        assert argument.help, f"{argument.usage} needs a help text."
        lines += textwrap.wrap(
            argument.help,
            WIDTH,
            initial_indent=start,
            subsequent_indent=margin,
            break_on_hyphens=False,
        )
    return "\n".join(lines)


def link(heading: str) -> str:
    return f"[{heading.lower()}](#{slugify(heading)})"


def names(arguments: Iterable[Argument]) -> str:
    return f"`{' '.join(argument.name for argument in arguments)}`"


def section_of(
    command: Command, common: list[Argument], explained: dict[str, list[Argument]]
) -> Iterator[str]:
    """Yield the paragraphs about `command`, and add the flags that they explain to `explained`."""
    own = [argument for argument in command.arguments if argument not in common]
    elsewhere = []
    for earlier, arguments in explained.items():
        if len(shared := [argument for argument in own if argument in arguments]) >= SHARED_FROM:
            own = [argument for argument in own if argument not in shared]
            elsewhere.append(f"{names(shared)} as `{earlier}` does")
    explained[command.name] = own
    if usual := [argument for argument in command.arguments if argument in common]:
        elsewhere.append(names(usual))
    elsewhere += [f"the flags under {link(heading)}" for heading in command.groups]

    yield f"### `{command.usage}`"
    yield command.help
    if own:
        yield listing(own)
    if elsewhere:
        yield f"It takes {', and '.join(elsewhere)}."


def common_flags(commands: list[Command]) -> list[Argument]:
    """Return the flags that many `commands` have, each with its most frequent help text."""
    uses = Counter(argument for command in commands for argument in command.arguments)
    by_name: dict[str, Argument] = {}
    for argument, count in uses.most_common():
        if count >= COMMON_FROM:
            by_name.setdefault(argument.name, argument)
    return [argument for argument in uses if argument in by_name.values()]


def page() -> str:
    by_purpose: dict[str, list[Command]] = {purpose: [] for purpose in COMMANDS}
    for purpose, members in COMMANDS.items():
        for name in members:
            loaded = load_command_class("arena", name.replace("-", "_"))
            parser = loaded.create_parser("arena", name)
            by_purpose[purpose] += commands_of(name, parser, loaded.help)
    everything = [command for commands in by_purpose.values() for command in commands]
    common = common_flags(everything)

    groups: dict[str, list[Argument]] = {}
    for command in everything:
        groups = command.groups | groups
    groups = {"Common flags": common} | {heading: groups[heading] for heading in GROUPS.values()}

    paragraphs = [INTRODUCTION.strip(), ", ".join(map(link, [*groups, *by_purpose]))]
    for heading, arguments in groups.items():
        paragraphs += [f"## {heading}", GROUP_NOTES[heading], listing(arguments)]
    explained: dict[str, list[Argument]] = {}
    for purpose, commands in by_purpose.items():
        paragraphs.append(f"## {purpose}")
        for command in commands:
            paragraphs += section_of(command, common, explained)
    return "\n\n".join(paragraphs) + "\n"


if __name__ == "__main__":
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "arena.settings")
    django.setup()
    PAGE.write_text(page())
