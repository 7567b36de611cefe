"""Write the audit log, which records who did what, and why."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from registry.inputs.text import storable
from registry.models import Event

INTERFACES = ("command", "admin", "api", "worker")


@dataclass(frozen=True)
class Actor:
    """Whoever performs an action, and the interface (one of `INTERFACES`) that they use."""

    name: str
    interface: str
    on_action: Callable[[str], None] | None = None
    """A callback that gets each logged action's subject. It runs in the action's transaction, so it
    can roll the action back by raising."""

    def log(self, action: str, subject: str, detail: str = "", *, reason: str = "") -> None:
        """Log an action. Call it in the action's transaction, so both happen or neither does."""
        self.event(action, subject, detail, reason).save()
        if self.on_action:
            self.on_action(subject)

    def event(self, action: str, subject: str, detail: str = "", reason: str = "") -> Event:
        """Return an unsaved entry for the log, to save in bulk. `on_action` is not called."""
        return Event(
            actor=self.name,
            interface=self.interface,
            action=action,
            subject=subject,
            detail=storable(detail),
            reason=storable(reason),
        )


ARENA = Actor("arena", "worker")
"""The actor for steps that the arena takes by itself, such as a gate's verdict."""


def changes(before: Mapping[str, object], after: Mapping[str, object]) -> str:
    """Describe how `after` differs from `before`, or return "" if nothing differs.

    An example is `name from a to Alpha; cap from not set to 2`.
    """
    return "; ".join(
        f"{name.replace('_', ' ')} from {_in_words(before.get(name))} to "
        f"{_in_words(after.get(name))}"
        for name in {**before, **after}
        if _in_words(before.get(name)) != _in_words(after.get(name))
    )


def _in_words(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.10g}"
    return "not set" if value in (None, "") else str(value)
