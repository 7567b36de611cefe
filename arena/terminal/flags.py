"""Flags that several commands share."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from arena.terminal.command import warn
from matches.pairing import STRATEGIES
from matches.services.ledger.matchmaking import GamesRequest
from registry.conditions import CONDITIONS, SEARCH_LIMITS, Conditions, flag
from registry.models import Pool
from registry.services import pools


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


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON alone")


def add_pool(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--pool", metavar="NAME")


def add_pools(parser: argparse.ArgumentParser) -> None:
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--pool", metavar="NAME")
    choice.add_argument("--all-pools", action="store_true")


def listed_pool(options: argparse.Namespace) -> Pool | None:
    return None if options.all_pools else meant_pool(options)


def meant_pool(options: argparse.Namespace) -> Pool:
    """Tells of the other pools when none was named."""
    engine = vars(options).get("engine")
    pool = pools.resolve(options.pool, engine)
    if not options.pool and not engine and (others := pools.others_with_engines(pool)):
        warn(f"This is pool {pool}. Choose another with --pool: {others}.")
    return pool


def named_pool(options: argparse.Namespace) -> Pool | None:
    """For commands that find their object in any pool unless one is named."""
    return pools.resolve(options.pool) if options.pool else None


def add_reason(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--reason", default="", metavar="TEXT", help="kept in the audit log")


def add_k_factor(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--k-factor", type=float, metavar="K", help="default: 32, less if unsafe")


def add_matchmaking(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--engine", metavar="ID", help="give this engine every game")
    parser.add_argument("--strategy", choices=STRATEGIES, help="with --engine; default: adaptive")
    parser.add_argument("--seed", type=int, default=0, metavar="S", help="decides exact ties")
    parser.add_argument("--unrated", action="store_true", help="change no rating")
    add_pool(parser)


def request(options: argparse.Namespace, usage_error: Callable[[str], NoReturn]) -> GamesRequest:
    if options.strategy and not options.engine:
        usage_error("--strategy chooses opponents for one engine, so it needs --engine")
    return GamesRequest(
        games=options.games,
        pool=options.pool,
        engine=options.engine,
        strategy=options.strategy,
        seed=options.seed,
        rated=not options.unrated,
        k_factor=vars(options).get("k_factor"),
    )


def add_plies(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--plies", type=int, metavar="N", help="cut a PGN or Polyglot book after N plies"
    )


def add_conditions(parser: argparse.ArgumentParser, *, game_alias: bool = True) -> None:
    group = parser.add_argument_group("playing conditions (they default to the pool's)")
    limits, openings = group.add_mutually_exclusive_group(), group.add_mutually_exclusive_group()
    names = ["--openings", "-g", *(["--game"] if game_alias else [])]
    openings.add_argument(*names, metavar="FILE", help="a book: EPD, FEN, PGN, Polyglot or 5DPGN")
    openings.add_argument("-m", dest="opening_text", metavar="TEXT", help="one opening, as text")
    for name, condition in CONDITIONS.items():
        default = getattr(Conditions, name)
        details: dict[str, Any] = {"help": condition.help + (f" ({default})" if default else "")}
        if condition.kind is bool:
            action = "store_true" if name == "no_book" else argparse.BooleanOptionalAction
            details |= {"action": action, "default": None}
        elif condition.choices:
            details["choices"] = condition.choices
        else:
            details |= {"type": condition.kind, "metavar": condition.metavar}
        if name in SEARCH_LIMITS:
            details["action"] = _Once
        owner = limits if name in SEARCH_LIMITS else openings if "book" in name else group
        owner.add_argument(flag(name), **details)
    add_plies(group)


def given(options: argparse.Namespace) -> dict[str, Any]:
    """The conditions named by flags, apart from a book that is still to be loaded."""
    named = {name: value for name in CONDITIONS if (value := getattr(options, name)) is not None}
    if "module_dir" in named:
        named["module_dir"] = str(Path(named["module_dir"]).absolute())
    if "/" in named.get("rules_python", ""):
        named["rules_python"] = str(Path(named["rules_python"]).absolute())
    return named
