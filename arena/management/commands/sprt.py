import argparse

from django.core.management.base import CommandParser

from arena.terminal import flags
from arena.terminal.command import ArenaCommand, say, say_json
from matches.experiments import strength_requests
from matches.rating import sprt
from registry.errors import InvalidError

MAX_COUNT = 10**12


class Command(ArenaCommand):
    help = "Calculate an SPRT's LLR and the Elo difference from counts."
    points_to_import = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--counts", required=True, help="worst to best: 5 for pairs, or losses,draws,wins"
        )
        parser.add_argument("--elo0", type=float, required=True, help="the lower bound")
        parser.add_argument("--elo1", type=float, required=True, help="the upper bound")
        for name in ("model", "alpha", "beta"):
            flags.add_field(parser, strength_requests.GateRequest, name)
        flags.add_json(parser)

    def run(self, options: argparse.Namespace) -> None:
        counts = _counts(options.counts)
        test = strength_requests.make_test(
            options.elo0, options.elo1, options.model, options.alpha, options.beta
        )
        try:
            llr, found = test.llr(counts), sprt.estimate(counts)
        except ValueError as error:
            raise InvalidError(str(error)) from None
        if options.json:
            bounds = {"llr": llr, "lower": test.lower, "upper": test.upper, "model": test.model}
            say_json(bounds | {"elo": found.elo, "ci95": [found.low, found.high], "los": found.los})
            return
        decision = "accept" if llr > test.upper else "reject" if llr < test.lower else "go on"
        say(
            f"LLR {llr:.3f} in ({test.lower:.3f}, {test.upper:.3f}) for {test.elo0:g} against "
            f"{test.elo1:g} {test.model} Elo: {decision}",
            f"Elo {found.elo:+.1f} {found.interval()}, LOS {found.los:.1%}",
        )


def _counts(text: str) -> list[int]:
    """Parse `--counts`: five numbers for pairs of games, or three for losses, draws and wins."""
    cells = text.strip("[]() ").replace(",", " ").split()
    if len(cells) not in (3, 5) or not all(c.isdecimal() and float(c) <= MAX_COUNT for c in cells):
        raise InvalidError(
            f"--counts takes 5 or 3 whole numbers up to {MAX_COUNT:,}, such as 1,20,50,25,2."
        )
    return [int(cell) for cell in cells]
