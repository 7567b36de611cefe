"""Forms that are generated from declared dataclass fields, and form parts that actions share."""

from typing import Any, ClassVar

from django import forms
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString
from django.utils.text import capfirst

from arena.wording import condition_words
from registry.conditions import CONDITIONS, SEARCH_LIMITS, Conditions
from registry.errors import InvalidError
from registry.inputs.fields import Field, declared
from registry.inputs.options import Option, parse_option
from registry.models import Book, Engine, EngineQuerySet, Pool, Source
from registry.services import pools, presets

_UNITS = {"MS": "ms", "CP": "centipawns", "SECONDS": "seconds"}
_UNSET: tuple[object, ...] = (None, "", False, [])
_PROMINENT = (*SEARCH_LIMITS, "book")
_KINDS = {int: forms.IntegerField, float: forms.FloatField, str: forms.CharField}


def usual_pool() -> Pool:
    """Return the pool to preselect if the URL names none: the newest engine's, or the default."""
    latest = Engine.objects.select_related("pool").order_by("created_at").last()
    return latest.pool if latest else pools.default()


class PoolField(forms.ChoiceField):
    """A choice of a pool by name. Listing the choices creates the default pool if it is missing."""

    def __init__(self) -> None:
        super().__init__(choices=self._pools, initial=lambda: usual_pool().name)

    @staticmethod
    def _pools() -> list[tuple[str, str]]:
        pools.default()
        return list(Pool.objects.values_list("name", "name"))


class YesNoField(forms.TypedChoiceField):
    """A choice of yes (True), no (False) or neither (None). `blank` is the label of neither."""

    def __init__(self, blank: str, **details: Any) -> None:
        choices = [("", blank), ("True", "yes"), ("False", "no")]
        details = {"required": False, "empty_value": None, **details}
        super().__init__(choices=choices, coerce=lambda choice: choice == "True", **details)


class BookField(forms.ModelChoiceField):  # type: ignore[type-arg]
    def label_from_instance(self, obj: Any) -> str:
        return str(obj.label)


class OptionsField(forms.CharField):
    """A text area of engine options, one NAME=VALUE on each line. An empty one gives None."""

    widget = forms.Textarea({"rows": 2})

    def clean(self, value: Any) -> list[Option] | None:
        try:
            return [parse_option(line) for line in lines(super().clean(value))] or None
        except InvalidError as error:
            raise forms.ValidationError(str(error)) from None


class NamesField(forms.CharField):
    """A text area of names that are separated by whitespace. An empty one gives None."""

    widget = forms.Textarea({"rows": 4})

    def clean(self, value: Any) -> list[str] | None:
        return str(super().clean(value)).split() or None


class SuggestingInput(forms.TextInput):
    """A text input that offers `suggestions` in a `<datalist>`, and accepts any other text too."""

    def __init__(self, suggestions: list[str], placeholder: str) -> None:
        super().__init__({"placeholder": placeholder, "autocomplete": "off"})
        self.suggestions = suggestions

    def render(self, name: str, value: Any, attrs: Any = None, renderer: Any = None) -> SafeString:
        field = super().render(name, value, {**(attrs or {}), "list": f"{name}-list"}, renderer)
        options = format_html_join("", '<option value="{}">', ([s] for s in self.suggestions))
        return format_html('{}<datalist id="{}-list">{}</datalist>', field, name, options)


def lines(text: str) -> list[str]:
    """Return the lines of `text` that are not blank, stripped of surrounding whitespace."""
    return [line.strip() for line in text.split("\n") if line.strip()]


def form_field(name: str, about: Field, default: object, blank: str) -> forms.Field:
    """Return the form field for the dataclass field `name`, whose declaration is `about`.

    `default` is a text input's placeholder or a checkbox's initial state. A boolean whose `default`
    is None becomes a menu of yes, no and neither. `blank` is the label of the empty choice in a
    menu.
    """
    label = condition_words.label(name)
    unit = "seconds" if name == "tc" else _UNITS.get(about.metavar)
    details: dict[str, Any] = {
        "required": about.required,
        "label": f"{label} ({unit})" if unit else label,
        "help_text": capfirst(about.help.replace("`", "") + "."),
    }
    if about.pairs:
        details["help_text"] += " NAME=VALUE, one a line."
        return OptionsField(**details)
    if about.many:
        details["help_text"] += " One a line."
        return NamesField(**details)
    if about.names == "pool":
        return PoolField()
    if about.names == "preset":
        return forms.ChoiceField(choices=lambda: _presets(blank), **details)
    if about.names == "engine":
        engines = Engine.objects.eligible(rated=False).values_list("pk", "pk")
        return forms.ChoiceField(choices=lambda: [("", blank), *engines], **details)
    if about.kind is bool and default is not None:
        return forms.BooleanField(initial=default, **details)
    if about.kind is bool:
        return YesNoField(blank, **details)
    if about.choices:
        return forms.ChoiceField(choices=[("", blank), *((c, c) for c in about.choices)], **details)
    field: forms.Field = _KINDS[about.kind](**details)
    field.widget.attrs["placeholder"] = default or ""
    return field


def _presets(blank: str) -> list[tuple[str, str]]:
    return [("", blank), *((name, name) for name in (*presets.every(), presets.NONE))]


