"""The options that a UCI engine offers, and whether ours fit them."""

import re
from dataclasses import dataclass

_START = re.compile(r"option\s+name(?=\s)")
# A name may hold the word `type`, so the protocol's own types are sought first.
_KNOWN_TYPE = re.compile(
    r"\s type \s+ (check|spin|combo|button|string) \b  # option name Hash type spin", re.VERBOSE
)
_ANY_TYPE = re.compile(r"\stype\s+(\w+)")
_NOT_PRESSED = ("false", "no", "off", "0")


@dataclass(frozen=True)
class Offered:
    name: str
    kind: str
    details: str

    def command(self, value: str) -> str | None:
        """The `setoption` line, or None for a button that is not to be pressed.

        For a wrong value, raises ValueError saying what it takes.
        """
        if self.kind == "button":
            return None if value.casefold() in _NOT_PRESSED else f"setoption name {self.name}"
        if self.kind == "spin":
            self._require_in_range(value)
        elif self.kind == "check":
            value = _one_of(["true", "false"], value)
        elif self.kind == "combo":
            listed = re.split(r"\svar\s", self.details)[1:]
            value = _one_of([choice.strip() for choice in listed], value)
        return f"setoption name {self.name} value {value}"

    def _require_in_range(self, value: str) -> None:
        low, high = self._bound("min"), self._bound("max")
        if (
            not re.fullmatch(r"[-+]?[0-9]{1,20}", value)
            or (low is not None and int(value) < low)
            or (high is not None and int(value) > high)
        ):
            start = "" if low is None else f" from {low}"
            end = "" if high is None else f" to {high}"
            raise ValueError(f"a whole number{start}{end}")

    def _bound(self, name: str) -> int | None:
        found = re.search(rf"\b{name}\s+([-+]?[0-9]{{1,20}})\b", self.details)
        return int(found[1]) if found else None


def parse(line: str) -> Offered | None:
    if not (start := _START.match(line)):
        return None
    kind = _KNOWN_TYPE.search(line, start.end()) or _ANY_TYPE.search(line, start.end())
    if not kind or not (name := line[start.end() : kind.start()].strip()):
        return None
    return Offered(name, kind[1], line[kind.end() :])


def key(text: str) -> str:
    """What is equal for all spellings of a name or a choice."""
    return " ".join(text.casefold().split())


def _one_of(choices: list[str], value: str) -> str:
    spellings = {key(choice): choice for choice in choices}
    if key(value) not in spellings:
        raise ValueError(f"one of {', '.join(spellings.values())}")
    return spellings[key(value)]
