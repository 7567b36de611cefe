"""The API's authentication by token, and its checks of the caller's role."""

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
    """Knox's token authentication, which rejects malformed tokens early and saves a query."""

    def authenticate_credentials(self, token: bytes) -> Any:
        if not token.replace(b"_", b"").isalnum():
            raise AuthenticationFailed("Invalid token.")
        return super().authenticate_credentials(token)

    def _cleanup_token(self, auth_token: Any) -> bool:
        """Delete expired tokens as Knox does, and return whether `auth_token` itself has expired.

        A token that never expires skips this, because Knox reads all of the user's other tokens.
        """
        return bool(auth_token.expiry and super()._cleanup_token(auth_token))


def role(request: Request) -> Role:
    """Return the caller's role: the token's present role, or the user's if there is no token."""
    return accounts.present_role(request.auth) if request.auth else role_of(request.user)


def require(request: Request, needed: Role, what: str = "This") -> None:
    """Raise PermissionDenied unless the caller has at least the role `needed`.

    `what` names the action, and is the subject of the error's sentence.
    """
    if (held := role(request)) < needed:
        raise PermissionDenied(f"{what} needs the {needed} role, and yours is {held}.")


class HasRole(BasePermission):
    """Admits an authenticated caller who has the role that the view's `role_for` names.

    A view without `role_for` needs the viewer role.
    """

    def has_permission(self, request: Request, view: "APIView") -> bool:
        if not request.user.is_authenticated:
            return False
        role_for = getattr(view, "role_for", None)
        require(request, role_for(request.method) if role_for else Role.VIEWER)
        return True