class SectionedForm(forms.Form):
    """A form whose less used fields are folded away under “More settings”."""

    folded: tuple[str, ...] = ()
    """The names of the fields under “More settings”."""

    def shown_fields(self) -> list[forms.BoundField]:
        """Return the fields that are not folded, except choice fields that have no choices."""
        shown = (field for field in self if field.name not in self.folded)
        return [field for field in shown if getattr(field.field, "choices", None) != []]

    def folded_fields(self) -> list[forms.BoundField]:
        return [field for field in self if field.name in self.folded]

    def unfold(self) -> bool:
        """Return whether “More settings” starts open, because a field there is set or invalid."""
        return any(
            field.errors or field.value() not in (*_UNSET, field.field.initial)
            for field in self.folded_fields()
        )


class ConditionsForm(SectionedForm):
    """A form with a field for each playing condition.

    `clean` collects the filled ones in a dict under "conditions".
    """

    trusted = False
    """Whether to include the conditions that name code for workers to run."""
    blank_means = "the pool's"
    """The words that tell the user what an empty field means."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._names = [n for n, c in CONDITIONS.items() if self.trusted or not c.trusted]
        for name in self._names:
            default = None if CONDITIONS[name].kind is bool else getattr(Conditions, name)
            self.fields[name] = form_field(name, CONDITIONS[name], default, self.blank_means)
        self.fields["movetime"].help_text += f" Fill one limit, or none for {self.blank_means}."
        self.fields["tc"].help_text += " 10+0.1 is 10 s, and 0.1 s more for each move."
        self.fields["book"] = BookField(
            Book.objects.ready(), required=False, empty_label=self.blank_means
        )
        self.folded = (*self.folded, *(name for name in self._names if name not in _PROMINENT))

    def clean(self) -> dict[str, Any]:
        data = self.cleaned_data
        data["book"] = data.get("book") and data["book"].pk
        conditions = _filled({name: data.pop(name, None) for name in self._names})
        return data | {"conditions": conditions}


class DeclaredForm(SectionedForm):
    """A form that begins with a field for each field that `request_class` declares.

    `clean` collects the filled ones in a dict under "request". Fields that are declared as
    `trusted` are always left out.
    """

    request_class: ClassVar[type]
    without: tuple[str, ...] = ()
    """The declared fields to leave out of the form."""
    incomplete = "Fill all of {parts}, or none."
    """The error for a field with several parts, such as SPRT bounds, if only some are filled."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._asked = {
            name: about
            for name, about in declared(self.request_class).items()
            if name not in self.without and not about.trusted
        }
        made = {}
        for name, about in self._asked.items():
            default = getattr(self.request_class, name, None)
            for part in about.parts or (name,):
                made[part] = field = form_field(name, about, default, "the default")
                if about.parts:
                    field.label = f"{field.label} {part}"
                if about.advanced:
                    self.folded = (*self.folded, part)
        self.fields = made | self.fields

    def clean(self) -> dict[str, Any]:
        data = super().clean() or {}
        for name, about in self._asked.items():
            parts = _filled({part: data.pop(part, None) for part in about.parts})
            if parts and len(parts) < len(about.parts):
                raise forms.ValidationError(self.incomplete.format(parts=", ".join(about.parts)))
            if parts:
                data[name] = tuple(parts.values())
        return data | {"request": _filled({name: data.get(name) for name in self._asked})}


class RequestForm(DeclaredForm, ConditionsForm):
    """A form with both the fields of a request and the playing conditions of its games."""

    def hide_from_operators(self) -> None:
        """Remove the fields that only a maintainer may set."""
        for name, about in self._asked.items():
            if about.maintainer:
                del self.fields[name]


def _filled(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value not in (None, "")}


def offer(form: forms.Form, name: str, ids: Any, blank: str = "") -> None:
    """Set the choices of the field `name` to `ids`. `blank`, if given, labels an empty choice."""
    field = form.fields[name]
    assert isinstance(field, forms.ChoiceField)
    field.choices = ([("", blank)] if blank else []) + [(id, id) for id in ids]


def offer_engines(form: forms.Form, name: str, engines: EngineQuerySet, blank: str) -> None:
    """Let the field `name` choose among `engines`.

    `blank` labels the empty choice. If any git source exists, the field becomes a text input with
    suggestions.

    A submitted engine stays a choice even if it is not in `engines`, so that the service can say
    why it cannot play. Otherwise a browser would show the returned form with another engine
    selected.
    """
    ids = list(engines.values_list("pk", flat=True))
    chosen = form.data.get(name)
    if chosen and chosen not in ids and "\0" not in chosen:
        ids.append(chosen)
    offer(form, name, ids, blank)
    if sources := list(Source.objects.values_list("name", flat=True)):
        # NAME@REF may name a commit that is not registered yet, so a menu cannot list it.
        old = form.fields[name]
        form.fields[name] = forms.CharField(
            label=old.label,
            required=old.required,
            help_text=f"{old.help_text} An ID, or a branch or commit, as in {sources[0]}@main.",
            widget=SuggestingInput([*(f"{source}@" for source in sources), *ids], blank),
        )
