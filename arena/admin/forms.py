"""Form parts that several actions share."""

from typing import Any

from django import forms
from django.http import HttpRequest

from registry.conditions import CONDITIONS, SEARCH_LIMITS, Conditions
from registry.fields import Field
from registry.models import Book, EngineQuerySet, Pool
from registry.services import pools

_LABELS = {"movetime": "Move time", "tc": "Clock"}
_UNITS = {"MS": "ms", "CP": "centipawns", "SECONDS": "seconds"}
_PROMINENT = (*SEARCH_LIMITS, "book")


class PoolField(forms.ChoiceField):
    def __init__(self) -> None:
        super().__init__(choices=self._pools, initial=lambda: pools.resolve().name)

    @staticmethod
    def _pools() -> list[tuple[str, str]]:
        pools.default()
        return [(name, name) for name in Pool.objects.values_list("name", flat=True)]


class SectionedForm(forms.Form):
    """Its less used fields are folded away."""

    folded: tuple[str, ...] = ()
    folded_title = "More"

    def shown_fields(self) -> list[forms.BoundField]:
        return [field for field in self if field.name not in self.folded]

    def folded_fields(self) -> list[forms.BoundField]:
        return [field for field in self if field.name in self.folded]

    def unfold(self) -> bool:
        return any(field.errors or field.value() for field in self.folded_fields())


class ConditionsForm(SectionedForm):
    """Adds a field for each playing condition, and gathers the filled ones as `conditions`."""

    folded_title = "More settings"
    trusted = False
    blank_means = "the pool's"

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._names = [n for n, c in CONDITIONS.items() if self.trusted or not c.trusted]
        for name in self._names:
            self.fields[name] = self._field(name, CONDITIONS[name])
        self.folded = (*self.folded, *(name for name in self._names if name not in _PROMINENT))

    def clean(self) -> dict[str, Any]:
        data = self.cleaned_data
        values = {name: data.pop(name, None) for name in self._names}
        values["book"] = values["book"] and values["book"].pk
        return data | {"conditions": {n: v for n, v in values.items() if v is not None and v != ""}}

    def _field(self, name: str, condition: Field) -> forms.Field:
        unit, default = _UNITS.get(condition.metavar), getattr(Conditions, name)
        details: dict[str, Any] = {
            "required": False,
            "label": _LABELS.get(name, name.replace("_", " ").capitalize())
            + (f" ({unit})" if unit else ""),
            "help_text": condition.help[0].upper() + condition.help[1:].replace("`", "") + ".",
        }
        if name in SEARCH_LIMITS:
            example = " For example 10+0.1 or 40/60." if name == "tc" else ""
            details["help_text"] += example or f" Fill one limit, or none for {self.blank_means}."
        if name == "book":
            return forms.ModelChoiceField(
                Book.objects.ready(), empty_label=self.blank_means, **details
            )
        if condition.kind is bool:
            choices = [("", self.blank_means), ("True", "yes"), ("False", "no")]
            return forms.TypedChoiceField(choices=choices, coerce="True".__eq__, **details)
        if condition.choices:
            choices = [("", self.blank_means), *((choice, choice) for choice in condition.choices)]
            return forms.ChoiceField(choices=choices, **details)
        kinds = {int: forms.IntegerField, float: forms.FloatField, str: forms.CharField}
        field: forms.Field = kinds[condition.kind](**details)
        field.widget.attrs["placeholder"] = default or ""
        return field


def carries_initials(request: HttpRequest) -> bool:
    """Whether a sent form says what it showed. If not, it is compared with the row as it is."""
    return any(name.startswith("initial-") for name in request.POST)


def offer(form: forms.Form, name: str, ids: Any, blank: str | None = None) -> None:
    """Set a choice field's choices to these IDs."""
    field = form.fields[name]
    assert isinstance(field, forms.ChoiceField)
    field.choices = [*([("", blank)] if blank is not None else []), *((id, id) for id in ids)]


def offer_engines(form: forms.Form, name: str, engines: EngineQuerySet, blank: str) -> None:
    """The engine that was chosen stays a choice, so that a service says why it cannot play.

    Without it, a browser would show the returned form with another one selected.
    """
    ids = list(engines.values_list("pk", flat=True))
    chosen = form.data.get(name)
    if chosen and chosen not in ids and "\0" not in chosen:
        ids.append(chosen)
    offer(form, name, ids, blank)
