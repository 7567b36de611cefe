"""Actions on registered engines. Those that create an engine from a form are in `registering`."""

from collections.abc import Sequence
from typing import Any, ClassVar

from django import forms

from arena.admin import links, run_rows
from arena.admin.actions.base import Action, Data, Done, ReasonForm, some
from arena.admin.actions.bulk_actions import LedgerAction
from arena.admin.actions.registering import registered
from arena.admin.forms import lines
from arena.services import probes
from arena.services.roles import Role
from matches.selectors import dependents
from matches.services.runs import aborting, freezing, removal
from matches.services.runs.effects import Effects, Mode
from registry.errors import ConflictError
from registry.models import Engine
from registry.services import copies, engines
from runner.services import declines, probing


class Probe(Action[Engine]):
    name, label, skips_form, one_row = "probe", "Probe", True, True
    about = "A worker starts the engine and asks it for one move."
    strict: ClassVar[bool] = False

    def require(self, row: Engine) -> None:
        if not probing.can_probe(row):
            raise ConflictError(f"{row} has no command, or only a controller talks to it.")

    def run(self, row: Engine, data: Data) -> Done:
        check = probing.probe_engine(row, strict=self.strict)
        probes.keep(row, check)
        if check.problem:
            return Done(
                "", links.page_of(row), [f"The probe failed on {check.host}.", check.problem]
            )
        return Done(f"{row} is ready. {probes.describe(check)}", links.page_of(row))


class StrictProbe(Probe):
    name, label, strict, in_more_menu = "strict_probe", "Probe strictly", True, True
    about = "A worker checks that it keeps to UCI, and that its moves and PVs are legal."

    def require(self, row: Engine) -> None:
        super().require(row)
        probing.require_uci(row)


class FreezeForm(forms.Form):
    id = forms.CharField(label="ID of the fixed version")


class Freeze(Action[Engine]):
    name, label, role, form, one_row = "freeze", "Freeze", Role.MAINTAINER, FreezeForm, True
    creates = True
    about = "Copies its artifacts into the store, between games, as a version that can be rated."

    def offered(self, row: Engine) -> bool:
        return row.training

    def run(self, row: Engine, data: Data) -> Done:
        return registered(freezing.freeze(row.pk, data["id"], actor=self.actor))


class EditForm(forms.Form):
    name = forms.CharField()
    family = forms.CharField(required=False, help_text="Empty to guess it from the name.")
    series = forms.CharField(required=False, help_text="Its line on the learning curve.")
    max_parallel = forms.IntegerField(label="Cap", help_text="Most games at once; 0 is no cap.")


class Edit(Action[Engine]):
    name, label, form, one_row = "edit", "Name, family, series or cap", EditForm, True
    edits = in_more_menu = True
    about = "Everything else fixes how it plays. To change that, clone it."

    def initial(self, row: Engine) -> Data:
        return {name: getattr(row, name) for name in EditForm.base_fields}

    def run(self, row: Engine, data: Data) -> Done:
        return Done(f"Updated {engines.update(row.pk, **data, actor=self.actor)}.")


class EnableForm(forms.Form):
    reason = forms.CharField(required=False, max_length=2000, help_text="Kept in the audit log.")


class Enable(Action[Engine]):
    name, label, form = "enable", "Enable", EnableForm

    def offered(self, row: Engine) -> bool:
        return not row.enabled and bool(row.command) and not row.merged_into_id

    def run(self, row: Engine, data: Data) -> Done:
        return Done(f"Enabled {engines.update(row.pk, enabled=True, **data, actor=self.actor)}.")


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

    def preview_line(self, row: Engine) -> str:
        consequences = []
        if runs := dependents.needing(row, self.rows):
            consequences.append(
                f"{run_rows.names(runs)} will stop once the scheduled games are played"
            )
        if short := [run for run in dependents.runs_waiting_for(row) if run not in runs]:
            consequences.append(
                f"{run_rows.names(short)} will go on, but its rating or its pairings there "
                "will stay incomplete"
            )
        if row.pool.champion_id == row.pk:
            consequences.append("no gate for its title can start")
        return ", and ".join(consequences) or "no run or test depends on it"

    def apply(self, rows: Sequence[Engine], data: Data, mode: Mode) -> Effects:
        ids = [row.pk for row in rows]
        return aborting.disable_engines(ids, **data, mode=mode, actor=self.actor)

    def done(self, rows: Sequence[Engine], data: Data, effects: Effects) -> Done:
        message = f"Disabled {', '.join(row.pk for row in rows)}."
        if data["abort_open"]:
            return Done(some([message, super().done(rows, data, effects).message]))
        return Done(message, warnings=[w for row in rows for w in aborting.still_playable(row.pk)])


