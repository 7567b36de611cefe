"""What all viewsets share: JSON bodies, pagination, roles and the Idempotency-Key header."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import IO, Any, ClassVar, TypeVar

from rest_framework import negotiation, pagination, parsers, permissions, viewsets
from rest_framework.response import Response
from rest_framework.serializers import Serializer
from rest_framework.utils import json

from arena.api import access, filters, idempotency
from arena.services import engine_names
from arena.services.roles import Role
from arena.web.middleware import MEGABYTE, content_length
from registry.errors import InvalidError, TooLargeError
from registry.services.audit import Actor

TEXT = "text/plain; charset=utf-8"
GIVES_TEXT: Any = {(200, "text/plain"): bytes}
"""The schema's `responses` for an action that returns plain text."""
Made = TypeVar("Made")


class JsonObjectParser(parsers.BaseParser):
    """Parses a request body that must be one JSON object.

    DRF's JSONParser is subject to Django's size limit for forms, which is too small for a report.
    """

    media_type = "application/json"

    def parse(self, stream: IO[Any], media_type: Any = None, parser_context: Any = None) -> Any:
        try:
            data = json.loads(stream.read())
        except (ValueError, RecursionError, OSError) as error:
            raise InvalidError(f"The body is not JSON: {str(error)[:200]}") from None
        if not isinstance(data, dict):
            raise InvalidError("The body must be a JSON object.")
        return data


class AlwaysJson(negotiation.BaseContentNegotiation):
    """Treats every request and response as JSON, since `curl -d` labels any body as a form."""

    def select_parser(self, request: Any, parsers: Any) -> Any:
        return parsers[0]

    def select_renderer(self, request: Any, renderers: Any, format_suffix: Any = None) -> Any:
        return renderers[0], renderers[0].media_type


class Pagination(pagination.PageNumberPagination):
    page_size, page_size_query_param, max_page_size = 50, "page_size", 500

    def get_paginated_response_schema(self, schema: Any) -> dict[str, Any]:
        """Return the schema of one page of results.

        DRF's own version marks the links as `nullable`, which OpenAPI 3.1 does not have.
        """
        link = {"type": ["string", "null"]}
        page = {"count": {"type": "integer"}, "next": link, "previous": link, "results": schema}
        return {"type": "object", "properties": page, "required": list(page)}


def validated(serializer_class: type[Serializer[Any]], data: Any) -> dict[str, Any]:
    """Validate `data` with `serializer_class` and return the values, or raise ValidationError."""
    serializer = serializer_class(data=data)
    serializer.is_valid(raise_exception=True)
    return dict(serializer.validated_data)


# The base of all viewsets. A docstring here would describe their operations in the schema.
class ArenaViewSet(viewsets.GenericViewSet[Any]):
    parser_classes = (JsonObjectParser,)
    content_negotiation_class = AlwaysJson
    metadata_class = None
    pagination_class: type[Pagination] | None = Pagination
    filter_backends: Any = (filters.StrictFilterBackend,)
    filterset_class: Any = None
    lookup_field, lookup_value_converter = "id", "int"
    max_body = MEGABYTE
    """The largest JSON body that is accepted, in bytes."""
    write_role = Role.MAINTAINER
    """The role that a request needs if it is not a read. Any viewer may read."""
    roles: ClassVar[Mapping[str, Role]] = {}
    """The role of each action that needs a different role than `write_role`."""

    def role_for(self, method: str) -> Role:
        """Return the role that the present action needs when it is called with HTTP `method`."""
        if method in permissions.SAFE_METHODS or not self.action:
            return Role.VIEWER
        return self.roles.get(self.action, self.write_role)

    @property
    def actor(self) -> Actor:
        """The caller, as the audit log records them."""
        return Actor(self.request.user.get_username(), "api")

    def get_object(self) -> Any:
        return self.get_queryset().numbered(self.kwargs["id"])  # type: ignore[attr-defined]

    def unchecked_body(self) -> dict[str, Any]:
        """Return the request's JSON body without validating its keys.

        Refuse a body that is larger than `max_body` or is sent in chunks.
        """
        if content_length(self.request) > self.max_body:
            limit = self.max_body // MEGABYTE
            raise TooLargeError(f"The body is larger than the limit of {limit} MB.")
        if self.request.headers.get("Transfer-Encoding"):
            raise InvalidError("Send the body with a Content-Length, not in chunks.")
        # DRF may give an empty body as a form, in which a flag that is left out means false.
        return dict(self.request.data)

    def body(self, serializer_class: type[Serializer[Any]]) -> dict[str, Any]:
        """Return the request's JSON body, validated by `serializer_class`."""
        return validated(serializer_class, self.unchecked_body())

    def query(self, serializer_class: type[Serializer[Any]]) -> dict[str, Any]:
        """Return the request's query parameters, validated by `serializer_class`."""
        return validated(serializer_class, self.request.query_params.dict())

    def request_from(self, cls: type[Made], data: Mapping[str, Any]) -> Made:
        """Build the service request `cls` from `data`, resolving engine names to IDs.

        This registers a new commit that a NAME@REF names. It raises ForbiddenError if the caller's
        role is too low for that, or for one of the values.

        When creating, call this inside `create_idempotently`, so that a retry does not resolve a
        git branch again.
        """
        return engine_names.request_from(cls, data, access.role(self.request), self.actor)

    def with_ids(self, data: dict[str, Any], *keys: str) -> dict[str, Any]:
        """Return a copy of `data` in which the engine names under `keys` are resolved to IDs.

        A new commit that a NAME@REF names is registered, which needs the maintainer role.
        """
        named = {key: data[key] for key in keys if data.get(key)}
        return data | engine_names.resolved(named, access.role(self.request), self.actor)

    def page(self, rows: Any, output: type[Serializer[Any]]) -> Response:
        """Filter the queryset `rows`, and return the requested page serialized by `output`."""
        page = self.paginate_queryset(self.filter_queryset(rows))
        return self.get_paginated_response(output(page, many=True).data)

    def create_idempotently(
        self, data: object, create: Callable[..., Any], output: Any, *, slow: bool = False
    ) -> Response:
        """Call `create` at most once for each Idempotency-Key, and return a 201 response.

        The result is serialized by `output`. `data` is the validated body, which identifies the
        request. `create` is called with an `actor`, which records the key in the same transaction
        as its audit log entry. Set `slow` if `create` hashes or copies files.

        A retry also gets 201, with the first response's body. If `create` is refused, the engines
        that it registered are removed again, unless they are in use.
        """
        key = idempotency.key_of(self.request, data)
        actor = replace(self.actor, on_action=key.record if key else None)
        with engine_names.undone_if_refused(self.actor):
            body = idempotency.answer(key, partial(create, actor=actor), output, slow=slow)
        return Response(body, status=201)
