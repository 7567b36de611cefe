"""The one family of errors that a user can cause. Each message names the cause and the way out."""


class ArenaError(Exception):
    code = "refused"


class InvalidError(ArenaError):
    """The request is malformed, whatever the state of the arena."""

    code = "invalid"


class NotFoundError(ArenaError):
    code = "not_found"


class ConflictError(ArenaError):
    """The request is well formed, but the present state does not allow it."""

    code = "conflict"


class LostLeaseError(ConflictError):
    """The match was aborted or given to another, so whoever plays it must stop."""

    code = "lease_lost"


class TooLargeError(ArenaError):
    code = "too_large"


class UnavailableError(ArenaError):
    """Something outside the request failed: a disk, the site, a file on this host."""

    code = "unavailable"
