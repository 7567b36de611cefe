"""What `suggest` and `schedule` share."""

import argparse

from arena import shapes
from arena.terminal import flags
from arena.terminal.command import say, say_json, warn
from matches.services.ledger.scheduling import Plan
from registry.text import cell

TSV_COLUMNS = ("match_id", "batch_id", "white_id", "black_id", "white_command", "black_command")


def add_flags(parser: argparse.ArgumentParser, without: tuple[str, ...] = ()) -> None:
    flags.add_request(parser, *without, bare="games")
    parser.add_argument("--format", choices=("text", "json", "tsv"), default="text")


def show(plan: Plan, format: str) -> None:
    warn(*plan.notices)
    pairings = [shapes.pairing(match) for match in plan.matches]
    if format == "json":
        say_json(pairings)
    elif format == "tsv":
        rows = ("\t".join(_tsv(pairing[name]) for name in TSV_COLUMNS) for pairing in pairings)
        say("\t".join(TSV_COLUMNS), *rows)
    else:
        if batch := plan.batch:
            say(f"{batch} ({batch.ledger})")
        say(*(_sentence(number, pairing) for number, pairing in enumerate(pairings, 1)))


def _tsv(value: object) -> str:
    """Cells are not quoted, so that `cut` and `read` get commands as they are."""
    return "" if value is None else str(cell(value)).replace("\t", " ").replace("\n", " ")


def _sentence(number: int, p: shapes.Json) -> str:
    label = f"Match {p['match_id']}" if p["match_id"] else f"Suggestion {number}"
    return (
        f"{label}: white={p['white_id']} ({p['white_rating']:.1f}), "
        f"black={p['black_id']} ({p['black_rating']:.1f})"
    )
