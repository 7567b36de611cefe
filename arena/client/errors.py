"""The API's errors, with a class for each code."""


class ArenaError(Exception):
    """`code` is the API's own, and the text is its `detail`."""

    code = "error"


class InvalidError(ArenaError):
    code = "invalid"


class NotAuthenticatedError(ArenaError):
    code = "not_authenticated"


class ForbiddenError(ArenaError):
    code = "forbidden"


class NotFoundError(ArenaError):
    code = "not_found"


class ConflictError(ArenaError):
    code = "conflict"


class TooLargeError(ArenaError):
    code = "too_large"


class UnavailableError(ArenaError):
    """Also when the site cannot be reached."""

    code = "unavailable"


class RunFailedError(ArenaError):
    """A run that was waited for has failed or was aborted."""

    code = "run_failed"


_BY_CODE = {kind.code: kind for kind in ArenaError.__subclasses__()}
_BY_CODE |= {
    "database_busy": UnavailableError,
    "database_failed": UnavailableError,
    "lease_lost": ConflictError,
}


def from_code(code: str, detail: str) -> ArenaError:
    error = _BY_CODE.get(code, ArenaError)(detail)
    error.code = code
    return error
