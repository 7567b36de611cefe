"""Actions that start a gate, a comparison or a tuning."""

from typing import Any, ClassVar

from django import forms

from arena.admin import links
from arena.admin.actions.base import Action, Data, Done
from arena.admin.forms import RequestForm, form_field, offer, offer_engines
from arena.roles import Role, role_of
from matches.services.runs import gates, tunings
from matches.services.runs.gate_requests import CompareRequest, GateRequest, PairsRequest
from matches.services.runs.stages import Then
from registry.conditions import CONDITIONS, SEARCH_LIMITS
from registry.errors import InvalidError
from registry.fields import declared
from registry.formats import parameters
from registry.models import Engine
from runner.services import trials, tuning, workers


class PairsForm(RequestForm):
    """With the fields in which a second stage usually differs, gathered as `then`."""

    request_class: ClassVar[type[PairsRequest]]
    without = ("pool",)
    incomplete = "An SPRT needs both bounds. For a number of games, leave both empty."

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        own = declared(self.request_class)
        about = {name: CONDITIONS[name] for name in SEARCH_LIMITS}
        about |= {"elo0": own["sprt"], "elo1": own["sprt"], "games": own["games"]}
        about |= {name: own[name] for name in ("options",) if name in own}
        self._second = list(about)
        for name, field in about.items():
            self.fields[f"then_{name}"] = made = form_field(name, field, None, "")
            made.label = f"Second stage: {made.label}"
            made.help_text = "If empty, as in the first stage."
            if name != "tc":
                self.folded = (*self.folded, f"then_{name}")
        self.fields[
            "then_tc"
        ].help_text = "A stage that follows a pass. It keeps the other settings."

    def hide_from_operators(self) -> None:
        super().hide_from_operators()
        self.fields.pop("then_options", None)

    def clean(self) -> dict[str, Any]:
        data = super().clean()
        typed = {name: data.get(f"then_{name}") for name in self._second}
        second = {name: value for name, value in typed.items() if value not in (None, "")}
        limit = {name: second.pop(name) for name in SEARCH_LIMITS if name in second}
        if bounds := tuple(second.pop(name) for name in ("elo0", "elo1") if name in second):
            if len(bounds) < 2:
                raise forms.ValidationError("The second stage needs both bounds, or none.")
            second["sprt"] = bounds
        return data | {"then": [Then(second, limit)] if second or limit else []}


class _StartPairs(Action[Any]):
    form: ClassVar[type[PairsForm]]
    creates = one_row = True

    def offered(self, row: Engine) -> bool:
        return row.enabled and not row.training

    def require(self, row: Engine | None) -> None:
        if row:
            row.require_eligible(rated=True)

    def run(self, row: Any, data: Data) -> Done:
        asked = self.form.request_class
        request = self.request_from(asked, data["request"])
        owner = workers.standing_owner(gates.pool_of(request))
        gate = trials.start_test(request, data["conditions"], owner, data["then"], actor=self.actor)
        told = f"Started {str(gate).lower()}."
        return Done(told, links.page_of(gate), workers.unserved(gate.run))


class GateForm(PairsForm):
    request_class = GateRequest
    incomplete = "An SPRT needs both bounds. For the fixed rule, leave both empty."


class StartGate(_StartPairs):
    name, label, form = "start_gate", "Gate against the champion", GateForm
    about = "The candidate takes the title if it scores above the threshold or passes the SPRT."

    def initial(self, row: Engine | None) -> Data:
        return {"candidate": row.pk} if row else {}

    def adapt(self, form: forms.Form, row: Engine | None) -> None:
        engines = (row.pool.engines if row else Engine.objects).eligible(rated=True)
        champion = f" ({row.pool.champion_id or 'none yet'})" if row else ""
        if row:
            offer(form, "candidate", [row.pk])
        else:
            offer_engines(form, "candidate", engines, "choose one")
        offer_engines(form, "against", engines, f"the champion{champion}")


class CompareForm(PairsForm):
    request_class = CompareRequest
    folded = ("options", "new_options", "base_options")


class Compare(_StartPairs):
    name, label, form = "compare", "Compare", CompareForm
    about = "No title or Elo is at stake. An SPRT's bounds are in normalized Elo."

    def initial(self, row: Engine | None) -> Data:
        base = row and (row.parent_id or row.pool.champion_id)
        return {"new": row and row.pk, "base": base, "elo0": 0, "elo1": 5}

    def adapt(self, form: forms.Form, row: Engine | None) -> None:
        assert isinstance(form, CompareForm)
        engines = (row.pool.engines if row else Engine.objects).eligible(rated=True)
        for name in ("new", "base"):
            offer_engines(form, name, engines, "choose one")
        if role_of(self.request.user) < Role.MAINTAINER:
            form.hide_from_operators()


class TuneForm(RequestForm):
    request_class, without = tunings.TuneRequest, ("pool",)
    parameters = forms.CharField(
        required=False,
        strip=False,
        widget=forms.Textarea({"rows": 5, "placeholder": "Skill Level, int, 6, 0, 20, 2, 0.02"}),
        help_text="A line for each: name, int or float, value, min, max, c_end, r_end.",
    )
    file = forms.FileField(label="Or their file", required=False)


class Tune(Action[Any]):
    name, label, role, form = "tune", "Tune", Role.MAINTAINER, TuneForm
    creates = one_row = True
    about = "SPSA: the engine plays itself, and its options move toward the values that win."

    def offered(self, row: Engine) -> bool:
        return row.enabled and not row.learns and not row.pool.spec.has_controller

    def initial(self, row: Engine | None) -> Data:
        return {"engine": row and row.pk, "games": 10_000}

    def adapt(self, form: forms.Form, row: Engine | None) -> None:
        offer_engines(form, "engine", Engine.objects.eligible(rated=True), "choose one")

    def run(self, row: Any, data: Data) -> Done:
        if (upload := data["file"]) and data["parameters"].strip():
            raise InvalidError("Type the parameters or choose their file, not both.")
        tuned = tunings.read(
            parameters.text_of(upload.file, upload.name) if upload else data["parameters"]
        )
        request = self.request_from(tunings.TuneRequest, data["request"])
        started = tuning.start(request, tuned, data["conditions"], actor=self.actor)
        told = f"Started tuning {started.pk}."
        return Done(told, links.page_of(started), workers.unserved(started.run))
