"""Actions on git sources, presets and notification recipients."""

from django import forms

from arena.admin import links
from arena.admin.actions.base import Action, Data, Done
from arena.admin.actions.registering import FilesField, stored_uploads
from arena.admin.forms import DeclaredForm
from arena.services import engine_names
from arena.services.roles import Role
from arena.terminal import stage_flags
from matches.services.runs import benches
from registry.errors import InvalidError
from registry.inputs.text import some
from registry.models import Engine, Preset, Recipient, Source
from registry.services import networks, notifications, presets, sources
from runner.services import delivery


class SourceForm(DeclaredForm):
    request_class = sources.SourceSpec
    uploads = FilesField(
        required=False, help_text="Such as a network. Use each as {artifact:NAME}."
    )


class AddSource(Action[None]):
    name, label, role, form = "add_source", "Add a source", Role.MAINTAINER, SourceForm
    creates = True
    about = "NAME@REF then stands for the engine that is built from a branch, a tag or a commit."

    def run(self, row: None, data: Data) -> Done:
        spec = self.request_from(sources.SourceSpec, data["request"])
        files = networks.as_named(stored_uploads(data["uploads"]))
        source = sources.add(spec, files, actor=self.actor)
        return Done(f"Added source {source}.", links.page_of(source))


class EditSource(Action[Source]):
    name, label, role, form, one_row = "edit", "Edit", Role.MAINTAINER, SourceForm, True
    edits, submit = True, "Save"
    about = "Its engines stay. A commit that is now built in another way becomes another engine."

    def initial(self, row: Source) -> Data:
        options = "\r\n".join("=".join(option) for option in row.options)
        return vars(sources.spec_of(row)) | {"options": options}

    def adapt(self, form: forms.Form, row: Source) -> None:
        del form.fields["name"]

    def run(self, row: Source, data: Data) -> Done:
        files = networks.as_named(stored_uploads(data.pop("uploads", ())))
        usual = sources.SourceSpec
        changes = {k: getattr(usual, k) if v in (None, "") else v for k, v in data.items()}
        sources.update(row.name, changes, files, actor=self.actor)
        return Done(f"Saved source {row}.", links.page_of(row))


class NetworkForm(forms.Form):
    uploads = FilesField(label="Files", help_text="A test can then name each by its file's name.")


class AddNetworks(Action[Source]):
    name, label, role, form = "add_networks", "Upload networks", Role.MAINTAINER, NetworkForm
    one_row = True

    def run(self, row: Source, data: Data) -> Done:
        if not (files := stored_uploads(data["uploads"])):
            raise InvalidError("Choose a file.")
        added = [networks.add(row, file, actor=self.actor).name for file in files]
        return Done(f"Stored {some(added)}.", links.page_of(row))


class BenchForm(forms.Form):
    bench = forms.IntegerField(required=False, help_text="The right count, if you know it.")


class ResetBench(Action[Engine]):
    name, label, role, form = "reset_bench", "Reset the bench", Role.MAINTAINER, BenchForm
    one_row = in_more_menu = True
    about = "Without a count, the commit message or the next host to play the engine sets it."

    def offered(self, row: Engine) -> bool:
        return bool(row.build and row.build.bench is not None)

    def run(self, row: Engine, data: Data) -> Done:
        return Done(benches.reset(row, data["bench"], actor=self.actor))


class PresetForm(forms.Form):
    name = forms.CharField(help_text="It replaces any preset of this name.")
    flags = forms.CharField(help_text="Those of a comparison, such as --tc 10+0.1 --sprt 0 3.")


class AddPreset(Action[None]):
    name, label, role, form = "add_preset", "Add a preset", Role.MAINTAINER, PresetForm

    def run(self, row: None, data: Data) -> Done:
        preset = stage_flags.add_preset(data["name"], data["flags"], actor=self.actor)
        return Done(f"Added preset {preset}.", links.listing("preset"))


class RemovePreset(Action[Preset]):
    name, label, role, destructive = "remove", "Remove", Role.MAINTAINER, True

    def run(self, row: Preset, data: Data) -> Done:
        presets.remove(row.name, actor=self.actor)
        return Done(f"Removed preset {row}.", links.listing("preset"))


class RefForm(forms.Form):
    ref = forms.CharField(help_text="A branch, a tag or a commit.")


class RegisterCommit(Action[Source]):
    name, label, role, form = "register", "Register a commit", Role.MAINTAINER, RefForm
    one_row = True
    about = "Operators can then test it."

    def run(self, row: Source, data: Data) -> Done:
        name = f"{row}@{data['ref']}"
        engine_id = engine_names.resolved({"engine": name}, self.role, self.actor)["engine"]
        return Done(f"{name} is {engine_id}.", links.page("engine", engine_id))


class RemoveSource(Action[Source]):
    name, label, role, destructive = "remove", "Remove", Role.MAINTAINER, True
    about = "Its engines and their games stay."

    def run(self, row: Source, data: Data) -> Done:
        sources.remove(row.name, actor=self.actor)
        return Done(f"Removed source {row}.", links.listing("source"))


class RecipientForm(forms.Form):
    address = forms.CharField(
        widget=forms.PasswordInput({"autocomplete": "off"}),
        help_text="An apprise URL, such as discord://ID/TOKEN. It is never shown again.",
    )
    name = forms.CharField(required=False, help_text="Shown in its place.")


class AddRecipient(Action[None]):
    name, label, role, form = "add_recipient", "Add an address", Role.MAINTAINER, RecipientForm
    creates = True
    about = "It is told of verdicts, finished and failed runs, new champions and lost workers."

    def run(self, row: None, data: Data) -> Done:
        if earlier := notifications.with_address(data["address"]):
            message = f"That address was there already, as {earlier.name}. Nothing was changed."
            return Done(message, links.page_of(earlier))
        recipient = notifications.add(**data, actor=self.actor)
        return Done(f"Added {recipient.name}.", links.page_of(recipient))


class TryRecipient(Action[Recipient]):
    name, label, role = "test", "Send a test", Role.MAINTAINER

    def run(self, row: Recipient, data: Data) -> Done:
        return Done(f"{delivery.test(row.pk, actor=self.actor)} was notified.")


class RemoveRecipient(Action[Recipient]):
    name, label, role, destructive = "remove", "Remove", Role.MAINTAINER, True

    def run(self, row: Recipient, data: Data) -> Done:
        notifications.remove(row.pk, actor=self.actor)
        return Done(f"Removed {row.name}.", links.listing("recipient"))
