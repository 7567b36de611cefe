"""Actions on pools."""

from django import forms

from arena.admin import links
from arena.admin.actions.base import Action, Data, Done
from arena.admin.forms import ConditionsForm, lines, offer
from arena.services import engine_names
from arena.services.roles import Role
from matches.transfer import players
from registry import games
from registry.conditions import CONDITIONS
from registry.formats import ordo
from registry.models import Pool
from registry.services import game_code, pools, store


class PoolForm(ConditionsForm):
    trusted, blank_means = True, "the default"

    name = forms.CharField()
    game = forms.CharField(
        required=False,
        help_text=f"{games.NAMES}, such as openspiel:go(board_size=9). If it is left empty, it is "
        "learned from an engine.",
    )
    game_code = forms.FileField(
        required=False,
        help_text="For a game of your own: a Python file that registers it with OpenSpiel.",
    )
    controller = forms.CharField(
        required=False, help_text="For a custom game: referee {white} {black} {seed}"
    )
    champion = forms.ChoiceField(required=False)
    anchors = forms.CharField(
        required=False,
        widget=forms.Textarea({"rows": 2}),
        help_text="ID=RATING, one a line. The fit holds them at these ratings.",
    )
    anchors_file = forms.FileField(
        required=False,
        help_text='A file for Ordo, as in "Alder 1.0",2800. It replaces those above.',
    )
    since = forms.CharField(
        label="Change since",
        required=False,
        help_text="Its lists show each rating's change since this day, as 2026-01-31.",
    )
    overlap = forms.BooleanField(required=False, help_text="Let free workers play waves ahead.")
    public = forms.BooleanField(
        required=False, help_text="Anybody may read its lists, tests and games without a login."
    )


def _with_stored_code(data: Data) -> Data:
    """Store any uploaded game code, and return `data` with its hash in place of the upload."""
    if upload := data.get("game_code"):
        game_code.require_size(upload.size)
        return data | {"game_code": store.put(upload, upload.size)}
    return data


class CreatePool(Action[None]):
    name, label, role, form = "create", "Create a pool", Role.MAINTAINER, PoolForm
    creates = True
    about = "A pool holds the engines of one game, with their default playing conditions."

    def initial(self, row: None) -> Data:
        return {"overlap": Pool().overlap}

    def adapt(self, form: forms.Form, row: None) -> None:
        del form.fields["champion"], form.fields["anchors"], form.fields["anchors_file"]

    def run(self, row: None, data: Data) -> Done:
        data = _with_stored_code(data)
        name, game = data.pop("name"), data.pop("game") or None
        pool = pools.create(name, pools.Settings(game, **data), actor=self.actor)
        return Done(f"Created pool {pool}.", links.page_of(pool))


class EditPool(Action[Pool]):
    name, label, role, form, one_row = "edit", "Edit", Role.MAINTAINER, PoolForm, True
    edits, submit = True, "Save"
    about = "Runs and batches that exist keep the conditions they were made with."

    def initial(self, row: Pool) -> Data:
        names = ("controller", "overlap", "public")
        settings = {name: getattr(row, name) for name in names}
        settings["game"] = games.without_code(row.game)
        anchors = "\r\n".join(f"{id}={rating:.10g}" for id, rating in row.anchors)
        return {**row.conditions, **settings, "anchors": anchors, "since": row.changes_since}

    def adapt(self, form: forms.Form, row: Pool) -> None:
        del form.fields["name"]
        ids = row.engines.values_list("pk", flat=True)
        offer(form, "champion", ids, blank=f"unchanged ({row.champion_id or 'none yet'})")

    def run(self, row: Pool, data: Data) -> Done:
        data = _with_stored_code(data)
        touched = {name: data.pop(name) for name in CONDITIONS if name in data}
        if "anchors" in data:
            typed = [pools.parse_anchor(line) for line in lines(data["anchors"])]
            data["anchors"] = engine_names.with_ids(typed, self.role, self.actor)
        if upload := data.pop("anchors_file", None):
            data["anchors"] = players.ids_of(row, ordo.anchors(upload.file, upload.name))
        settings = pools.Settings(
            data.pop("game", "") or None,
            **data,
            conditions={name: value for name, value in touched.items() if value is not None},
            unset_conditions=tuple(name for name, value in touched.items() if value is None),
        )
        return Done(f"Updated pool {pools.update(row.name, settings, actor=self.actor)}.")
