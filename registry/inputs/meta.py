"""Parse and validate an engine's `meta`: a user's own notes, which are JSON values by key."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from registry.errors import InvalidError
from registry.inputs.text import require_line, storable

MAX_KEYS, MAX_KEY, MAX_VALUE = 100, 100, 1000
# JSON would read an abbreviated commit ID such as 1234e56 as a number.
_COMMIT = re.compile(r"(?=.{7})\d+e\d+")
_STRING_OR_LARGE_FLOAT = re.compile(
    r"""
    " (?: \\. | [^"\\] )* "       # "3e+16"
    | ( [0-9.]+ e \+ [0-9]+ )     # 3e+16
    """,
    re.VERBOSE,
)


class Encoder(json.JSONEncoder):
    """A JSON encoder that writes large floats with a decimal point and without an exponent.

    PostgreSQL would otherwise return them as integers.
    """

    def encode(self, o: Any) -> str:
        text = super().encode(o)
        return _STRING_OR_LARGE_FLOAT.sub(lambda m: f"{float(m[1]):.1f}" if m[1] else m[0], text)


def parse(texts: Sequence[str]) -> dict[str, Any]:
    """Parse KEY=VALUE entries into a dict. A value is read as JSON if possible, or else as text."""
    for text in texts:
        if "=" not in text:
            raise InvalidError(f"Write the meta entry {text!r} as KEY=VALUE.")
    entries = (text.partition("=") for text in texts)
    return {key.strip(): _typed(value.strip()) for key, _, value in entries}


def checked(meta: Mapping[str, Any]) -> dict[str, Any]:
    """Return a copy of `meta`, or raise InvalidError if it is too large or cannot be stored."""
    if len(meta) > MAX_KEYS:
        raise InvalidError(f"There are at most {MAX_KEYS} meta keys.")
    for key, value in meta.items():
        if not require_line(key, "A meta key", MAX_KEY).strip():
            raise InvalidError("A meta key must not be empty: write KEY=VALUE.")
        try:
            require_line(as_text(value), key, MAX_VALUE)
        except ValueError:
            raise InvalidError(f"{key} has a number that JSON lacks.") from None
        _require_storable(key, value)
    return dict(meta)


def as_text(value: Any) -> str:
    """Return a string unchanged, and any other value as JSON. NaN and infinity raise ValueError."""
    if isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False, allow_nan=False)


def is_same(stored: Mapping[str, Any], given: Mapping[str, Any]) -> bool:
    """Return whether `given`, the meta of a repeated registration, matches the `stored` meta.

    The keys must be equal, but the values are compared loosely: numbers may differ by rounding, and
    a value that an earlier release stored as text may match one of another type.
    """
    return stored.keys() == given.keys() and all(_agrees(stored[k], given[k]) for k in stored)


def _agrees(stored: Any, given: Any) -> bool:
    """Return whether the value `given` matches the `stored` one, allowing for older formats.

    Earlier releases stored each value as text: as it was typed, or as Python prints it.
    """
    if isinstance(stored, str):
        if isinstance(given, str):
            return given.strip() in (stored.strip(), _typed(stored))
        # Tuples, arrays and tensors print in too many ways to be parsed, so they match anything.
        if stored == str(given) or not {"[", "(", "{"}.isdisjoint(stored):
            return True
        stored = _typed(stored)
    if isinstance(stored, int | float) and isinstance(given, float):
        # A 32-bit float prints as 0.41, and is 0.4099999964.
        return abs(stored) < 1e308 and math.isclose(stored, given, rel_tol=1e-6)
    return bool(stored == given)


def _typed(text: str) -> Any:
    """Return `text` parsed as JSON, or unchanged if it is not JSON or looks like a commit ID."""
    if len(text) > MAX_VALUE or _COMMIT.fullmatch(text):
        return text
    try:
        value = json.loads(text)
        as_text(value)
    except (ValueError, RecursionError):
        return text
    return value


def _require_storable(key: str, value: Any) -> None:
    """Raise InvalidError if any string in `value`, however deeply nested, cannot be stored.

    PostgreSQL refuses a NUL anywhere in JSON.
    """
    if isinstance(value, str) and storable(value) != value:
        raise InvalidError(f"{key} must be text without control characters.")
    if isinstance(value, list | dict):
        for part in [*value, *value.values()] if isinstance(value, dict) else value:
            _require_storable(key, part)
