"""Actions that register a new engine, after a worker has probed it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from django import forms
from django.forms import model_to_dict

from arena.admin import links
from arena.admin.actions.base import Action, Data, Done
from arena.admin.forms import PoolField, SectionedForm, form_field, lines, offer, usual_pool
from arena.services import probes
from arena.services.roles import Role
from matches.selectors import standings
from registry.conditions import CONDITIONS, SEARCH_LIMITS, search_limit
from registry.errors import ConflictError
from registry.inputs import meta
from registry.inputs.options import parse_option
from registry.models import DEFAULT_POOL, DEMO_POOL, Engine
from registry.programs import agents
from registry.services import engines, store
from registry.services.specs import ENGINE_FIELDS, EngineSpec, stored_file
from runner.services import probing


class FilesInput(forms.FileInput):
    allow_multiple_selected = True


class FilesField(forms.FileField):
    """A file field that accepts several files. Its cleaned value is a list, which may be empty."""

    widget = FilesInput

    def clean(self, data: Any, initial: Any = None) -> list[Any]:
        return [super(FilesField, self).clean(file, initial) for file in data or ()]


def stored_uploads(uploads: Sequence[Any]) -> list[store.StoredFile]:
    """Put the uploaded files into the artifact store, and return their names and hashes."""
    for upload in uploads:
        store.require_file_name(upload.name)
    return [store.StoredFile(upload.name, store.put(upload, upload.size)) for upload in uploads]


class EngineForm(SectionedForm):
    """The form that describes an engine, for registering or cloning it."""

    id = forms.CharField(label="ID", help_text="One word. It stands for one fixed way of playing.")
    pool = PoolField()
    options = forms.CharField(
        required=False, widget=forms.Textarea({"rows": 3}), help_text="NAME=VALUE, one a line."
    )
    uploads = FilesField(
        required=False,
        help_text="Weights or an executable, stored so that any worker can fetch them. Refer to "
        "each as {artifact:NAME}. An agent gets them all, and its file may be among them.",
    )
    written = forms.MultipleChoiceField(
        label="Files that may change",
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text="It created them in its check. Untick one that decides how it plays.",
    )
    kept = forms.MultipleChoiceField(
        label="Stored files to keep", required=False, widget=forms.CheckboxSelectMultiple
    )
    artifacts = forms.CharField(
        label="Files to track",
        required=False,
        widget=forms.Textarea({"rows": 2}),
        help_text="Paths on the server, one a line. Rated games stop if one changes.",
    )
    inherit_rating = forms.BooleanField(label="Start at the parent's rating", required=False)
    meta = forms.CharField(
        required=False, widget=forms.Textarea({"rows": 2}), help_text="KEY=VALUE, one a line."
    )
    folded: tuple[str, ...] = ("artifacts", "meta", *SEARCH_LIMITS)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for name, about in ENGINE_FIELDS.items():
            self.fields[name] = form_field(name, about, False, "found out")
            if about.advanced:
                self.folded = (*self.folded, name)
        self.fields["workdir"].initial = str(Path.cwd())
        self.order_fields(["id", "command", "agent"])
        for name in SEARCH_LIMITS:
            self.fields[name] = field = form_field(name, CONDITIONS[name], None, "")
            field.help_text += " A limit of its own wins over a run's."

    def clean_agent(self) -> str:
        agent: str = self.cleaned_data["agent"]
        if not agent and not self.cleaned_data.get("command"):
            self.add_error("command", "Give a command, or a Python agent.")
        return agent


def _spec(data: Data, parent: Engine | None) -> EngineSpec:
    """Return the `EngineSpec` for an `EngineForm`'s `data`, after storing its uploads.

    `parent` is the engine that is cloned, if any. Its stored files are kept if they are ticked.
    """
    kept = parent.artifacts.filter(path="", name__in=data.get("kept", ())) if parent else []
    stored = {f.name: f for f in [*map(stored_file, kept), *stored_uploads(data["uploads"])]}
    return EngineSpec(
        **{name: data[name] for name in ("id", "pool", *ENGINE_FIELDS)},
        options=[parse_option(line) for line in lines(data["options"])],
        complete=True,
        meta=meta.parse(lines(data["meta"])),
        limit=search_limit(data | {"tc": data["tc"] or None}),
        artifacts=lines(data["artifacts"]),
        stored=list(stored.values()),
        untracked=data.get("written", ()),
    )


def registered(engine: Engine) -> Done:
    """Return the outcome that announces the new `engine` and leads to its page."""
    message = f"Registered {engine} at {engine.rating:.0f} Elo."
    return Done(message, links.page_of(engine), engines.program_warnings(engine))


class _NewEngine(Action[Any]):
    """The base of the actions that probe an engine and register it if the probe succeeds.

    The probe is skipped if the engine cannot be probed, or the user chooses to register regardless.
    """

    role, form, creates = Role.MAINTAINER, EngineForm, True
    failure: probing.ProbeResult | None = None
    """The failed probe, if any. The form's page shows it, with a button to register regardless."""

    def draft(self, row: Any, data: Data) -> engines.Draft:
        """Return the unsaved engine that the form's `data` describes. `run` probes and saves it."""
        raise NotImplementedError

    def adapt(self, form: forms.Form, row: Any) -> None:
        offer(form, "written", self.request.POST.getlist("written"))

    def run(self, row: Any, data: Data) -> Done:
        if not data["play_on"]:
            engines.require_new_id(data["id"])
        draft, check = self.draft(row, data), None
        if self.request.POST["apply"] != "regardless" and probing.can_probe(draft.engine):
            check, draft = probing.probe_draft(draft)
            if check.problem:
                self.failure = check
                raise ConflictError(f"{draft.engine} is not registered yet, as its check failed.")
        engine = engines.save(draft, action=self.name, actor=self.actor)
        if check:
            probes.keep(engine, check)
        if engine.imported_as:
            return Done(standings.playing_on(engine), links.page_of(engine))
        if not check:
            return registered(engine)
        message = f"Registered {engine} at {engine.rating:.0f} Elo. {probes.describe(check)}"
        return Done(message, links.page_of(engine))

    def refused(self, form: forms.Form) -> None:
        """Offer the files that the failed probe created, ticked as files that may change."""
        if self.failure:
            paths = [*self.request.POST.getlist("written"), *self.failure.written]
            form.data = data = form.data.copy()  # type: ignore[attr-defined]
            data.setlist("written", paths)
            offer(form, "written", paths)


