"""The options that filter a leaderboard's rows, and set the date that changes count from."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from registry.errors import InvalidError, NotFoundError
from registry.inputs import families
from registry.inputs.fields import declare
from registry.inputs.text import some

if TYPE_CHECKING:
    from matches.selectors.standings import Standing


@dataclass(frozen=True)
class View:
    """The options that choose which rows of a leaderboard are shown.

    No rating depends on them, because all games stay in the fit.
    """

    best_version: bool = declare(False, bool, "", "show only the best engine of each family")
    min_games: int = declare(0, int, "N", "show only engines with N games in this list", low=0)
    family: str = declare("", str, "NAME", "show only the engines of this family")
    since: str = declare("", str, "DATE", "show each rating's change since this day, as 2026-01-31")

    def choose(self, ranked: "list[Standing]") -> "list[Standing]":
        """Return the rows of `ranked` that pass the filters. `ranked` has the strongest first.

        Raise NotFoundError if no engine is of `family`.
        """
        if self.min_games < 0:
            raise InvalidError("--min-games cannot be negative.", fields=["min_games"])
        rows = _of_family(ranked, self.family) if self.family else ranked
        rows = [row for row in rows if (row.fitted.games if row.fitted else 0) >= self.min_games]
        if not self.best_version:
            return rows
        best: dict[str, Standing] = {}
        for row in rows:
            best.setdefault(families.key(row.engine.family), row)
        return list(best.values())


def _of_family(rows: "list[Standing]", family: str) -> "list[Standing]":
    wanted = families.key(family)
    if found := [row for row in rows if families.key(row.engine.family) == wanted]:
        return found
    known = some(list(dict.fromkeys(row.engine.family for row in rows)), 20) or "none yet"
    raise NotFoundError(f"No engine is of the family {family} (families: {known}).")
