"""Actions on sources, and on the addresses of notifications."""

from django import forms

from arena.admin import links
from arena.admin.actions.base import Action, Data, Done
from arena.admin.actions.registering import FilesField, stored_uploads
from arena.admin.forms import DeclaredForm
from arena.services import engine_names
from arena.services.roles import Role
from registry.models import Recipient, Source
from registry.services import notifications, sources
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
        source = sources.add(spec, stored_uploads(data["uploads"]), actor=self.actor)
        return Done(f"Added source {source}.", links.page_of(source))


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
            told = f"That address was there already, as {earlier.name}. Nothing was changed."
            return Done(told, links.page_of(earlier))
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
