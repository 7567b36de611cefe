"""The manual names only commands, flags, pages and files that exist."""

import re
import shlex
from functools import cache

import pytest
from django.core.management import load_command_class

from arena.terminal.command import with_values_joined
from docs import list_commands
from tests.support import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)

# Matches an example such as `    ARENA_TOKEN=... arena worker --jobs 8`.
EXAMPLE = re.compile(
    r"""^[ ]*                # the indentation of a code block
    (?:[A-Z_]+=\S+[ ])?      # a variable for this command alone
    arena[ ](.+)$""",
    re.MULTILINE | re.VERBOSE,
)
FLAGS_OF_OTHERS = {
    *("--args", "--compliance"),  # gdb and fastchess
    *("--fastchess", "--ordo", "--repeats", "--scale"),  # the benchmarks
    *("--mode", "--level", "--chinese-rules", "--positional-superko", "--uci"),  # engines
}
FLAGS_OF_THE_ENTRY_POINT = {"--database", "--settings", "--help"}


@cache
def parser_of(name):
    return load_command_class("arena", name.replace("-", "_")).create_parser("arena", name)


def anchors_in(page):
    headings = re.findall(r"^#+ (.+)$", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_list_of_commands_is_what_the_parsers_give():
    assert list_commands.PAGE.read_text() == list_commands.page(), "Run `make docs`."


def test_every_example_is_accepted_by_its_commands_parser():
    examples = [found for page in PAGES for found in EXAMPLE.findall(page.read_text())]
    assert len(examples) > 50
    for example in examples:
        for command in example.partition(" > ")[0].split(" | arena "):
            name, *arguments = shlex.split(command, comments=True)
            parser_of(name).parse_args(with_values_joined(arguments))


@each_page
def test_every_flag_exists(page):
    generated = list_commands.PAGE.read_text()
    switches = re.findall(r"--\[no-\]([\w-]+)", generated)
    known = {*re.findall(r"--\w[\w-]*", generated), *FLAGS_OF_OTHERS, *FLAGS_OF_THE_ENTRY_POINT}
    known |= {f"--{no}{name}" for name in switches for no in ("", "no-")}
    assert set(re.findall(r"(?<![\w-])--\w[\w-]*", page.read_text())) <= known


@each_page
def test_every_link_leads_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors_in(target)
    for path in re.findall(r'<img src="([^"]+)"', page.read_text()):
        assert (page.parent / path).exists()


def test_every_page_is_linked_from_the_readme():
    readme = (ROOT / "README.md").read_text()
    assert [page for page in PAGES[1:] if f"({page.relative_to(ROOT)})" not in readme] == []


def test_the_architecture_names_files_that_exist():
    text = (ROOT / "docs/architecture.md").read_text()
    paths = re.findall(r"\b(?:arena|runner|matches|registry|tests)/[\w/.-]*\w", text)
    assert len(paths) > 20
    assert [path for path in paths if not (ROOT / path).exists()] == []
