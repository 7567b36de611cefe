"""Decides which games of a PGN file are of the variant that a pool plays."""

from collections import Counter

from matches.models import GameRecord
from registry.errors import Notice, Remedy
from registry.formats import pgn, pgn_records
from registry.games import is_open_spiel
from registry.games.outcomes import Termination
from registry.games.variants import BY_NAME, VARIANTS
from registry.models import Pool

UNSTATED = ""
"""The variant of a bare result, which has no real moves and so may be of any game."""
SET_UP = "chess from a position"
"""The variant of a game with no Variant tag, whose FEN may be of chess or of Chess960."""


def of_game(game: pgn.Game) -> str:
    """Return the variant of `game`, or `UNSTATED` or `SET_UP` if the game leaves it open."""
    if is_open_spiel(named := game.tags.get("Game", "")):
        return named
    variant = game.variant
    if variant != pgn.CHESS or "Variant" in game.tags:
        return variant
    if "FEN" in game.tags:
        castling = "".join(game.tags["FEN"].split()[2:3])
        # Castling rights that are written as files, such as `HAha`, are Chess960's notation.
        return pgn.CHESS960 if castling.strip("KQkq-") else SET_UP
    return UNSTATED if len(game.main_line) <= pgn.DUMMY_PLIES else pgn.CHESS


def of_pool(pool: Pool, in_file: Counter[str]) -> str:
    """Return the variant that `pool` plays, as PGN names it.

    If the pool's settings leave it open, the pool's first imported game decides. Failing that, the
    most common variant in `in_file` does, which counts the games to be imported by variant. A pool
    without a controller can become only 5D chess or an OpenSpiel game in that way, and otherwise
    plays chess.
    """
    if pool.conditions.get("chess960"):
        return pgn.CHESS960
    if stated := BY_NAME.get(pool.conditions.get("variant", "")):
        return stated.pgn
    if pool.spec.rules:
        return pool.spec.variants[0] if pool.spec.variants else pool.game
    first = GameRecord.objects.filter(
        match__pool=pool, match__termination=Termination.IMPORTED
    ).first()
    earlier = pgn_records.only_game(first.pgn) if first else None
    candidates = [of_game(earlier)] if earlier else []
    candidates += [variant for variant, _ in in_file.most_common()]
    for variant in candidates:
        if variant in (pgn.CHESS, SET_UP):
            return pgn.CHESS
        if (
            variant == pgn.FIVE_D
            or is_open_spiel(variant)
            or (variant and pool.spec.has_controller)
        ):
            return variant
    return pgn.CHESS


def fits(variant: str, played: str) -> bool:
    """Return whether a game of `variant` may be imported into a pool of the variant `played`."""
    if variant == SET_UP:
        return played != pgn.FIVE_D and not is_open_spiel(played)
    return variant in (UNSTATED, played)


def remarks(in_file: Counter[str], played: str) -> list[Notice]:
    """Return advice on creating a pool for each chess variant whose games were skipped.

    `in_file` counts the games by variant, and `played` is the variant of the pool imported into.
    """
    flags = {known.pgn: f"--variant {known.uci}" for known in VARIANTS if known.pgn != played}
    if played == pgn.CHESS:
        flags = {pgn.CHESS960: "--chess960"} | flags
    return [
        Notice(
            f"{variant} needs a pool of its own.",
            (Remedy("make one", "command", words=f"pool create NAME {flag}"),),
        )
        for variant, flag in flags.items()
        if in_file[variant]
    ]
