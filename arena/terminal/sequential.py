"""The flags that `gate` and `sprt` share."""

import argparse

from matches.rating.sprt import MODELS


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", choices=MODELS, help="the bounds' scale; default: logistic")
    parser.add_argument("--alpha", type=float, help="chance to pass at ELO0; default: 0.05")
    parser.add_argument("--beta", type=float, help="chance to fail at ELO1; default: 0.05")
