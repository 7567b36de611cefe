"""Resolve the command-line arguments that name engines.

An engine is named by its ID, or by NAME@REF for a commit of the git source NAME. The argparse
`type` of an argument marks it for `resolve`, which `ArenaCommand` calls after parsing.
"""

import argparse
from collections.abc import Iterator
from typing import Any

from arena.services import engine_names
from arena.services.roles import Role
from registry.services import sources
from registry.services.audit import Actor


def engine(text: str) -> str:
    """Mark an argument, as its argparse `type`, as an engine whose NAME@REF is looked up in git.

    The name means the commit that REF points to at present. `text` is returned unchanged.
    """
    return text


def known_engine(text: str) -> str:
    """Mark an argument, as its argparse `type`, as an engine that is already registered.

    NAME@REF means the engine that it meant at its last use, and git is not asked. `text` is
    returned unchanged.
    """
    return text


TYPES = {"engine": engine, "known engine": known_engine}
"""The argparse `type` for a declared field, by the field's `names`."""


def resolve(
    parser: argparse.ArgumentParser, options: dict[str, Any], actor: Actor
) -> dict[str, Any]:
    """Return the entries of `options` that name engines, with each name replaced by its ID.

    A commit that is named for the first time is registered as an engine, on behalf of `actor`.
    """
    given = [action for action in _actions(parser, options) if options.get(action.dest)]
    named = {action.dest: options[action.dest] for action in given if action.type is engine}
    known = (action.dest for action in given if action.type is known_engine)
    recalled = {dest: sources.recall(options[dest]) for dest in known}
    return recalled | engine_names.resolved(named, Role.MAINTAINER, actor)


def _actions(parser: argparse.ArgumentParser, options: dict[str, Any]) -> Iterator[argparse.Action]:
    """Yield the arguments of `parser`, including those of the subcommand that was chosen."""
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            yield from _actions(action.choices[options[action.dest]], options)
        else:
            yield action
