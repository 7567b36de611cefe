"""The API's errors. The client raises the same classes as the site's services do."""

from registry import errors


class NotAuthenticatedError(errors.ArenaError):
    """The API token is empty, malformed or not accepted by the site."""

    code = "not_authenticated"


class RunFailedError(errors.ArenaError):
    """The run that you waited for has failed or was aborted."""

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
    """Return the exception for an error response with the API's `code` and message `detail`.

    An unknown code gives a plain `ArenaError`. The exception's `code` is always the given one.
    """
    error = _BY_CODE.get(code, errors.ArenaError)(detail)
    error.code = code
    return error