class AbortOpen(LedgerAction[Engine]):
    name, label, form, destructive = "abort_open", "Abort open matches", ReasonForm, True
    in_more_menu = True
    about = (
        "Their results are cleared and running games stop. A gate that it is part of is aborted."
    )

    def obstacle(self, row: Engine) -> str:
        return "" if aborting.open_matches(row.pk).exists() else "has no matches in an open batch"

    def apply(self, rows: Sequence[Engine], data: Data, mode: Mode) -> Effects:
        return aborting.abort_engines([row.pk for row in rows], **data, mode=mode, actor=self.actor)


class AcceptChangesForm(ReasonForm):
    host = forms.ChoiceField(label="Whose copy", required=False, widget=forms.RadioSelect)
    field_order = ("host", "reason")


class AcceptChanges(Action[Engine]):
    name, label, form = "accept_changes", "Accept changed files", AcceptChangesForm
    role, in_more_menu = Role.MAINTAINER, True
    about = "Only if it plays just the same: its games so far stay under this ID. If not, clone it."

    def offered(self, row: Engine) -> bool:
        return not row.learns and (row.pins.exists() or row.artifacts.exclude(path="").exists())

    def adapt(self, form: Any, row: Engine) -> None:
        """Offer the choice of a host only for a single engine whose files differ between hosts."""
        if len(self.rows) > 1 or not (differing := copies.differing(row)):
            del form.fields["host"]
            return
        first = row.pins.all()[0].host
        choices = [(host, f"{host}: {', '.join(found)}") for host, found in differing.items()]
        form.fields["host"].choices = [*choices, (first, f"{first}, its first host, as it is now")]
        form.fields["host"].required = True
        form.fields["host"].help_text = "Another host's files are accepted for every engine."

    def run(self, row: Engine, data: Data) -> Done:
        declines.accept_changes(row.pk, **data, actor=self.actor)
        where = f" on {data['host']}" if "host" in data else ""
        return Done(f"{row} goes on with its files as they are now{where}.")


class UntrackForm(forms.Form):
    paths = forms.CharField(
        label="Files", widget=forms.Textarea({"rows": 2}), help_text="One a line."
    )


class Untrack(Action[Engine]):
    name, label, form, one_row = "untrack", "Let a file change", UntrackForm, True
    role, in_more_menu = Role.MAINTAINER, True
    about = "For a file that it names and that does not decide how it plays, such as a log."

    def offered(self, row: Engine) -> bool:
        return row.pins.exists()

    def run(self, row: Engine, data: Data) -> Done:
        declines.untrack(row.pk, lines(data["paths"]), actor=self.actor)
        return Done(f"Those files of {row} may change.")


class Remove(Action[Engine]):
    name, label, form, destructive = "remove", "Remove", ReasonForm, True
    role = Role.MAINTAINER
    about = (
        "It is deleted with its gates and its void and unplayed matches, and its ID is free. "
        "An imported player that was given a command loses only that command."
    )

    def offered(self, row: Engine) -> bool:
        return not (removal.blocking_merge(row) or removal.matches_to_delete(row).valid().exists())

    def run(self, row: Engine, data: Data) -> Done:
        return Done(removal.remove(row.pk, **data, actor=self.actor), links.listing("engine"))
