"""Actions that maintain a rating list: importing games, editing aliases and merging engines."""

from contextlib import nullcontext
from typing import Any

from django import forms

from arena.admin import links
from arena.admin.actions.base import Action, Data, Done
from arena.admin.actions.engines import EnableForm
from arena.admin.actions.registering import FilesField
from arena.admin.forms import lines, offer
from arena.services.roles import Role
from matches.services.runs import merging
from matches.transfer import aliases, any_file
from matches.transfer.pgn_file import GameFile, ImportRequest
from registry.formats import ordo
from registry.models import Engine, EngineQuerySet, Pool


class ImportForm(forms.Form):
    games = FilesField(help_text="PGN, plain or packed. Several files make one run.")
    aliases = forms.FileField(
        required=False,
        help_text='Synonyms for Ordo, as in "Alder 1.0","Alder v1". They are remembered.',
    )
    one_list = forms.BooleanField(
        required=False, help_text="Count all games in the pool's own list, whatever their clock."
    )

    def clean_games(self) -> object:
        if not self.cleaned_data["games"]:
            raise forms.ValidationError("Choose at least one file.")
        return self.cleaned_data["games"]


def _game_file(upload: Any) -> GameFile:
    return GameFile(upload.name, upload.size, lambda: nullcontext(upload.file))


class ImportGames(Action[Pool]):
    name, label, role, form = "import", "Import games", Role.MAINTAINER, ImportForm
    one_row = in_more_menu = True
    about = "Games that the pool has are passed over. Aborting the import's run undoes it."

    def run(self, row: Pool, data: Data) -> Done:
        synonyms = data["aliases"]
        pairs = ordo.aliases(synonyms.file, synonyms.name) if synonyms else []
        files = [_game_file(upload) for upload in data["games"]]
        request = ImportRequest(aliases=pairs, one_list=data["one_list"])
        done = any_file.import_uploads(files, request, pool=row.name, actor=self.actor)
        headline, *rest = done.summary
        warnings = [done.refusal] if done.refused else []
        return Done(str(headline), links.page_of(done.run or row), [*warnings, *rest])


class AliasesForm(forms.Form):
    add = forms.CharField(
        required=False, widget=forms.Textarea({"rows": 3}), help_text="OLD=NEW, one a line."
    )
    forget = forms.MultipleChoiceField(required=False, widget=forms.CheckboxSelectMultiple)


class EditAliases(Action[Pool]):
    name, label, role, form, submit = "aliases", "Aliases", Role.MAINTAINER, AliasesForm, "Save"
    one_row = in_more_menu = True
    about = "Later imports count these names as others. To join stored games, merge two engines."

    def adapt(self, form: forms.Form, row: Pool) -> None:
        known = sorted(aliases.remembered(row).items())
        choices = [(name, f"{name} counts as {target}") for name, target in known]
        form.fields["forget"].choices = choices  # type: ignore[attr-defined]
        if not known:
            del form.fields["forget"]

    def run(self, row: Pool, data: Data) -> Done:
        added, _ = aliases.split(lines(data["add"]), ())
        aliases.change(row, added, data.get("forget", ()), actor=self.actor)
        return Done(f"Updated the aliases of pool {row}.")


class MergeForm(EnableForm):
    into = forms.ChoiceField(help_text="The engine that stays in the lists.")
    field_order = ("into", "reason")


class MergeInto(Action[Engine]):
    name, label, role, form = "merge", "Merge into another", Role.MAINTAINER, MergeForm
    in_more_menu = True
    about = "For two names of one player. Its games count for the other, until you undo the merge."

    def offered(self, row: Engine) -> bool:
        return not (row.merged_into_id or row.training) and self._others(row).exists()

    def _others(self, row: Engine) -> EngineQuerySet:
        """Return the engines that `row` may be merged into."""
        others = row.pool.engines.filter(merged_into=None, training=False).exclude(pk=row.pk)
        return others.exclude(command="") if row.command else others

    def adapt(self, form: forms.Form, row: Engine) -> None:
        offer(form, "into", self._others(row).values_list("pk", flat=True), "choose an engine")

    def run(self, row: Engine, data: Data) -> Done:
        notice = merging.merge(row.pk, data["into"], reason=data["reason"], actor=self.actor)
        return Done(notice.text)


class Unmerge(Action[Engine]):
    name, label, role, form = "unmerge", "Undo the merge", Role.MAINTAINER, EnableForm
    about = "It gets its games back, with those that were imported under its name since."

    def offered(self, row: Engine) -> bool:
        return bool(row.merged_into_id)

    def run(self, row: Engine, data: Data) -> Done:
        return Done(merging.undo(row.pk, **data, actor=self.actor).text)
