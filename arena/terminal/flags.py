"""Flags that are made from declared fields, and those that several commands share."""

import argparse
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, NoReturn, TypeVar

from arena.terminal import names
from arena.terminal.command import warn
from matches.models.match import MatchQuerySet
from matches.selectors import games
from matches.services.ledger import lists
from registry import book
from registry.conditions import CONDITIONS, SEARCH_LIMITS, Conditions, flag
from registry.errors import InvalidError
from registry.games import NAMES, is_known
from registry.inputs.fields import declared
from registry.inputs.options import Option, parse_option
from registry.models import Pool
from registry.services import books, pools

Request = TypeVar("Request")


class _Once(argparse.Action):
    """Stores a value, and refuses a second one instead of dropping the first."""

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        options: argparse.Namespace,
        value: Any,
        option_string: str | None = None,
    ) -> None:
        if getattr(options, self.dest) is not None:
            parser.error(f"{option_string} is given twice. One limit holds for both engines.")
        setattr(options, self.dest, value)


def add_field(
    parser: argparse._ActionsContainer,
    cls: type,
    name: str,
    *,
    bare: bool = False,
    spelled: str = "",
    **changes: Any,
) -> None:
    """The flag for a field that `cls` declares. A `bare` one is a positional argument."""
    field, default = declared(cls)[name], getattr(cls, name, None)
    details: dict[str, Any] = {"help": field.help.replace("%", "%%"), "default": default}
    if field.kind is bool:
        details["action"] = "store_true" if default is False else argparse.BooleanOptionalAction
    elif field.pairs:
        details |= {"action": "append", "type": _option, "metavar": field.metavar, "dest": name}
        details |= {"help": f"{details['help']}; repeatable", "default": None}
    elif field.parts:
        parts = tuple(part.upper() for part in field.parts)
        details |= {"type": field.kind, "nargs": len(parts), "metavar": parts}
    else:
        details |= {"type": names.TYPES.get(field.names, field.kind)}
        details["choices"] = field.choices or None
        details["metavar"] = field.metavar or None
        details["help"] += f" ({default})" if default else ""
        if field.many:
            details |= {"nargs": "*", "default": []}
    if bare:
        parser.add_argument(name, **details | changes)
    else:
        spelled = spelled or flag(name.removesuffix("s") if field.pairs else name)
        details["required"] = field.required
        parser.add_argument(spelled, **details | changes)


def _option(text: str) -> Option:
    try:
        return parse_option(text)
    except InvalidError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def game(text: str) -> str:
    """An argument's `type`."""
    if not is_known(text):
        raise argparse.ArgumentTypeError(f"invalid choice: {text!r} (choose {NAMES})")
    return text


def add_fields(
    parser: argparse.ArgumentParser,
    cls: type,
    *,
    bare: Collection[str] = (),
    without: Collection[str] = (),
) -> None:
    for name in declared(cls):
        if name not in without:
            add_field(parser, cls, name, bare=name in bare)


def values(options: argparse.Namespace, wanted: Collection[str]) -> dict[str, Any]:
    """Those of the named options that the command has and that are set."""
    return {name: value for name in wanted if (value := getattr(options, name, None)) is not None}


def read(options: argparse.Namespace, cls: type[Request], **others: Any) -> Request:
    """The request that the flags of `add_fields` describe."""
    return cls(**typed(options, declared(cls)), **others)


def typed(options: argparse.Namespace, wanted: Collection[str]) -> dict[str, Any]:
    """As `values`, in the form that a request holds them."""
    named = values(options, wanted)
    for name in ("options", "new_options", "base_options", "tries"):
        if name in named:
            # `call_command` passes its keywords as they are.
            named[name] = [parse_option(o) if isinstance(o, str) else o for o in named[name]]
    return {name: tuple(v) if isinstance(v, list) else v for name, v in named.items()}


def add_repeatable(parser: argparse.ArgumentParser, name: str, metavar: str, what: str) -> None:
    parser.add_argument(
        name, action="append", default=[], metavar=metavar, help=f"{what}; repeatable"
    )


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON alone")


def add_format(parser: argparse.ArgumentParser) -> None:
    add_json(parser)
    parser.add_argument("--format", choices=("text", "json", "csv"), default="text")


def add_pool(parser: argparse._ActionsContainer) -> None:
    parser.add_argument("--pool", metavar="NAME")


