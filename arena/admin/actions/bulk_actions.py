"""Actions that take a whole selection in one transaction, and try it out to confirm it."""

from collections.abc import Sequence
from typing import ClassVar

from arena.admin.actions.base import Action, Confirmation, Data, Done, Row, refusal, some
from arena.wording import previews
from matches.services.runs.effects import Effects, Mode
from registry.errors import ArenaError, ConflictError


class LedgerAction(Action[Row]):
    """Row by row, a batch could be finalized with a selected result still in it."""

    previewed_with: ClassVar[Data] = {}
    heading: ClassVar[str] = Confirmation.heading

    def obstacle(self, row: Row) -> str:
        """Why this row is left out, as in "is cancelled"; empty if it is not."""
        return ""

    def apply(self, rows: Sequence[Row], data: Data, mode: Mode) -> Effects:
        raise NotImplementedError

    def done(self, rows: Sequence[Row], data: Data, effects: Effects) -> Done:
        return Done(some(previews.describe(effects, done=True)))

    def offered(self, row: Row) -> bool:
        return not self.obstacle(row)

    def preview_line(self, row: Row) -> str:
        obstacle = self.obstacle(row)
        return f"it {obstacle}, so it is left out" if obstacle else ""

    def confirmation(self, rows: Sequence[Row]) -> Confirmation:
        eligible = [row for row in rows if not self.obstacle(row)]
        try:
            effects = self.apply(eligible, self.previewed_with, Mode.PREVIEW)
        except ArenaError as error:
            return refusal(error)
        lines = previews.describe(effects, done=False)
        return Confirmation(lines, bool(effects.changes), self.heading)

    def run(self, row: Row, data: Data) -> Done:
        [outcome] = self.run_all([row], data)
        if isinstance(outcome, ArenaError):
            raise outcome
        return outcome

    def run_all(self, rows: Sequence[Row], data: Data) -> list[Done | ArenaError]:
        obstacles = {row: self.obstacle(row) for row in rows}
        eligible = [row for row in rows if not obstacles[row]]
        mode = Mode.KEEP_RATINGS if "keep_ratings" in self.request.POST else Mode.APPLY
        done = self.done(eligible, data, self.apply(eligible, data, mode))
        return [ConflictError(f"{row} {why}.") if why else done for row, why in obstacles.items()]
