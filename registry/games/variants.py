"""The variants of `chess.variant`, and what PGN and the protocols call them."""

import re
from collections.abc import Iterable
from typing import NamedTuple

STANDARD = "chess"


class Variant(NamedTuple):
    pgn: str
    uci: str
    """Also its name in the arena's conditions."""
    xboard: str
    aliases: tuple[str, ...] = ()
    """What else a Variant tag or an engine may call it, in lower case and without signs."""

    def spelling_among(self, offered: Iterable[str]) -> str | None:
        """Return the one of an engine's variant names that stands for this variant."""
        spellings = {re.sub(r"[\W_]", "", name).lower(): name for name in offered}
        names = (self.uci, *self.aliases)
        return next((spellings[name] for name in names if name in spellings), None)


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
