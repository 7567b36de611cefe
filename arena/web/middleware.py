"""Refuses malformed or oversized requests before any view runs, and builds error responses."""

import logging
from collections.abc import Callable

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.http.response import HttpResponseBase
from django.shortcuts import render

from arena.services.roles import Role, role_of
from matches.selectors import standings
from registry.formats.source import MAX_RECORD_BYTES
from registry.services.digests import MAX_ARTIFACT_BYTES
from runner.services.retrying import BAD_VALUES, DATABASE_ERRORS, is_transient

MEGABYTE = 1024**2
RETRY_SECONDS = 2
_FORM_LIMITS = {Role.MAINTAINER: MAX_ARTIFACT_BYTES, Role.OPERATOR: MAX_RECORD_BYTES}
log = logging.getLogger(__name__)


class LimitsMiddleware:
    """Refuses URLs with NUL bytes, and form uploads that are too large for the user's role.

    It also lets a GET request use a slightly outdated rating fit instead of waiting for a new one.
    """

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponseBase]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        if "\0" in request.path or "%00" in request.META.get("QUERY_STRING", ""):
            return refusal(request, 400, "invalid", "The address contains a NUL byte.")
        # Django spools a form's files to disk before any view runs. The API has its own limits.
        size = 0 if _is_api(request) else content_length(request)
        if size > MEGABYTE and size > (
            limit := MEGABYTE + _FORM_LIMITS.get(role_of(request.user), 0)
        ):
            message = f"The upload is larger than your limit of {limit // MEGABYTE - 1:,} MB."
            return refusal(request, 413, "too_large", message)
        if size > MEGABYTE:
            try:
                _ = request.FILES
            except OSError as error:
                message = f"The upload broke off ({error.strerror or error}). Nothing was changed."
                return refusal(request, 503, "unavailable", message)
        hurry = standings.allow_stale_fit.set(request.method == "GET")
        try:
            return self.get_response(request)
        finally:
            standings.allow_stale_fit.reset(hurry)

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        """Return an error response for a database failure or an invalid number, or else None."""
        if isinstance(error, DATABASE_ERRORS):
            return database_failure(request, error)
        # The stock admin passes keys and filters from the address straight to the ORM.
        unfit = isinstance(error, ValueError) and "expected a number" in str(error)
        if unfit or isinstance(error, OverflowError):
            return refusal(request, 400, "invalid", "A number or date here is not valid.")
        return None


def content_length(request: HttpRequest) -> int:
    """Return the request's Content-Length, or 0 if it is missing or malformed."""
    length = str(request.META.get("CONTENT_LENGTH") or "0")
    return int(length) if length.isdecimal() else 0


def database_failure(request: HttpRequest, error: Exception) -> HttpResponse | None:
    """Return the response for a database `error`: 503 if a retry may help, or else 500.

    Return None for an error that a bad value caused, so that Django reports it as a bug.
    """
    if isinstance(error, BAD_VALUES):
        return None
    if is_transient(error):
        message = "The database is busy or down. Try again shortly."
        return refusal(request, 503, "database_busy", message)
    log.error("%s %s failed.", request.method, request.path, exc_info=error)
    message = "The database cannot be used until somebody repairs it. The site's log says why."
    return refusal(request, 500, "database_failed", message)


def refusal(request: HttpRequest, status: int, code: str, message: str) -> HttpResponse:
    """Return an error response: JSON with `code` and `detail` for the API, or else an HTML page.

    A 503 response gets a Retry-After header.
    """
    if _is_api(request):
        response: HttpResponse = JsonResponse({"code": code, "detail": message}, status=status)
    else:
        response = render(None, "arena/refusal.html", {"message": message}, status=status)
    if status == 503:
        response["Retry-After"] = RETRY_SECONDS
    return response


def _is_api(request: HttpRequest) -> bool:
    return request.path.startswith("/api/")
