"""The one family of errors that a user can cause. Each carries its cause and the ways out."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any


class Remedy:
    """A way out, which each interface words its own way. See `arena/wording/remedies.py`.

    Remedy("finish it", "resume_batch", batch=7) reads "Finish it with `resume 7`." in a terminal.
    """

    def __init__(self, purpose: str, action: str, **about: object) -> None:
        self.purpose, self.action = purpose, action
        self.about = {name: str(value) for name, value in about.items()}

    def stored(self) -> dict[str, Any]:
        """As JSON, which `Remedy(**stored)` reads."""
        return {"purpose": self.purpose, "action": self.action, **self.about}


@dataclass(frozen=True)
class Notice:
    """Something that a user should know and may want to act on."""

    text: str
    remedies: tuple[Remedy, ...] = ()
    fields: tuple[str, ...] = ()
    """The inputs that the text names as flags, which other interfaces spell their own way."""


class ArenaError(Exception):
    """Its text is the cause alone, and names no command."""

    code, status = "refused", 400
    """How the API answers with it."""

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
    """What the request turns out to need is beyond its sender's role."""

    code, status = "forbidden", 403


class ConflictError(ArenaError):
    """The request is well formed, but the present state does not allow it."""

    code, status = "conflict", 409


class LostLeaseError(ConflictError):
    """The match was aborted or given to another, so whoever plays it must stop."""

    code = "lease_lost"


class TooLargeError(ArenaError):
    code, status = "too_large", 413


class UnavailableError(ArenaError):
    """Something outside the request failed: a disk, the site, a file on this host."""

    code, status = "unavailable", 503


class SiteDownError(UnavailableError):
    """No whole answer came from the site, which may be otherwise at the next try."""
