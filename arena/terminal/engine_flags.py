"""The flags that describe an engine, and the output that `register`, `clone` and others share."""

import argparse
from pathlib import Path

from arena.terminal import flags
from arena.terminal.command import say, warn
from matches.selectors import standings
from registry.conditions import SEARCH_LIMITS, as_flags
from registry.errors import InvalidError
from registry.inputs import meta
from registry.inputs.options import parse_option
from registry.models import Engine
from registry.services import engines, pins
from registry.services.specs import ENGINE_FIELDS, EngineSpec


def add_flags(parser: argparse.ArgumentParser, *, cloning: bool) -> None:
    """Add the flags that describe an engine: for `clone` if `cloning`, else for `register`."""
    program = parser.add_mutually_exclusive_group(required=not cloning)
    start = parser.add_mutually_exclusive_group() if cloning else parser
    groups = {"command": program, "agent": program, "rating": start}
    for name in ENGINE_FIELDS:
        flags.add_field(groups.get(name, parser), EngineSpec, name)
        if cloning and name == "rating":
            start.add_argument(
                "--inherit-rating", action="store_true", help="start at SOURCE's rating"
            )
    flags.add_repeatable(parser, "--artifact", "PATH", "a file or directory that must not change")
    flags.add_repeatable(parser, "--option", "NAME=VALUE", "one of the engine's options")
    flags.add_repeatable(parser, "--meta", "KEY=VALUE", "a note of your own, in JSON or as text")
    parser.add_argument("--disabled", action="store_true", help="give it no games yet")
    parser.add_argument(
        "--store",
        action="store_true",
        help="play with stored copies of its artifacts, or else of the files that it names",
    )
    add_untracked(parser)
    flags.add_pool(parser)
    own = parser.add_argument_group("a search limit of its own, which wins over a run's")
    limits = own.add_mutually_exclusive_group()
    flags.add_limits(limits)
    limits.add_argument(
        "--no-limit", action="store_true", help="drop the search limit that a clone inherits"
    )


def add_untracked(parser: argparse.ArgumentParser) -> None:
    flags.add_repeatable(
        parser, "--untracked", "PATH", "a file that it names and that may change, such as a log"
    )


def spec(options: argparse.Namespace) -> EngineSpec:
    """Return the `EngineSpec` that the flags describe.

    With `--command` or `--agent`, the engine's working directory defaults to the current one.
    Without them or `--workdir` it is left unset, so a clone keeps its parent's directory.
    """
    workdir, typed = None, flags.values(options, ENGINE_FIELDS)
    if options.workdir is not None or options.command is not None or options.agent:
        workdir = Path(options.workdir or ".").resolve()
        if not workdir.is_dir():
            raise InvalidError(f"The working directory {workdir} does not exist.")
        typed["workdir"] = str(workdir)
    if "/" in (python := typed.pop("python", "")):
        python = str(Path(python).absolute())
    return EngineSpec(
        options.id,
        **typed,
        python=python or None,
        pool=options.pool,
        options=[parse_option(text) for text in options.option],
        artifacts=[locate(path, workdir) for path in options.artifact] or None,
        store=options.store,
        untracked=[locate(path, workdir) for path in options.untracked],
        enabled=not options.disabled,
        meta=meta.parse(options.meta),
        limit=flags.values(options, SEARCH_LIMITS) or ({} if options.no_limit else None),
    )


def announce(engine: Engine) -> None:
    """Print that `engine` is registered, with its own limit, its files and any warnings."""
    origin = f" from {engine.parent_id}" if engine.parent_id else ""
    if engine.imported_as:
        say(standings.playing_on(engine))
    else:
        say(f"Registered {engine}{origin} in pool {engine.pool} at {engine.rating:.1f} Elo.")
    if engine.limit:
        say(f"It always plays at {as_flags(engine.limit)}.")
    if stored := [file.name for file in engine.artifacts.all() if file.stored]:
        say(f"It plays with stored copies of {', '.join(stored)}.")
    if (pin := pins.here([engine]).get(engine.pk)) and pin.files:
        say(f"These must not change: {', '.join(file['path'] for file in pin.files.values())}.")
    warn(*engines.program_warnings(engine))


def locate(path: str, workdir: Path | None) -> str:
    """Return `path` as an absolute path, looking in `workdir` and in the current directory.

    Raise `InvalidError` if it names a different file in each. If it exists in neither, return it
    unchanged, so that it is later taken as relative to the engine's directory.
    """
    found = {
        place.resolve(): place
        for place in (Path(workdir or ".", path), Path(path))
        if place.exists()
    }
    if len(found) > 1:
        raise InvalidError(f"{path} exists both here and in {workdir}. Give its full path.")
    return str(next(iter(found.values())).absolute()) if found else path
