"""The chess variants of `chess.variant`, with their names in PGN, UCI and XBoard."""

import re
from collections.abc import Iterable
from typing import NamedTuple

STANDARD = "chess"


class Variant(NamedTuple):
    pgn: str
    uci: str
    """The variant's name in UCI, and also in the arena's conditions."""
    xboard: str
    aliases: tuple[str, ...] = ()
    """Other names that a Variant tag or an engine may use, in lower case and without
    punctuation."""

    def spelling_among(self, offered: Iterable[str]) -> str | None:
        """Return the name in `offered`, an engine's variants, that means this variant, or None."""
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
