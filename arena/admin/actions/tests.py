"""Actions that start a gate, a comparison, a tuning or any other experiment."""

from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

from django import forms

from arena.admin import links, prefilling
from arena.admin.actions import players
from arena.admin.actions.base import Action, Data, Done
from arena.admin.actions.registering import stored_uploads
from arena.admin.forms import RequestForm, form_field, offer, offer_engines, usual_pool
from arena.admin.goals import GOALS, OWN, Goal
from arena.services.roles import Role, role_of
from matches import experiments
from matches.experiments.requests import ExperimentRequest
from matches.experiments.screen_request import ScreenRequest
from matches.experiments.strength_requests import CompareRequest, GateRequest
from matches.experiments.tuning_request import TuneRequest
from matches.models import Run
from matches.services.runs.driver import LaterStage
from registry.conditions import CONDITIONS, SEARCH_LIMITS
from registry.errors import ConflictError, ForbiddenError, InvalidError
from registry.formats import parameters
from registry.inputs.fields import Field, declared
from registry.models import Engine, Network, Source
from registry.services import presets
from registry.services.networks import Named
from runner.services import starting, workers


class PairsForm(RequestForm):
    """The base form of an experiment, with extra `then_*` fields for an optional second stage.

    `clean` returns that stage under "then", as a list of at most one `LaterStage`.
    """

    request_class: ClassVar[type[ExperimentRequest]]
    without: tuple[str, ...] = ("pool",)
    incomplete = "An SPRT needs both bounds. For a number of games, leave both empty."

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        own = declared(self.request_class.stage_request())
        about = {name: CONDITIONS[name] for name in SEARCH_LIMITS}
        about |= {"elo0": own["sprt"], "elo1": own["sprt"], "games": own["games"]}
        about |= {name: own[name] for name in ("options", "preset") if name in own}
        self._second = list(about)
        for name, field in about.items():
            self.fields[f"then_{name}"] = made = form_field(name, field, None, "")
            made.label = f"Second stage: {made.label}"
            made.help_text = "If empty, as in the first stage."
            if name not in ("tc", "preset"):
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
        return data | {"then": [LaterStage(second, limit)] if second or limit else []}


def require_kind(run: Run, *kinds: str) -> None:
    """Raise `ConflictError` unless `run` is one of these `kinds` of experiment."""
    if run.kind not in kinds:
        nouns = (experiments.requests()[kind].NOUN for kind in kinds)
        raise ConflictError(f"{run} is no {' or '.join(nouns)}.")


class StartExperiment(Action[Any]):
    """The base of the actions that start an experiment from the `request_class` of their form."""

    form: ClassVar[type[RequestForm]]
    creates = one_row = True

    def require(self, row: Any) -> None:
        if row:
            row.require_eligible(rated=True)

    def run(self, row: Any, data: Data) -> Done:
        return self.start(self.form.request_class, data)

    def start(self, asked: type[ExperimentRequest], data: Data) -> Done:
        """Start the experiment that the form's `data` describes, as a request of class `asked`.

        If the same gate is running or decided already, lead to that one instead, unless the form's
        `again` is ticked.
        """
        request, then = self.request_from(asked, data["request"]), data.get("then", ())
        run = starting.start_experiment(request, data["conditions"], then, actor=self.actor)
        message = f"Started {str(run).lower()}."
        if run.asked_before:
            message = f"{run} was asked for before, so no other is started."
        return Done(message, links.page_of(run), workers.unserved(run))


def for_other_kinds() -> Iterator[type[StartExperiment]]:
    """Yield an action that starts each added kind of experiment, one that `Run.Kind` lacks.

    Such a kind has no action written for it, so its form is generated from its request class.
    """
    for kind, asked in experiments.requests().items():
        if kind not in Run.Kind.values:
            form = type("Form", (RequestForm,), {"request_class": asked, "without": ("pool",)})
            members = {"name": kind, "label": f"New {asked.NOUN}", "about": asked.ABOUT}
            yield type("Start", (StartExperiment,), {"form": form, **members})


class GateForm(PairsForm):
    request_class = GateRequest
    incomplete = "An SPRT needs both bounds. For the fixed rule, leave both empty."


class StartGate(StartExperiment):
    name, label, form, in_more_menu = "start_gate", "Gate against the champion", GateForm, True
    about = "The candidate takes the title if it scores above the threshold or passes the SPRT."

    def offered(self, row: Engine | None) -> bool:
        if row and row.pool.champion_id == row.pk:
            return False
        pool = players.pool_of(row, self.pool)
        return super().offered(row) and players.are_enough(pool, rated=True)

    def initial(self, row: Engine | None) -> Data:
        return {"candidate": row.pk} if row else {}

    def adapt(self, form: forms.Form, row: Engine | None) -> None:
        engines = players.of(players.pool_of(row, self.pool), rated=True)
        champion = f" ({row.pool.champion_id or 'none yet'})" if row else ""
        if row:
            offer(form, "candidate", [row.pk])
            engines = engines.exclude(pk=row.pk)
        else:
            offer_engines(form, "candidate", engines, "choose one")
        offer_engines(form, "against", engines, f"the champion{champion}")


