"""The OpenAPI description, made from the endpoints' declarations and the shapes' types."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from drf_spectacular.extensions import OpenApiAuthenticationExtension
from drf_spectacular.plumbing import resolve_type_hint
from drf_spectacular.utils import OpenApiParameter, OpenApiResponse, extend_schema

from arena import shapes
from arena.shapes import Json, Shape

if TYPE_CHECKING:
    from arena.api.routing import Endpoint

ERROR = Shape("Error", code=str, detail=str)
_ERRORS = {
    400: "Malformed input.",
    401: "No valid token.",
    403: "The role does not allow it.",
    404: "Something that it names does not exist.",
    409: "The present state does not allow it.",
    413: "Past a limit.",
    503: "The database is busy or something is unavailable. See Retry-After.",
}
_BINARY = {"type": "string", "format": "binary"}


class TokenScheme(OpenApiAuthenticationExtension):  # type: ignore[no-untyped-call]
    target_class = "arena.api.access.TokenAuthentication"
    name, priority = "token", 1

    def get_security_definition(self, _auto_schema: Any) -> Json:
        about = "`Token`, a space and the token."
        return {"type": "apiKey", "in": "header", "name": "Authorization", "description": about}


def describe(spec: "Endpoint", function: Callable[..., Any]) -> Any:
    responses: dict[Any, Any] = {
        status: OpenApiResponse(_reference(ERROR), about) for status, about in _ERRORS.items()
    }
    responses[414, "text/html"] = OpenApiResponse(str, "The web server refuses so long an address.")
    if isinstance(spec.returns, Shape):
        responses[spec.status] = _body(spec, _reference(spec.returns))
    elif spec.returns:
        responses[spec.status, spec.returns] = _BINARY
    if spec.may_be_empty or not spec.returns:
        responses[204] = None
    in_query = spec.method == "GET" or spec.raw
    return extend_schema(
        operation_id=function.__name__,
        description=f"{function.__doc__ or ''}\n\nRole: {spec.role}.".strip(),
        parameters=[*_parameters(spec), *([spec.takes] if spec.takes and in_query else [])],
        request={"application/octet-stream": _BINARY}
        if spec.raw
        else None
        if in_query
        else spec.takes,
        responses=responses,
    )


def add_shapes(result: Json, **_: Any) -> Json:
    for shape in (ERROR, *(value for value in vars(shapes).values() if isinstance(value, Shape))):
        properties = {name: _schema(kind) for name, (kind, _) in shape.keys.items()}
        described = {"type": "object", "properties": properties, "required": list(properties)}
        result["components"]["schemas"][shape.title] = described
    return result


def _schema(kind: Any) -> Json:
    found: Json = resolve_type_hint(kind)  # type: ignore[no-untyped-call]
    if found.pop("nullable", False):
        found["type"] = [found["type"], "null"]
    return found


def _reference(shape: Shape) -> Json:
    return {"$ref": f"#/components/schemas/{shape.title}"}


def _body(spec: "Endpoint", item: Json) -> Json:
    items = {"type": "array", "items": item}
    if not spec.filters:
        return items if spec.many else item
    link = {"type": ["string", "null"]}
    page = {"count": {"type": "integer"}, "next": link, "previous": link, "results": items}
    return {"type": "object", "properties": page, "required": list(page)}


def _parameters(spec: "Endpoint") -> list[OpenApiParameter]:
    found = []
    if spec.filters:
        found += [OpenApiParameter(name, int) for name in ("page", "page_size")]
        for name, filter in spec.filters.base_filters.items():
            choices = [value for value, _ in filter.extra.get("choices", ())] or None
            found.append(OpenApiParameter(name, getattr(filter, "kind", str), enum=choices))
    if spec.idempotent:
        about = "Any text of your choosing. A repeat with the same key gets the first answer."
        found.append(OpenApiParameter("Idempotency-Key", str, "header", description=about))
    return found
