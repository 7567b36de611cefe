"""Arguments that name an engine, for which NAME@REF may stand."""

import argparse
from collections.abc import Iterator
from typing import Any

from arena.services import engine_names
from arena.services.roles import Role
from registry.services import sources
from registry.services.audit import Actor


def engine(text: str) -> str:
    """An argument's `type`, if it means the commit that the ref has now."""
    return text


def known_engine(text: str) -> str:
    """An argument's `type`, if it means what the name stood for at its last use."""
    return text


TYPES = {"engine": engine, "known engine": known_engine}


def resolve(
    parser: argparse.ArgumentParser, options: dict[str, Any], actor: Actor
) -> dict[str, Any]:
    """The options that name engines, with their IDs."""
    given = [action for action in _actions(parser, options) if options.get(action.dest)]
    named = {action.dest: options[action.dest] for action in given if action.type is engine}
    known = (action.dest for action in given if action.type is known_engine)
    recalled = {dest: sources.recall(options[dest]) for dest in known}
    return recalled | engine_names.resolved(named, Role.MAINTAINER, actor)


def _actions(parser: argparse.ArgumentParser, options: dict[str, Any]) -> Iterator[argparse.Action]:
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            yield from _actions(action.choices[options[action.dest]], options)
        else:
            yield action
