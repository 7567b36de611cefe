"""The flags and the output that `suggest` and `schedule` share."""

import argparse

from arena.terminal import as_json, flags
from arena.terminal.command import say, warn
from matches.models import Match
from matches.services.ledger.matchmaking import GamesRequest
from matches.services.runs.scheduling import Plan
from registry.inputs.text import cell

TSV_COLUMNS = ("match_id", "batch_id", "white_id", "black_id", "white_command", "black_command")


def add_flags(parser: argparse.ArgumentParser, without: tuple[str, ...] = ()) -> None:
    flags.add_request(parser, GamesRequest, *without, bare=["games"])
    parser.add_argument(
        "--format", choices=("text", "json", "tsv"), default="text", help="how to print it (text)"
    )


def show(plan: Plan, format: str) -> None:
    """Print the pairings of `plan` as "text", "json" or "tsv", and its notices on stderr."""
    warn(*plan.notices)
    if format == "json":
        as_json.say_all("matches.PairingSerializer", plan.matches)
    elif format == "tsv":
        say("\t".join(TSV_COLUMNS), *map(_tsv_row, plan.matches))
    else:
        if batch := plan.batch:
            say(f"{batch} ({batch.ledger})")
        say(*(_sentence(number, match) for number, match in enumerate(plan.matches, 1)))


def _tsv_row(match: Match) -> str:
    values = [match.pk, *(getattr(match, name) for name in TSV_COLUMNS[1:])]
    return "\t".join(map(_tsv, values))


def _tsv(value: object) -> str:
    """Return `value` as a TSV cell, with tabs and newlines replaced by spaces.

    Cells are not quoted, so that `cut` and `read` get the engines' commands as they are.
    """
    return "" if value is None else str(cell(value)).replace("\t", " ").replace("\n", " ")


def _sentence(number: int, match: Match) -> str:
    label = f"Match {match.pk}" if match.pk else f"Suggestion {number}"
    return (
        f"{label}: white={match.white_id} ({match.white_rating_before:.1f}), "
        f"black={match.black_id} ({match.black_rating_before:.1f})"
    )
