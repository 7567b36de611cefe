"""Add flags to a command's parser, and read their parsed values.

Most flags are generated from dataclass fields that were made with `declare`. The others here are
flags that several commands share.
"""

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
    """An argparse action that refuses a repeated flag, instead of keeping only its last value."""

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
    """Add the argument for the field `name` that the dataclass `cls` declares.

    `bare` makes it a positional argument. `spelled` replaces the flag's generated name. `changes`
    override the keywords that are passed to `add_argument`.
    """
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
    """Return `text` if it names a known game. This is an argparse `type`."""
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
    """Add an argument for each field that the dataclass `cls` declares, except those in `without`.

    The fields named in `bare` become positional arguments.
    """
    for name in declared(cls):
        if name not in without:
            add_field(parser, cls, name, bare=name in bare)


def values(options: argparse.Namespace, wanted: Collection[str]) -> dict[str, Any]:
    """Return the options named in `wanted` as a dict, without those that are missing or None."""
    return {name: value for name in wanted if (value := getattr(options, name, None)) is not None}


def read(options: argparse.Namespace, cls: type[Request], **others: Any) -> Request:
    """Return an instance of the dataclass `cls`, filled from the flags of its declared fields.

    `others` are passed to the constructor too.
    """
    return cls(**typed(options, declared(cls)), **others)


def typed(options: argparse.Namespace, wanted: Collection[str]) -> dict[str, Any]:
    """Return the options named in `wanted` that are set, in the types that a request stores.

    Lists become tuples, and engine options given as "NAME=VALUE" are parsed.
    """
    named = values(options, wanted)
    for name in ("options", "new_options", "base_options", "tries"):
        if name in named:
            # `call_command` passes keyword arguments without parsing them.
            named[name] = [parse_option(o) if isinstance(o, str) else o for o in named[name]]
    return {name: tuple(v) if isinstance(v, list) else v for name, v in named.items()}


def add_repeatable(parser: argparse.ArgumentParser, name: str, metavar: str, what: str) -> None:
    """Add a flag that may be given several times and collects a list. `what` is its help text."""
    parser.add_argument(
        name, action="append", default=[], metavar=metavar, help=f"{what}; repeatable"
    )


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print only JSON")


def add_format(parser: argparse.ArgumentParser) -> None:
    add_json(parser)
    parser.add_argument(
        "--format", choices=("text", "json", "csv"), default="text", help="how to print it (text)"
    )


def add_pool(parser: argparse._ActionsContainer) -> None:
    parser.add_argument("--pool", metavar="NAME", help="which pool")


def add_pools(parser: argparse.ArgumentParser) -> None:
    """Add `--pool` and `--all-pools`, which exclude each other."""
    choice = parser.add_mutually_exclusive_group()
    add_pool(choice)
    choice.add_argument("--all-pools", action="store_true", help="cover every pool")


def listed_pool(options: argparse.Namespace) -> Pool | None:
    """Return the pool whose rows a listing shows, or None for `--all-pools`."""
    return None if options.all_pools else meant_pool(options)


def selected(options: argparse.Namespace) -> MatchQuerySet:
    """Return the matches chosen by the `Selection` flags, `--pool` and `--all-pools`.

    Without `--pool`, the flags `--batch`, `--run` and `--against` search all pools. Otherwise
    `listed_pool` chooses the pool.
    """
    narrowed = options.batch is not None or options.run is not None or options.against
    pool = named_pool(options) if narrowed else listed_pool(options)
    return games.select(pool, read(options, games.Selection))


def meant_pool(options: argparse.Namespace) -> Pool:
    """Return the pool that the command applies to, even if `--pool` is not given.

    The fallback is the pool of `--engine`, then the only pool with engines, then the default pool.
    If neither flag is given and other pools have engines, print a note that names them.
    """
    engine = getattr(options, "engine", None)
    pool = pools.resolve(options.pool, engine)
    if not options.pool and not engine and (others := pools.others_with_engines(pool)):
        warn(f"This is pool {pool}. Choose another with --pool: {others}.")
    return pool


def named_pool(options: argparse.Namespace) -> Pool | None:
    """Return the pool that `--pool` names, or None if the flag is not given."""
    return pools.resolve(options.pool) if options.pool else None


def add_reason(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--reason", default="", metavar="TEXT", help="kept in the audit log")


def add_request(
    parser: argparse.ArgumentParser, cls: type, *without: str, bare: Collection[str] = ()
) -> None:
    """Add the arguments of `cls`, a request for games, with `--unrated` for its `rated` field.

    The fields in `without` are left out, and those in `bare` are positional.
    """
    add_fields(parser, cls, bare=bare, without=("rated", *without))
    parser.add_argument("--unrated", action="store_true", help="change no rating")


def request(
    options: argparse.Namespace, cls: type[Request], usage_error: Callable[[str], NoReturn]
) -> Request:
    """Return the request for games that the flags of `add_request` describe."""
    if options.strategy and not options.engine:
        usage_error("--strategy chooses opponents for one engine, so it needs --engine")
    return read(options, cls, rated=not options.unrated)


def add_plies(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--plies", type=int, metavar="N", help="cut a PGN or Polyglot book after N plies"
    )


def add_conditions(parser: argparse.ArgumentParser, *, game_alias: bool = True) -> None:
    """Add the flags for the playing conditions: search limit, book, adjudication and so on.

    `game_alias` makes `--game` another name for `--openings`. Turn it off if the command has a
    `--game` of its own.
    """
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
    """Parse the value of `--book`: the name of a built-in book, or the ID of a stored one."""
    if text in book.NAMES:
        return text
    try:
        return int(text)
    except ValueError:
        problem = f"give a number from `book list`, or {' or '.join(book.NAMES)}"
        raise argparse.ArgumentTypeError(problem) from None


def add_limits(group: argparse._ActionsContainer) -> None:
    """Add a flag for each kind of search limit, such as `--depth` and `--tc`."""
    for name in SEARCH_LIMITS:
        _add_condition(group, name, action=_Once)


def _add_condition(group: argparse._ActionsContainer, name: str, **changes: Any) -> None:
    """Add the flag for one playing condition. Its default, None, means the pool's value."""
    if CONDITIONS[name].kind is bool:
        changes.setdefault("action", argparse.BooleanOptionalAction)
    add_field(group, Conditions, name, default=None, **changes)


def given(options: argparse.Namespace) -> dict[str, Any]:
    """Return the playing conditions that the flags set, by name.

    A built-in book's name becomes its ID, which stores that book at its first use. Paths become
    absolute. A book from `--openings` or `-m` is not included: `condition_flags.with_book` stores
    that.
    """
    named = values(options, CONDITIONS)
    if named.get("book") in book.NAMES:
        named["book"] = books.built_in_named(named["book"]).pk
    if "module_dir" in named:
        named["module_dir"] = str(Path(named["module_dir"]).absolute())
    if "/" in named.get("rules_python", ""):
        named["rules_python"] = str(Path(named["rules_python"]).absolute())
    return named


def add_rating_list(parser: argparse.ArgumentParser) -> None:
    """Add the flags that choose one of a pool's rating lists by its playing conditions."""
    group = parser.add_argument_group("the rating list, by its conditions (default: the pool's)")
    for name in lists.DECIDING:
        _add_condition(group, name)
    group.add_argument("--board", metavar="NAME", help='the 5D board, such as "Very Small - Open"')


def rating_list(options: argparse.Namespace) -> dict[str, Any]:
    """Return the conditions that the flags of `add_rating_list` set. Empty means the default."""
    return values(options, (*lists.DECIDING, "board"))
