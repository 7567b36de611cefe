"""Who is calling, and whether they may."""

from typing import TYPE_CHECKING, Any

from knox import auth
from rest_framework.exceptions import AuthenticationFailed, PermissionDenied
from rest_framework.permissions import BasePermission
from rest_framework.request import Request

from arena.services import accounts
from arena.services.roles import Role, role_of

if TYPE_CHECKING:
    from rest_framework.views import APIView


class TokenAuthentication(auth.TokenAuthentication):  # type: ignore[misc]
    def authenticate_credentials(self, token: bytes) -> Any:
        if not token.replace(b"_", b"").isalnum():
            raise AuthenticationFailed("Invalid token.")
        return super().authenticate_credentials(token)

    def _cleanup_token(self, auth_token: Any) -> bool:
        """Spare a token that never expires Knox's reading of all its user's other tokens."""
        return bool(auth_token.expiry and super()._cleanup_token(auth_token))


def role(request: Request) -> Role:
    return accounts.present_role(request.auth) if request.auth else role_of(request.user)


def require(request: Request, needed: Role, what: str = "This") -> None:
    if (held := role(request)) < needed:
        raise PermissionDenied(f"{what} needs the {needed} role, and yours is {held}.")


class HasRole(BasePermission):
    def has_permission(self, request: Request, view: "APIView") -> bool:
        if not request.user.is_authenticated:
            return False
        role_for = getattr(view, "role_for", None)
        require(request, role_for(request.method) if role_for else Role.VIEWER)
        return True
