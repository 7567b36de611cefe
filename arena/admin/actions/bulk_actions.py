"""The base class of the actions that change a whole selection in one transaction."""

from collections.abc import Sequence
from typing import ClassVar

from arena.admin.actions.base import Action, Confirmation, Data, Done, Row, refusal, some
from arena.wording import previews
from matches.services.runs.effects import Effects, Mode
from registry.errors import ArenaError, ConflictError


class LedgerAction(Action[Row]):
    """An action that changes batches or matches for all selected rows in one transaction.

    Row by row, aborting one match could finalize its batch while another selected result is still
    in it. A subclass implements `apply`, which also runs as a dry run for the confirmation.
    """

    previewed_with: ClassVar[Data] = {}
    """The form data that the dry run uses, since the user has not filled in the form yet."""
    heading: ClassVar[str] = Confirmation.heading
    """The heading above the effects that the dry run found."""

    def obstacle(self, row: Row) -> str:
        """Return why `row` must be skipped, as a phrase such as "is cancelled", or "" if not."""
        return ""

    def apply(self, rows: Sequence[Row], data: Data, mode: Mode) -> Effects:
        """Call the service for all of `rows` in the given `mode`, and return its effects.

        This is called with `Mode.PREVIEW` for the confirmation, and again when the form is
        submitted. Rows that have an `obstacle` are already left out, so `rows` may be empty.
        """
        raise NotImplementedError

    def done(self, rows: Sequence[Row], data: Data, effects: Effects) -> Done:
        """Return the outcome to show after `apply` has had these `effects`."""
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
        # The form sends `keep_ratings` if its confirmation showed no rating change.
        mode = Mode.KEEP_RATINGS if "keep_ratings" in self.request.POST else Mode.APPLY
        done = self.done(eligible, data, self.apply(eligible, data, mode))
        return [ConflictError(f"{row} {why}.") if why else done for row, why in obstacles.items()]
