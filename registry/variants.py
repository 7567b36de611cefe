"""The variants of `chess.variant`, and what PGN and the protocols call them."""

from typing import NamedTuple

STANDARD = "chess"


class Variant(NamedTuple):
    pgn: str
    uci: str
    """Also its name in the arena's conditions."""
    xboard: str
    aliases: tuple[str, ...] = ()
    """What else a Variant tag may say, in lower case and without signs."""


VARIANTS = (
    Variant("Three-check", "3check", "3check", ("threecheck", "threecheckchess")),
    Variant("Antichess", "antichess", "giveaway", ("anti",)),
    Variant("Atomic", "atomic", "atomic", ("atom", "atomicchess")),
    Variant("Crazyhouse", "crazyhouse", "crazyhouse", ("house", "zh")),
    Variant("Giveaway", "giveaway", "giveaway", ("giveawaychess",)),
    Variant("Horde", "horde", "horde", ("hordechess",)),
    Variant("King of the Hill", "kingofthehill", "kingofthehill", ("koth",)),
    Variant("Racing Kings", "racingkings", "racingkings", ("racing", "race")),
    Variant("Suicide", "suicide", "suicide", ("suicidechess",)),
)
BY_NAME = {variant.uci: variant for variant in VARIANTS}
BY_PGN = {variant.pgn: variant for variant in VARIANTS}
