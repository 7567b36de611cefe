"""Actions that follow a tuning: registering its values, testing them, and tuning again."""

from collections.abc import Sequence

from django import forms

from arena.admin import links, prefilling
from arena.admin.actions.base import Action, Data, Done
from arena.admin.actions.tests import NewTest, Tune, require_kind
from arena.services.roles import Role
from matches.models import Run
from matches.services.runs.kinds.tune import TuningRun
from registry.errors import ConflictError
from registry.models import Engine


class NewIdForm(forms.Form):
    id = forms.CharField(label="ID", help_text="One word, for the version with the tuned values.")


class RegisterTuned(Action[Run]):
    name, label, role, form = "register", "Register these values", Role.MAINTAINER, NewIdForm
    creates = one_row = True
    about = "A new version of the engine, with the tuned values as its options."

    def require(self, row: Run) -> None:
        require_kind(row, Run.Kind.TUNE)
        TuningRun(row).require_registrable()

    def initial(self, row: Run) -> Data:
        return {"id": f"{row.focus_id}-tuned-{row.pk}"}

    def run(self, row: Run, data: Data) -> Done:
        engine = TuningRun(row).register(data["id"], actor=self.actor)
        return Done(f"Registered {engine} with the tuned values.", links.page_of(row))


class CompareTuned(NewTest):
    name, label = "test", "Test the tuned engine"

    def offered(self, row: Run) -> bool:
        return Action.offered(self, row)

    def require(self, row: Run) -> None:
        require_kind(row, Run.Kind.TUNE)
        for engine in (_tuned_engine(row), row.focus):
            super().require(engine)

    def initial(self, row: Run) -> Data:
        return super().initial(_tuned_engine(row)) | {"note": f"The values of tuning {row.pk}"}

    def adapt(self, form: forms.Form, row: Run) -> None:
        super().adapt(form, row.focus)


class TuneAgain(Tune):
    name, label, in_more_menu = "tune_again", "Run again", False

    def offered(self, row: Run) -> bool:
        return row.kind == Run.Kind.TUNE and super().offered(row.focus)

    def require(self, row: Run) -> None:
        require_kind(row, Run.Kind.TUNE)

    def initial(self, row: Run) -> Data:
        return prefilling.of_tuning(row)

    def notices(self, row: Run) -> Sequence[str]:
        return prefilling.lost_conditions(row.pool, row.stages[0].conditions)


def _tuned_engine(run: Run) -> Engine:
    """Return the engine registered with the tuning's values. Raise `ConflictError` if none is."""
    if not run.tuning.registered:
        raise ConflictError(f"{run} has no engine with its values. Register them first.")
    return run.tuning.registered