def add_pools(parser: argparse.ArgumentParser) -> None:
    choice = parser.add_mutually_exclusive_group()
    add_pool(choice)
    choice.add_argument("--all-pools", action="store_true")


def listed_pool(options: argparse.Namespace) -> Pool | None:
    return None if options.all_pools else meant_pool(options)


def selected(options: argparse.Namespace) -> MatchQuerySet:
    """The matches that the flags of a `Selection` and of `add_pools` choose."""
    narrowed = options.batch is not None or options.run is not None or options.against
    pool = named_pool(options) if narrowed else listed_pool(options)
    return games.select(pool, read(options, games.Selection))


def meant_pool(options: argparse.Namespace) -> Pool:
    """Tells of the other pools when none was named."""
    engine = getattr(options, "engine", None)
    pool = pools.resolve(options.pool, engine)
    if not options.pool and not engine and (others := pools.others_with_engines(pool)):
        warn(f"This is pool {pool}. Choose another with --pool: {others}.")
    return pool


def named_pool(options: argparse.Namespace) -> Pool | None:
    """For commands that find their object in any pool unless one is named."""
    return pools.resolve(options.pool) if options.pool else None


def add_reason(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--reason", default="", metavar="TEXT", help="kept in the audit log")


def add_request(
    parser: argparse.ArgumentParser, cls: type, *without: str, bare: Collection[str] = ()
) -> None:
    add_fields(parser, cls, bare=bare, without=("rated", *without))
    parser.add_argument("--unrated", action="store_true", help="change no rating")


def request(
    options: argparse.Namespace, cls: type[Request], usage_error: Callable[[str], NoReturn]
) -> Request:
    if options.strategy and not options.engine:
        usage_error("--strategy chooses opponents for one engine, so it needs --engine")
    return read(options, cls, rated=not options.unrated)


def add_plies(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--plies", type=int, metavar="N", help="cut a PGN or Polyglot book after N plies"
    )


def add_conditions(parser: argparse.ArgumentParser, *, game_alias: bool = True) -> None:
    group = parser.add_argument_group("playing conditions (they default to the pool's)")
    limits, openings = group.add_mutually_exclusive_group(), group.add_mutually_exclusive_group()
    spellings = ["--openings", "-g", *(["--game"] if game_alias else [])]
    openings.add_argument(
        *spellings, metavar="FILE", help="a book: EPD, FEN, PGN, Polyglot or 5DPGN"
    )
    openings.add_argument("-m", dest="opening_text", metavar="TEXT", help="one opening, as text")
    add_limits(limits)
    for name in CONDITIONS:
        if name == "no_book":
            _add_condition(openings, name, action="store_true")
        elif name == "book":
            what = f"a stored opening book, or a built-in one: {' or '.join(book.NAMES)}"
            _add_condition(openings, name, type=_book, help=what)
        elif name not in SEARCH_LIMITS:
            _add_condition(group, name)
    add_plies(group)


def _book(text: str) -> int | str:
    if text in book.NAMES:
        return text
    try:
        return int(text)
    except ValueError:
        problem = f"give a number from `book list`, or {' or '.join(book.NAMES)}"
        raise argparse.ArgumentTypeError(problem) from None


def add_limits(group: argparse._ActionsContainer) -> None:
    for name in SEARCH_LIMITS:
        _add_condition(group, name, action=_Once)


def _add_condition(group: argparse._ActionsContainer, name: str, **changes: Any) -> None:
    """One that is not typed is None, which leaves it to the pool."""
    if CONDITIONS[name].kind is bool:
        changes.setdefault("action", argparse.BooleanOptionalAction)
    add_field(group, Conditions, name, default=None, **changes)


def given(options: argparse.Namespace) -> dict[str, Any]:
    """The conditions named by flags, apart from a book that is still to be loaded."""
    named = values(options, CONDITIONS)
    if named.get("book") in book.NAMES:
        named["book"] = books.built_in_named(named["book"]).pk
    if "module_dir" in named:
        named["module_dir"] = str(Path(named["module_dir"]).absolute())
    if "/" in named.get("rules_python", ""):
        named["rules_python"] = str(Path(named["rules_python"]).absolute())
    return named


def add_rating_list(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("the rating list, by its conditions (default: the pool's)")
    for name in lists.DECIDING:
        _add_condition(group, name)
    group.add_argument("--board", metavar="NAME", help='of the openings, as "Very Small - Open"')


def rating_list(options: argparse.Namespace) -> dict[str, Any]:
    return values(options, (*lists.DECIDING, "board"))
