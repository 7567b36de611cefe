"""What follows a finished tuning: registering its values, and testing them."""

from django import forms

from arena.admin import links
from arena.admin.actions.base import Action, Data, Done
from arena.admin.actions.tests import NewTest
from arena.services.roles import Role
from matches.models import Tuning
from matches.services.runs import tunings
from registry.errors import ConflictError
from registry.models import Engine


class NewIdForm(forms.Form):
    id = forms.CharField(label="ID", help_text="One word, for the version with the tuned values.")


class RegisterTuned(Action[Tuning]):
    name, label, role, form = "register", "Register these values", Role.MAINTAINER, NewIdForm
    creates = one_row = True
    about = "A new version of the engine, with the tuned values as its options."

    def require(self, row: Tuning) -> None:
        tunings.require_registrable(row)

    def initial(self, row: Tuning) -> Data:
        return {"id": f"{row.engine_id}-tuned-{row.pk}"}

    def run(self, row: Tuning, data: Data) -> Done:
        engine = tunings.register(row.pk, data["id"], actor=self.actor)
        return Done(f"Registered {engine} with the tuned values.", links.page_of(row))


class CompareTuned(NewTest):
    name, label = "test", "Test the tuned engine"

    def offered(self, row: Tuning) -> bool:
        return Action.offered(self, row)

    def require(self, row: Tuning) -> None:
        for engine in (_tuned_engine(row), row.engine):
            engine.require_eligible(rated=True)

    def initial(self, row: Tuning) -> Data:
        return super().initial(_tuned_engine(row)) | {"note": f"The values of tuning {row.pk}"}

    def adapt(self, form: forms.Form, row: Tuning) -> None:
        super().adapt(form, row.engine)


def _tuned_engine(tuning: Tuning) -> Engine:
    if not tuning.registered:
        raise ConflictError(f"{tuning} has no engine with its values. Register them first.")
    return tuning.registered
