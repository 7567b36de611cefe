"""What every request for a run may say."""

from dataclasses import dataclass
from typing import Any

from registry.errors import InvalidError
from registry.inputs.fields import declare
from registry.inputs.text import require_line

MAX_PRIORITY = 1_000_000


def require_priority(priority: int) -> int:
    if abs(priority) > MAX_PRIORITY:
        raise InvalidError(f"A priority is from -{MAX_PRIORITY:,} to {MAX_PRIORITY:,}.")
    return priority


@dataclass(frozen=True, kw_only=True)
class RunRequest:
    note: str = declare("", str, "TEXT", "what it is for")
    priority: int = declare(0, int, "N", "standing workers play higher ones first", advanced=True)

    def of_run(self) -> dict[str, Any]:
        """Checked, as fields of a `Run`."""
        description = require_line(self.note, "The note", 2000)
        return {"description": description, "priority": require_priority(self.priority)}
