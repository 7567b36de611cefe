"""Checks the values that a seat gives to options against the options that its engine declares."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from registry.games.outcomes import Termination
from registry.inputs.options import option_key
from runner.games.errors import EngineError

_NOT_PRESSED = ("false", "no", "off", "0")


@dataclass(frozen=True)
class DeclaredOption:
    """An option that an engine has declared, with its type and its allowed values."""

    name: str
    kind: str
    """The UCI type: `check`, `spin`, `combo` or `button`. Any other type accepts any text."""
    low: int | None = None
    high: int | None = None
    choices: tuple[str, ...] = ()

    def checked(self, value: str) -> str | None:
        """Return `value` as the engine spells it, or None for a button that is not to be pressed.

        Raise ValueError if the value is not allowed. Its message names what is allowed, as in "a
        whole number from 1 to 128".
        """
        if self.kind == "button":
            return None if value.casefold() in _NOT_PRESSED else ""
        if self.kind == "spin":
            self._require_in_range(value)
        elif self.kind == "check":
            return _one_of(("true", "false"), value)
        elif self.kind == "combo":
            return _one_of(self.choices, value)
        return value

    def _require_in_range(self, value: str) -> None:
        low, high = self.low, self.high
        if (
            not re.fullmatch(r"[-+]?[0-9]{1,20}", value)
            or (low is not None and int(value) < low)
            or (high is not None and int(value) > high)
        ):
            start = "" if low is None else f" from {low}"
            end = "" if high is None else f" to {high}"
            raise ValueError(f"a whole number{start}{end}")


def setting(
    offered: Mapping[str, DeclaredOption], name: str, value: str
) -> tuple[DeclaredOption, str | None]:
    """Return the option `name` and its checked `value`. The keys of `offered` are `option_key`s.

    Raise EngineError if the engine lacks the option or does not allow the value.
    """
    if not (option := offered.get(option_key(name))):
        raise EngineError(Termination.START_FAILURE, f"has no option {name!r}")
    try:
        return option, option.checked(value)
    except ValueError as accepted:
        problem = f"does not take {value!r} for the option {name!r}, but {accepted}"
        raise EngineError(Termination.START_FAILURE, problem) from None


def _one_of(choices: tuple[str, ...], value: str) -> str:
    spellings = {option_key(choice): choice for choice in choices}
    if option_key(value) not in spellings:
        raise ValueError(f"one of {', '.join(spellings.values())}")
    return spellings[option_key(value)]