def _only_in(cls: type, other: type) -> dict[str, Field]:
    """Return the fields that `cls` declares and `other` does not, except engine names."""
    own = declared(cls).items()
    return {n: about for n, about in own if n not in declared(other) and about.names != "engine"}


class TestForm(PairsForm):
    """The form of “New test”. It describes a comparison, or a gate if `title` is ticked."""

    request_class = CompareRequest
    SHORT = ("goal", "elo0", "elo1", "games", "new", "base", "preset", "tc", "note", "title")
    """The fields that are always visible, in their order. The others are under “More settings”."""

    goal = forms.ChoiceField(
        label="Question",
        required=False,
        widget=forms.RadioSelect,
        choices=[*((name, goal.label) for name, goal in GOALS.items()), (OWN, "Other")],
    )
    new_file = forms.FileField(
        label="Network for the new side",
        required=False,
        help_text="It replaces the one file that the engine is built or played with.",
    )
    base_file = forms.FileField(label="Network for the base", required=False)
    title = forms.BooleanField(
        label="For the title",
        required=False,
        help_text="The result changes the new engine's Elo. If it beats the pool's champion, it "
        "becomes the champion.",
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for name, about in _only_in(GateRequest, CompareRequest).items():
            if not about.trusted and not about.parts:
                self.fields[name] = form_field(name, about, getattr(GateRequest, name), "")
                self.fields[name].help_text += " For the title only."
        self.fields[
            "elo0"
        ].help_text = "It fails if it is no better than this. See “Model” for the scale."
        self.fields["elo1"].help_text = "It passes if it is this much better."
        self.fields["games"].help_text = "Without bounds, how many. With them, the most."
        self.fields["tc"].help_text += " Leave it empty for the pool's default."
        for side in ("new", "base"):
            self.fields[f"{side}_artifacts"].help_text = "Stored networks, as [NAME=]NETWORK."
        short = [*self.SHORT, *(["new_file"] if Network.objects.exists() else [])]
        self.folded = tuple(name for name in self.fields if name not in short)
        self.order_fields(short)

    def hide_from_operators(self) -> None:
        super().hide_from_operators()
        del self.fields["new_file"], self.fields["base_file"]

    def _require_same_bounds(self, goal: Goal) -> None:
        """Add a form error if `goal` would silently override the chosen preset's SPRT bounds."""
        preset = presets.every().get(self.cleaned_data.get("preset", ""))
        bounds = preset and not presets.is_clock(preset) and preset.request.get("sprt")
        if bounds and bounds != [goal.elo0, goal.elo1]:
            message = f"Preset {preset} has the bounds [{bounds[0]:g}, {bounds[1]:g}]."
            self.add_error(
                "goal", f"{message} Choose “Other” and leave the bounds empty to use them."
            )

    def clean(self) -> dict[str, Any]:
        if goal := GOALS.get(self.cleaned_data.get("goal", "")):
            self._require_same_bounds(goal)
            bounds = {"elo0": goal.elo0, "elo1": goal.elo1}
            self.cleaned_data |= bounds | {"games": None, "model": None}
        data = super().clean()
        request, for_title = data["request"], data.get("title")
        if "sprt" in request:
            request.setdefault("model", CompareRequest.USUAL_MODEL)
        elif data["then"] and "sprt" in (second := data["then"][0]).request:
            model = request.pop("model", CompareRequest.USUAL_MODEL)
            data["then"] = [LaterStage({**second.request, "model": model}, second.conditions)]
        of_gates, of_comparisons = (
            _only_in(GateRequest, CompareRequest),
            _only_in(CompareRequest, GateRequest),
        )
        unfit = (
            [*of_comparisons, "then_options", "new_file", "base_file"] if for_title else of_gates
        )
        for name in unfit:
            if data.get(name):
                self.add_error(name, f"This is {'not' if for_title else 'only'} for the title.")
        if for_title:
            request |= {name: data[name] for name in of_gates if data.get(name) not in (None, "")}
            request |= {"candidate": request.get("new"), "against": request.get("base")}
        return data


class NewTest(StartExperiment):
    name, label, form = "compare", "New test", TestForm
    submit = "Start the test"
    about = "Two engines play pairs of games until the answer is clear."

    def offered(self, row: Any) -> bool:
        pool = players.pool_of(row, self.pool)
        if self.sets_options:
            # One engine is enough, because it can play itself with different options.
            enough = players.of(pool, rated=True).exists() or Source.objects.exists()
        else:
            enough = players.are_enough(pool, rated=True)
        return enough and super().offered(row)

    @property
    def sets_options(self) -> bool:
        """Whether the user may set engine options and files, which needs the maintainer role."""
        return role_of(self.request.user) >= Role.MAINTAINER

    def initial(self, row: Any) -> Data:
        pool = players.pool_of(row, self.pool) or usual_pool()
        base = row and row.parent_id
        if not base and not (row and Source.objects.of(row)):
            base = pool.champion_id
        if row and base == row.pk:
            base = None
        return {"goal": next(iter(GOALS)), "new": row and row.pk, "base": base}

    def adapt(self, form: forms.Form, row: Any) -> None:
        assert isinstance(form, TestForm)
        engines = players.of(players.pool_of(row, self.pool), rated=True)
        offer_engines(form, "new", engines, "choose one")
        offer_engines(
            form, "base", engines, "its main branch" if Source.objects.exists() else "choose one"
        )
        if not self.sets_options:
            form.hide_from_operators()

    def run(self, row: Any, data: Data) -> Done:
        for side in ("new", "base"):
            if upload := data.get(f"{side}_file"):
                files = [str(Named("", file)) for file in stored_uploads([upload])]
                data["request"][f"{side}_artifacts"] = [*(data[f"{side}_artifacts"] or ()), *files]
        return self.start(GateRequest if data["title"] else CompareRequest, data)


class RunAgain(NewTest):
    """Opens the “New test” form, filled in with the settings of an earlier gate or comparison."""

    name, label = "again", "Run again"

    def offered(self, row: Run) -> bool:
        return StartExperiment.offered(self, row)

    def require(self, row: Run) -> None:
        require_kind(row, Run.Kind.GATE, Run.Kind.COMPARE)
        for engine in (row.gate.new, row.gate.base):
            engine.require_eligible(rated=True)
        if prefilling.has_options(row) and not self.sets_options:
            raise ForbiddenError(f"{row} sets options, which needs the maintainer role.")

    def initial(self, row: Run) -> Data:
        return prefilling.of_test(row)

    def notices(self, row: Run) -> Sequence[str]:
        return prefilling.differences(row)

    def adapt(self, form: forms.Form, row: Run) -> None:
        super().adapt(form, row.gate.new)


class TuneForm(PairsForm):
    request_class, without = TuneRequest, ("pool", "parameters")
    parameters = forms.CharField(
        required=False,
        strip=False,
        widget=forms.Textarea({"rows": 5, "placeholder": "Lmr*\nSkill Level, int, 6, 0, 20"}),
        help_text="A line for each: a name, a pattern, or name, int or float, value, min, max.",
    )
    file = forms.FileField(label="Or their file", required=False)
    test = forms.BooleanField(
        label="Then test the values",
        required=False,
        help_text="Against their start, on fresh games. By default it is an SPRT of 0 against 5.",
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for name in self._second:
            field = self.fields[f"then_{name}"]
            field.label = str(field.label).replace("Second stage", "Test")
            field.help_text = "For the test of the tuned values."
        self.folded = (*self.folded, "then_tc", "then_preset")
        self.order_fields(("engine", "parameters", "file", "games", "register", "test"))

    def clean(self) -> dict[str, Any]:
        data = super().clean()
        return data | {"then": data["then"] or ([LaterStage()] if data.get("test") else [])}


class Tune(StartExperiment):
    name, label, role, form = "tune", "Tune", Role.MAINTAINER, TuneForm
    in_more_menu = True
    about = "The engine plays itself, and its options move toward the values that win."

    def offered(self, row: Any) -> bool:
        if not row:
            return players.of(self.pool, rated=True).exists()
        return bool(row.enabled and not row.learns)

    def initial(self, row: Any) -> Data:
        return {"engine": row and row.pk, "games": 10_000}

    def adapt(self, form: forms.Form, row: Any) -> None:
        offer_engines(form, "engine", players.of(self.pool, rated=True), "choose one")

    def run(self, row: Any, data: Data) -> Done:
        if (upload := data["file"]) and data["parameters"].strip():
            raise InvalidError("Type the parameters or choose their file, not both.")
        text = parameters.text_of(upload.file, upload.name) if upload else data["parameters"]
        return super().run(row, data | {"request": data["request"] | {"parameters": text}})


class ScreenForm(PairsForm):
    request_class = ScreenRequest
    incomplete = "An SPRT needs both bounds."

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.folded = (*self.folded, "options")
        self.fields["elo0"].help_text = "A patch fails if it is no better, in normalized Elo."
        self.fields["elo1"].help_text = "It passes if it gains this much."
        self.fields["then_tc"].help_text = "Another time control for the test of the merge."
        self.order_fields(("patches", "tries", "elo0", "elo1"))


class StartScreen(StartExperiment):
    name, label, role, form = "screen", "Screen patches", Role.MAINTAINER, ScreenForm
    submit, in_more_menu = "Start the screen", True
    about = "Every game tests every patch. Those that pass are merged, and tested against the base."

    def offered(self, row: Any) -> bool:
        if row:
            return bool(row.enabled and not row.learns)
        return players.of(self.pool, rated=True).exists() or Source.objects.exists()

    def initial(self, row: Any) -> Data:
        usual = next(iter(GOALS.values()))
        return {"base": row and row.pk, "elo0": usual.elo0, "elo1": usual.elo1}

    def adapt(self, form: forms.Form, row: Any) -> None:
        offer_engines(form, "base", players.of(self.pool, rated=True), "choose one")
