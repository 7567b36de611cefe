import argparse
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from django.core.management.base import CommandParser

from arena.terminal import condition_flags, flags, tablebases
from arena.terminal.command import ArenaCommand, say, warn
from registry.conditions import Conditions
from registry.errors import ConflictError
from registry.games.outcomes import PGN_RESULT, VOID
from registry.inputs.text import count
from runner.services import standalone


class Command(ArenaCommand):
    help = "Play two commands against each other. Nothing is stored."
    points_to_import = False

    def add_arguments(self, parser: CommandParser) -> None:
        for side in ("white", "black"):
            parser.add_argument(
                f"--{side}", required=True, metavar="CMD", help=f"starts the {side} engine"
            )
            parser.add_argument(
                f"--{side}-name", default="", metavar="NAME", help="its name in the record"
            )
        parser.add_argument(
            "--white-pov", action="store_true", help="Black's engine scores from White's side"
        )
        parser.add_argument(
            "-n", "--games", type=int, default=1, metavar="N", help="how many games (1)"
        )
        parser.add_argument("--site", default="Local", metavar="TEXT", help="the PGN Site tag")
        parser.add_argument("--metrics-csv", type=Path, metavar="FILE", help="a row for each move")
        tablebases.add_flag(parser)
        flags.add_conditions(parser)

    def run(self, options: argparse.Namespace) -> None:
        if options.book:
            self.usage_error("autoplay uses no database, so name the book's file with --openings")
        white = standalone.Entrant(options.white, options.white_name)
        black = standalone.Entrant(options.black, options.black_name, options.white_pov)
        given = flags.given(options)
        given |= tablebases.asked_for(options, Conditions.resolve({}, given), here=True)
        conditions = Conditions.resolve({}, given)
        results: Counter[str] = Counter()
        with condition_flags.book_file(options) as book, ExitStack() as files:
            if path := options.metrics_csv:
                path.parent.mkdir(parents=True, exist_ok=True)
                metrics = files.enter_context(path.open("a", encoding="utf-8", newline=""))
            series = standalone.autoplay(
                white,
                black,
                conditions,
                games=options.games,
                site=options.site,
                book=book,
                syzygy=tablebases.folders(options),
                warn=warn,
            )
            for number, played in enumerate(series, 1):
                outcome = played.outcome
                results[outcome.result] += 1
                say(
                    f"Game {number}/{options.games}: {PGN_RESULT[outcome.result]}. {outcome.reason}"
                )
                say(*(f"  stderr: {line}" for line in played.diagnostics.get("stderr", [])))
                say("", played.text)
                if path and played.sheet:
                    if number == 1 and path.is_file():
                        metrics.truncate(0)
                    metrics.write(played.sheet.csv(header=number == 1))
        say(f"White won {results['white']}, Black won {results['black']}, {results['draw']} drawn.")
        if results[VOID]:
            raise ConflictError(f"{count(results[VOID], 'game')} had no valid result.")
