"""Makes DRF views from plain functions, each declared with its role, input and output."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

from django.db.models import QuerySet
from django.http.response import HttpResponseBase
from django.urls import URLPattern, path
from django_filters import FilterSet
from rest_framework.exceptions import ValidationError
from rest_framework.negotiation import BaseContentNegotiation
from rest_framework.pagination import PageNumberPagination
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import Serializer
from rest_framework.views import APIView

from arena.api import idempotency, schema
from arena.middleware import MEGABYTE, content_length
from arena.once import Once
from arena.roles import Role
from arena.shapes import Shape
from registry.errors import InvalidError, TooLargeError
from registry.services.audit import Actor


@dataclass(frozen=True)
class Call:
    request: Request
    data: dict[str, Any]
    """The checked body, or the checked query of a GET."""
    actor: Actor
    once: Once | None = None
    """Its Idempotency-Key. Whatever `actor` does records it; any other creation has to."""


@dataclass(frozen=True)
class Endpoint:
    method: str
    route: str
    role: Role = Role.VIEWER
    takes: type[Serializer[Any]] | None = None
    returns: Shape | str | None = None
    """A shape, or the media type of a response that the function makes itself."""
    many: bool = False
    filters: type[FilterSet] | None = None
    """The function returns a queryset, to be filtered and paginated."""
    expand: Callable[[Any], Iterable[Any]] = list
    """From a page of that queryset to what the shape reads."""
    status: int = 200
    idempotent: bool = False
    slow: bool = False
    """It reads files or waits, so a repeat must not run beside it."""
    raw: bool = False
    """The body is a file, and `takes` describes the query."""
    may_be_empty: bool = False
    max_body: int = MEGABYTE
    admit: Callable[..., None] | None = None
    """Given the request, its unchecked body and the route's keys, to refuse before any work."""


class Pages(PageNumberPagination):
    page_size, page_size_query_param, max_page_size = 50, "page_size", 500


class AlwaysJson(BaseContentNegotiation):
    def select_renderer(self, request: Request, renderers: Any, format_suffix: Any = None) -> Any:
        return renderers[0], renderers[0].media_type


Function = TypeVar("Function", bound=Callable[..., Any])
ROUTES: defaultdict[str, dict[str, tuple[Endpoint, Callable[..., Any]]]] = defaultdict(dict)


def endpoint(*arguments: Any, **options: Any) -> Callable[[Function], Function]:
    def declare(function: Function) -> Function:
        spec = Endpoint(*arguments, **options)
        ROUTES[spec.route][spec.method] = spec, function
        return function

    return declare


def patterns() -> list[URLPattern]:
    """Longer routes come first, because an engine's ID may contain slashes."""
    found = []
    for route in sorted(ROUTES, key=len, reverse=True):
        members: dict[str, Any] = {
            "roles": {method: spec.role for method, (spec, _) in ROUTES[route].items()},
            "content_negotiation_class": AlwaysJson,
            "metadata_class": None,
        }
        for method, (spec, function) in ROUTES[route].items():
            members[method.lower()] = schema.describe(spec, function)(_handler(spec, function))
        found.append(path(route, type("View", (APIView,), members).as_view()))  # type: ignore[attr-defined]
    return found


def _handler(spec: Endpoint, function: Callable[..., Any]) -> Callable[..., HttpResponseBase]:
    def handle(_view: APIView, request: Request, **keys: Any) -> HttpResponseBase:
        data = _input(spec, request, keys)
        once = idempotency.key_of(request, data) if spec.idempotent else None
        actor = Actor(request.user.get_username(), "api", once.record if once else None)
        call = Call(request, data, actor, once)
        if spec.filters:
            return _page(spec, request, function(call, **keys))

        def answer() -> Any:
            result = function(call, **keys)
            if result is None or not isinstance(spec.returns, Shape):
                return result
            return [spec.returns(row) for row in result] if spec.many else spec.returns(result)

        if once:
            assert isinstance(spec.returns, Shape)
            body = idempotency.answer(once, answer, spec.returns, slow=spec.slow)
        else:
            body = answer()
        if isinstance(body, HttpResponseBase):
            return body
        return Response(body, status=204 if body is None else spec.status)

    return handle


def _input(spec: Endpoint, request: Request, keys: dict[str, Any]) -> dict[str, Any]:
    if spec.takes is None:
        return {}
    in_query = spec.method == "GET" or spec.raw
    data = request.query_params.dict() if in_query else _json(spec, request)
    if spec.admit:
        spec.admit(request, data, **keys)
    serializer = spec.takes(data=data)
    serializer.is_valid(raise_exception=True)
    return dict(serializer.validated_data)


def _json(spec: Endpoint, request: Request) -> Any:
    """The body, whatever its Content-Type says: `curl -d` calls everything a form."""
    if content_length(request) > spec.max_body:
        raise TooLargeError(f"The body is larger than the limit of {spec.max_body // MEGABYTE} MB.")
    if request.headers.get("Transfer-Encoding"):
        raise InvalidError("Send the body with a Content-Length, not in chunks.")
    try:
        data = json.loads(request.read() or b"{}", parse_constant=_not_a_number)
    except (ValueError, RecursionError, OSError) as error:
        raise InvalidError(f"The body is not JSON: {str(error)[:200]}") from None
    if not isinstance(data, dict):
        raise InvalidError("The body must be a JSON object.")
    return data


def _not_a_number(word: str) -> None:
    raise ValueError(f"{word} is not a number")


def _page(spec: Endpoint, request: Request, rows: QuerySet[Any]) -> Response:
    assert spec.filters
    assert isinstance(spec.returns, Shape)
    known = {*spec.filters.base_filters, "page", "page_size"}
    if unknown := request.query_params.keys() - known:
        raise InvalidError(f"There is no filter {min(unknown)}. Use {', '.join(sorted(known))}.")
    filtered = spec.filters(request.query_params, rows)
    if not filtered.is_valid():
        raise ValidationError(filtered.errors)
    pages = Pages()
    page = spec.expand(pages.paginate_queryset(filtered.qs, request))
    return pages.get_paginated_response([spec.returns(row) for row in page])
