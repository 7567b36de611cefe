"""The errors that are shown to users. Each carries its cause and any remedies."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any


class Remedy:
    """A suggested fix for a problem, kept as data so that each interface can word it.

    `Remedy("finish it", "resume_batch", batch=7)` reads "Finish it with `resume 7`." in a terminal.
    `arena/wording/remedies.py` has the wording for each `action`.
    """

    def __init__(self, purpose: str, action: str, **about: object) -> None:
        self.purpose, self.action = purpose, action
        self.about = {name: str(value) for name, value in about.items()}

    def stored(self) -> dict[str, Any]:
        """Return the remedy as a dict for JSON. `Remedy(**stored)` rebuilds it."""
        return {"purpose": self.purpose, "action": self.action, **self.about}


@dataclass(frozen=True)
class Notice:
    """A message for a user, with any remedies that the user may want to apply."""

    text: str
    remedies: tuple[Remedy, ...] = ()
    fields: tuple[str, ...] = ()
    """The inputs that `text` mentions as flags. Other interfaces substitute their own names."""


class ArenaError(Exception):
    """The base class of the errors that are shown to users.

    The message states only the cause, and names no command: `remedies` suggest what to do. `fields`
    names the inputs that the message mentions as flags.
    """

    code, status = "refused", 400
    """The error code and the HTTP status of the API's response."""

    def __init__(self, cause: str, *remedies: Remedy, fields: Iterable[str] = ()) -> None:
        super().__init__(cause)
        self.remedies, self.fields = remedies, tuple(fields)

    @property
    def notice(self) -> Notice:
        return Notice(str(self), self.remedies, self.fields)


class InvalidError(ArenaError):
    """The request is malformed, whatever the state of the arena."""

    code, status = "invalid", 400


class NotFoundError(ArenaError):
    code, status = "not_found", 404


class ForbiddenError(ArenaError):
    """The request turns out to need a higher role than its sender has."""

    code, status = "forbidden", 403


class ConflictError(ArenaError):
    """The request is well formed, but the present state does not allow it."""

    code, status = "conflict", 409


class LostLeaseError(ConflictError):
    """The match was aborted or reassigned, so the worker or controller playing it must stop."""

    code = "lease_lost"


class TooLargeError(ArenaError):
    code, status = "too_large", 413


class UnavailableError(ArenaError):
    """Something outside the request failed, such as a disk, the site or a file on this host."""

    code, status = "unavailable", 503


class SiteDownError(UnavailableError):
    """The site gave no complete, usable response. A retry may succeed."""
