"""The API's errors. The client raises the same classes as the site's services do."""

from registry import errors


class NotAuthenticatedError(errors.ArenaError):
    code = "not_authenticated"


class RunFailedError(errors.ArenaError):
    """A run that was waited for has failed or was aborted."""

    code = "run_failed"


_BY_CODE = {
    "invalid": errors.InvalidError,
    "not_authenticated": NotAuthenticatedError,
    "forbidden": errors.ForbiddenError,
    "not_found": errors.NotFoundError,
    "too_large": errors.TooLargeError,
    **dict.fromkeys(("conflict", "lease_lost"), errors.ConflictError),
    **dict.fromkeys(("unavailable", "database_busy", "database_failed"), errors.UnavailableError),
}


def from_code(code: str, detail: str) -> errors.ArenaError:
    """Return the error for an answer of the API. Its `code` is the API's own."""
    error = _BY_CODE.get(code, errors.ArenaError)(detail)
    error.code = code
    return error
