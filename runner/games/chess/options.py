"""The options that a UCI engine offers, and whether ours fit them."""

import re
from dataclasses import dataclass

_OPTION = re.compile(r"option\s+name\s+(.+?)\s+type\s+(\w+)(.*)")


@dataclass(frozen=True)
class Offered:
    name: str
    kind: str
    details: str

    def command(self, value: str) -> str:
        """The `setoption` line. For a wrong value, raises ValueError saying what it takes."""
        if self.kind == "button":
            return f"setoption name {self.name}"
        if self.kind == "spin":
            low, high = (re.search(rf"\b{end}\s+(-?\d+)", self.details) for end in ("min", "max"))
            whole = re.fullmatch(r"[-+]?[0-9]{1,20}", value)
            if (
                not whole
                or (low and int(value) < int(low[1]))
                or (high and int(value) > int(high[1]))
            ):
                raise ValueError(f"a whole number from {low and low[1]} to {high and high[1]}")
        elif self.kind in ("check", "combo"):
            listed = [choice.strip() for choice in re.split(r"\svar\s", self.details)[1:]]
            choices = {
                c.casefold(): c for c in (listed if self.kind == "combo" else ("true", "false"))
            }
            if value.casefold() not in choices:
                raise ValueError(f"one of {', '.join(choices.values())}")
            value = choices[value.casefold()]
        return f"setoption name {self.name} value {value}"


def parse(line: str) -> Offered | None:
    found = _OPTION.match(line[:10_000])
    return Offered(found[1], found[2], found[3]) if found else None