class Register(_NewEngine):
    name, label = "register", "Register an engine"
    about = "A worker starts it and asks for a move before it is registered."

    def initial(self, row: None) -> Data:
        """Preselect the default pool instead of the demo pool, whose conditions suit only demos."""
        return {"pool": DEFAULT_POOL} if not self.pool and usual_pool().name == DEMO_POOL else {}

    def adapt(self, form: forms.Form, row: None) -> None:
        super().adapt(form, row)
        del form.fields["kept"], form.fields["inherit_rating"]

    def draft(self, row: None, data: Data) -> engines.Draft:
        return engines.build(_spec(data, None))


class PlayOn(Register):
    """Gives an imported player a command, so that it can play new games under the same ID."""

    name, label, one_row = "play_on", "Give it a command", True
    about = "It plays on under its ID, with its games and its rating. Give it that very program."

    def offered(self, row: Any) -> bool:
        return not (row.command or row.merged_into_id)

    def initial(self, row: Any) -> Data:
        return {"id": row.pk, "pool": row.pool.name, "play_on": True}

    def adapt(self, form: forms.Form, row: Any) -> None:
        super().adapt(form, row)
        for name in ("id", "pool", "play_on"):
            form.fields[name].disabled = True


class Clone(_NewEngine):
    name, label, one_row = "clone", "Clone", True
    about = "A new version with an empty history. Change what differs."

    def initial(self, row: Engine) -> Data:
        files = list(row.artifacts.all())
        program = {"command": row.command, "protocol": row.protocol}
        if agent := row.agent:
            python = "" if agent.python == agents.OWN_PYTHON else agent.python
            program = {"agent": str(agent), "python": python}
        return {
            **program,
            **model_to_dict(row, ["workdir", "series", "training", "stateful", "white_pov"]),
            **row.limit,
            "family": row.given_family,
            "pool": row.pool.name,
            "max_parallel": None if row.stateful else row.max_parallel or None,
            "options": "\n".join(f"{name}={value}" for name, value in row.options),
            "artifacts": "\n".join(file.path for file in files if not file.stored),
            "kept": [file.name for file in files if file.stored],
        }

    def adapt(self, form: forms.Form, row: Engine) -> None:
        super().adapt(form, row)
        offer(form, "kept", form.initial["kept"])
        if form.is_bound:
            # An upload replaces the stored file of the same name. That file must not be ticked if
            # the form is shown again with an error.
            replaced = {upload.name for upload in self.request.FILES.getlist("uploads")}
            form.data = data = self.request.POST.copy()
            data.setlist("kept", [name for name in data.getlist("kept") if name not in replaced])
        if not form.initial["kept"]:
            del form.fields["kept"]

    def draft(self, row: Engine, data: Data) -> engines.Draft:
        cap = data["max_parallel"] if data["stateful"] else data["max_parallel"] or 0
        spec = _spec(data | {"max_parallel": cap}, row)
        return engines.build_clone(row.pk, spec, inherit_rating=data["inherit_rating"])
