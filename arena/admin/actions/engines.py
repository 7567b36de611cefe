"""Actions on engines."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

from django import forms

from arena.admin import links
from arena.admin.actions.base import Action, Data, Done, ReasonForm
from arena.admin.actions.together import LedgerAction
from arena.admin.forms import PoolField, SectionedForm, form_field, lines, offer
from arena.roles import Role
from matches.models import Match
from matches.services.ledger import freezing, removal
from matches.services.runs import aborting
from matches.services.runs.effects import Effects, Mode
from registry import agents, games
from registry.conditions import CONDITIONS, SEARCH_LIMITS, search_limit
from registry.models import Engine
from registry.services import engines, file_changes, store
from registry.services.specs import EngineSpec, parse_meta, parse_option, stored_file


class FilesInput(forms.FileInput):
    allow_multiple_selected = True


class FilesField(forms.FileField):
    widget = FilesInput

    def clean(self, data: Any, initial: Any = None) -> list[Any]:
        return [super(FilesField, self).clean(file, initial) for file in data or ()]


def stored_uploads(uploads: Sequence[Any]) -> list[store.StoredFile]:
    for upload in uploads:
        store.require_file_name(upload.name)
    return [store.StoredFile(upload.name, store.put(upload, upload.size)) for upload in uploads]


class EngineForm(SectionedForm):
    id = forms.CharField(label="ID", help_text="One word. It stands for one fixed way of playing.")
    command = forms.CharField(
        required=False,
        help_text="Starts the engine on a worker, without a shell. {seed} becomes a fresh seed for "
        "each game and {artifact:NAME} the path of that artifact.",
    )
    agent = forms.CharField(
        label="Python agent",
        required=False,
        help_text="FILE.py:FUNCTION or module:function, in place of a command. The file may be "
        "among the uploads.",
    )
    pool = PoolField()
    protocol = forms.ChoiceField(
        required=False, choices=[("", "found out"), *((name, name) for name in games.PROTOCOLS)]
    )
    python = forms.CharField(required=False, help_text="An agent's own. By default the worker's.")
    options = forms.CharField(
        required=False, widget=forms.Textarea({"rows": 3}), help_text="NAME=VALUE, one a line."
    )
    uploads = FilesField(
        required=False,
        help_text="Weights or an executable, stored so that any worker can fetch them. Refer to "
        "each as {artifact:NAME}. An agent gets them all.",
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
    name = forms.CharField(required=False, help_text="Shown in records. By default the ID.")
    workdir = forms.CharField(label="Working directory", required=False, initial=Path.cwd)
    rating = forms.FloatField(label="Start rating", required=False, help_text="By default 1500.")
    training = forms.BooleanField(required=False, help_text="It plays only unrated games.")
    stateful = forms.BooleanField(required=False, help_text="It plays one game at a time.")
    max_parallel = forms.IntegerField(label="Cap", required=False, help_text="Most games at once.")
    step = forms.IntegerField(required=False, help_text="How far it was trained.")
    meta = forms.CharField(
        required=False, widget=forms.Textarea({"rows": 2}), help_text="KEY=VALUE, one a line."
    )
    folded = (
        "protocol",
        "python",
        "step",
        "meta",
        "name",
        "rating",
        "training",
        "stateful",
        "max_parallel",
        *SEARCH_LIMITS,
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for name in SEARCH_LIMITS:
            self.fields[name] = field = form_field(name, CONDITIONS[name], None, "")
            field.help_text += " A limit of its own wins over a run's."

    def clean_agent(self) -> str:
        agent: str = self.cleaned_data["agent"]
        if not agent and not self.cleaned_data.get("command"):
            self.add_error("command", "Give a command, or a Python agent.")
        return agent


def _spec(data: Data, parent: Engine | None = None) -> EngineSpec:
    engines.require_new_id(data["id"])
    kept = parent.artifacts.filter(path="", name__in=data.get("kept", ())) if parent else []
    stored = {f.name: f for f in [*map(stored_file, kept), *stored_uploads(data["uploads"])]}
    as_typed = (
        "id",
        "command",
        "protocol",
        "agent",
        "python",
        "name",
        "pool",
        "rating",
        "workdir",
        "training",
        "stateful",
    )
    return EngineSpec(
        **{name: data[name] for name in as_typed},
        max_parallel=data["max_parallel"],
        options=[parse_option(line) for line in lines(data["options"])],
        complete=True,
        step=data["step"],
        meta=parse_meta(lines(data["meta"])),
        limit=search_limit(data | {"tc": data["tc"] or None}),
        artifacts=lines(data["artifacts"]),
        stored=list(stored.values()),
    )


def _registered(engine: Engine) -> Done:
    told = f"Registered {engine} at {engine.rating:.0f} Elo."
    return Done(told, links.page_of(engine), engines.program_warnings(engine))


class Register(Action[None]):
    name, label, role, form = "register", "Register an engine", Role.MAINTAINER, EngineForm
    creates = True

    def adapt(self, form: forms.Form, row: None) -> None:
        del form.fields["kept"], form.fields["inherit_rating"]

    def run(self, row: None, data: Data) -> Done:
        return _registered(engines.register(_spec(data), actor=self.actor))


class Clone(Action[Engine]):
    name, label, role, form, one_row = "clone", "Clone", Role.MAINTAINER, EngineForm, True
    creates = True
    about = "A new version with an empty history. Change what differs."

    def initial(self, row: Engine) -> Data:
        files = list(row.artifacts.all())
        program = {"command": row.command, "protocol": row.protocol}
        if agent := row.agent:
            python = "" if agent.python == agents.OWN_PYTHON else agent.python
            program = {"agent": str(agent), "python": python}
        return {
            **program,
            **{name: getattr(row, name) for name in ("workdir", "training", "stateful")},
            **row.limit,
            "pool": row.pool.name,
            "max_parallel": None if row.stateful else row.max_parallel or None,
            "options": "\n".join(f"{name}={value}" for name, value in row.options),
            "artifacts": "\n".join(file.path for file in files if not file.stored),
            "kept": [file.name for file in files if file.stored],
        }

    def adapt(self, form: forms.Form, row: Engine) -> None:
        offer(form, "kept", form.initial["kept"])
        if form.is_bound:
            # A file that was to be replaced must not come back ticked if the form is refused.
            replaced = {upload.name for upload in self.request.FILES.getlist("uploads")}
            form.data = data = self.request.POST.copy()
            data.setlist("kept", [name for name in data.getlist("kept") if name not in replaced])
        if not form.initial["kept"]:
            del form.fields["kept"]

    def run(self, row: Engine, data: Data) -> Done:
        cap = data["max_parallel"] if data["stateful"] else data["max_parallel"] or 0
        spec = _spec(data | {"max_parallel": cap}, row)
        inherit = data["inherit_rating"]
        return _registered(engines.clone(row.pk, spec, inherit_rating=inherit, actor=self.actor))


class FreezeForm(forms.Form):
    id = forms.CharField(label="ID of the fixed version")


class Freeze(Action[Engine]):
    name, label, role, form, one_row = "freeze", "Freeze", Role.MAINTAINER, FreezeForm, True
    creates = True
    about = "Copies its artifacts into the store, between games, as a version that can be rated."

    def offered(self, row: Engine) -> bool:
        return row.training

    def run(self, row: Engine, data: Data) -> Done:
        return _registered(freezing.freeze(row.pk, data["id"], actor=self.actor))


class EditForm(forms.Form):
    name = forms.CharField()
    max_parallel = forms.IntegerField(label="Cap", help_text="Most games at once; 0 is no cap.")


class Edit(Action[Engine]):
    name, label, form, one_row = "edit", "Rename or cap", EditForm, True
    edits = True
    about = "Everything else fixes how it plays. To change that, clone it."

    def initial(self, row: Engine) -> Data:
        return {"name": row.name, "max_parallel": row.max_parallel}

    def run(self, row: Engine, data: Data) -> Done:
        return Done(f"Updated {engines.update(row.pk, **data, actor=self.actor)}.")


class Enable(Action[Engine]):
    name, label = "enable", "Enable"

    def offered(self, row: Engine) -> bool:
        return not row.enabled and bool(row.command)

    def run(self, row: Engine, data: Data) -> Done:
        return Done(f"Enabled {engines.update(row.pk, enabled=True, actor=self.actor)}.")


class DisableForm(ReasonForm):
    abort_open = forms.BooleanField(
        label="Abort its open matches too",
        required=False,
        help_text="Their results are cleared, and a gate that it is part of is aborted.",
    )
    field_order = ("abort_open", "reason")


class Disable(LedgerAction[Engine]):
    name, label, form, destructive = "disable", "Disable", DisableForm, True
    about = "A disabled engine gets no new matches. Those it has stay playable unless aborted."
    previewed_with: ClassVar[Data] = {"abort_open": True}
    heading = "What will happen if open matches are aborted too"

    def offered(self, row: Engine) -> bool:
        return row.enabled

    def apply(self, rows: Sequence[Engine], data: Data, mode: Mode) -> Effects:
        ids = [row.pk for row in rows]
        return aborting.disable_engines(ids, **data, mode=mode, actor=self.actor)

    def done(self, rows: Sequence[Engine], data: Data, effects: Effects) -> Done:
        told = f"Disabled {', '.join(row.pk for row in rows)}."
        if data["abort_open"]:
            return Done(f"{told} {super().done(rows, data, effects).message}")
        return Done(told, warnings=[w for row in rows for w in aborting.still_playable(row.pk)])


class AbortOpen(LedgerAction[Engine]):
    name, label, form, destructive = "abort_open", "Abort open matches", ReasonForm, True
    about = (
        "Their results are cleared and running games stop. A gate that it is part of is aborted."
    )

    def obstacle(self, row: Engine) -> str:
        return "" if aborting.open_matches(row.pk).exists() else "has no matches in an open batch"

    def apply(self, rows: Sequence[Engine], data: Data, mode: Mode) -> Effects:
        return aborting.abort_engines([row.pk for row in rows], **data, mode=mode, actor=self.actor)


class AcceptChanges(Action[Engine]):
    name, label, form = "accept_changes", "Accept changed files", ReasonForm
    role = Role.MAINTAINER
    about = "Only if it plays just the same: its games so far stay under this ID. If not, clone it."

    def offered(self, row: Engine) -> bool:
        return not row.learns and (row.pins.exists() or row.artifacts.exclude(path="").exists())

    def run(self, row: Engine, data: Data) -> Done:
        file_changes.accept(row.pk, **data, actor=self.actor)
        return Done(f"{row} goes on with its files as they are now.")


class UntrackForm(forms.Form):
    paths = forms.CharField(
        label="Files", widget=forms.Textarea({"rows": 2}), help_text="One a line."
    )


class Untrack(Action[Engine]):
    name, label, form, one_row = "untrack", "Let a file change", UntrackForm, True
    role = Role.MAINTAINER
    about = "For a file that it names and that does not decide how it plays, such as a log."

    def offered(self, row: Engine) -> bool:
        return row.pins.exists()

    def run(self, row: Engine, data: Data) -> Done:
        file_changes.untrack(row.pk, lines(data["paths"]), actor=self.actor)
        return Done(f"Those files of {row} may change.")


class Remove(Action[Engine]):
    name, label, form, destructive = "remove", "Remove", ReasonForm, True
    role = Role.MAINTAINER
    about = "It is deleted with its gates and its void and unplayed matches, and its ID is free."

    def offered(self, row: Engine) -> bool:
        return not Match.objects.involving(row.pk).valid().exists()

    def run(self, row: Engine, data: Data) -> Done:
        removal.remove(row.pk, **data, actor=self.actor)
        return Done(f"Removed {row}.", links.listing("engine"))
