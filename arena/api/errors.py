"""Turns every API error into a JSON response of the form `{"code": ..., "detail": ...}`."""

from collections.abc import Iterator
from typing import Any

from django.core.exceptions import RequestDataTooBig, TooManyFieldsSent
from django.http import HttpRequest, HttpResponse
from django.views.decorators.csrf import csrf_exempt
from rest_framework import exceptions

from arena.web.middleware import database_failure, refusal
from arena.wording import remedies
from registry import errors
from registry.inputs.text import storable
from runner.services.retrying import DATABASE_ERRORS

_CODES = {400: "invalid", 401: "not_authenticated", 403: "forbidden", 404: "not_found"}


def handle(error: Exception, context: dict[str, Any]) -> HttpResponse | None:
    """Return the JSON response for an `error` that a view raised. DRF calls this handler.

    Return None for an unexpected error, which Django then reports as a server error.
    """
    request = context["request"]
    if isinstance(error, DATABASE_ERRORS):
        return database_failure(request, error)
    if isinstance(error, RequestDataTooBig | TooManyFieldsSent):
        error = errors.TooLargeError("The request is larger than the limit.")
    if isinstance(error, errors.ArenaError):
        return refusal(request, error.status, error.code, storable(remedies.word(error, "api")))
    if not isinstance(error, exceptions.APIException):
        return None
    code = _CODES.get(error.status_code, error.default_code)
    response = refusal(
        request, error.status_code, code, storable(" ".join(_sentences(error.detail)))
    )
    if challenge := getattr(error, "auth_header", None):
        response["WWW-Authenticate"] = challenge
    return response


def _sentences(detail: Any, path: str = "") -> Iterator[str]:
    """Yield each message in DRF's nested error `detail`, after the dotted path of its field."""
    if isinstance(detail, dict):
        for key, inner in detail.items():
            yield from _sentences(inner, path if key == "non_field_errors" else f"{path}.{key}")
    elif isinstance(detail, list):
        for inner in detail:
            yield from _sentences(inner, path)
    else:
        yield f"{path[1:]}: {detail}" if path else str(detail)


@csrf_exempt
def unknown_route(request: HttpRequest) -> HttpResponse:
    """Return the JSON 404 response for a path below the API that matches no route."""
    hint = "See /api/v1/docs/." if request.path.endswith("/") else "Routes end with a slash."
    return refusal(request, 404, "not_found", f"There is no such route. {hint}")
