"""Which of a file's games are of the variant that a pool plays."""

from collections import Counter

from matches.models import GameRecord
from registry.errors import Notice, Remedy
from registry.formats import pgn, pgn_records
from registry.games import OPEN_SPIEL
from registry.games.outcomes import Termination
from registry.games.variants import BY_NAME, VARIANTS
from registry.models import Pool

UNSTATED = ""
"""A bare result, which may be of any game."""
SET_UP = "chess from a position"
"""No Variant tag, and a start that may be of chess or of Chess960."""


def of_game(game: pgn.Game) -> str:
    variant = game.variant
    if variant != pgn.CHESS or "Variant" in game.tags:
        return variant
    if "FEN" in game.tags:
        castling = "".join(game.tags["FEN"].split()[2:3])
        return pgn.CHESS960 if castling.strip("KQkq-") else SET_UP
    return UNSTATED if len(game.main_line) <= pgn.DUMMY_PLIES else pgn.CHESS


def of_pool(pool: Pool, in_file: Counter[str]) -> str:
    """Where the pool's settings leave it open, its first game decides, or else most of the file."""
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
        if variant == pgn.FIVE_D or (variant and pool.spec.has_controller):
            return variant
    return pgn.CHESS


def fits(variant: str, played: str) -> bool:
    if variant == SET_UP:
        return played != pgn.FIVE_D and not played.startswith(f"{OPEN_SPIEL}:")
    return variant in (UNSTATED, played)


def remarks(in_file: Counter[str], played: str) -> list[Notice]:
    """Say how to make a pool for each variant whose games were skipped."""
    flags = {one.pgn: f"--variant {one.uci}" for one in VARIANTS if one.pgn != played}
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
