"""Adds each operation's ID, required role and error responses to the OpenAPI schema."""

from typing import Any

from drf_spectacular import openapi
from drf_spectacular.extensions import OpenApiAuthenticationExtension
from rest_framework import serializers

_ERRORS = {
    "400": "Malformed input.",
    "401": "No valid token.",
    "403": "The role does not allow it.",
    "404": "Something that it names does not exist.",
    "409": "The present state does not allow it.",
    "413": "Past a limit.",
    "503": "The database is busy or something is unavailable. See Retry-After.",
}


class ErrorSerializer(serializers.Serializer[Any]):
    code = serializers.CharField()
    detail = serializers.CharField()


class TokenScheme(OpenApiAuthenticationExtension):  # type: ignore[no-untyped-call]
    """Describes the API's token authentication in the schema."""

    target_class = "arena.api.access.TokenAuthentication"
    name, priority = "token", 1

    def get_security_definition(self, _auto_schema: Any) -> dict[str, Any]:
        about = "`Token`, a space and the token. On the docs page, the token alone will do."
        return {"type": "apiKey", "in": "header", "name": "Authorization", "description": about}


class AutoSchema(openapi.AutoSchema):
    view: Any

    def get_operation_id(self) -> str:
        """Return the ID of an operation that has no explicit one.

        These are the actions that viewsets share, as in `list_runs`, `read_run`, `put_book_file`.
        """
        if self.view.action == "upload":
            name = f"{'put' if self.method == 'PUT' else 'upload'}_{self.view.basename}"
            return f"{name}_file" if "{file}" in self.path else name
        if self.view.action == "list":
            return f"list_{self.get_tags()[0]}"
        return f"read_{self.view.basename}"

    def get_description(self) -> str:  # type: ignore[override]
        role = self.view.role_for(self.method)
        return f"{super().get_description()}\n\nRole: {role}.".strip()

    def get_operation(self, *args: Any, **kwargs: Any) -> Any:
        if operation := super().get_operation(*args, **kwargs):
            error = self.resolve_serializer(ErrorSerializer(), "response").ref
            for status, about in _ERRORS.items():
                content = {"application/json": {"schema": error}}
                operation["responses"][status] = {"description": about, "content": content}
            about, content = "The web server refuses so long an address.", {"text/html": {}}
            operation["responses"]["414"] = {"description": about, "content": content}
        return operation
