from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from knox.models import AuthToken

from arena.admin.actions.people import MakeToken, Revoke
from arena.admin.base import ArenaAdmin
from arena.services import accounts


@admin.register(AuthToken)
class TokenAdmin(ArenaAdmin):
    """The list of API tokens. A user sees their own tokens, and a superuser sees everybody's."""

    heading = "API tokens"
    row_actions = (Revoke,)
    new_actions = (MakeToken,)
    empty_hint = "Scripts and outside controllers use tokens to reach the API."
    list_display = ("beginning", "user", "role", "created")
    list_display_links = None
    list_filter = ("created",)
    search_fields = ("user__username", "token_key")
    ordering = ("-created",)

    def get_urls(self) -> list[Any]:
        """Leave out the URLs of single tokens, through which another user's could be reached."""
        return [url for url in super().get_urls() if set(url.pattern.regex.groupindex) <= {"tool"}]

    def get_queryset(self, request: HttpRequest) -> QuerySet[AuthToken]:
        tokens: QuerySet[AuthToken] = super().get_queryset(request).select_related("user")
        tokens = tokens.prefetch_related("user__groups")
        return tokens if request.user.is_superuser else tokens.filter(user=request.user)

    def beginning(self, token: AuthToken) -> str:
        return accounts.beginning(token)

    def role(self, token: AuthToken) -> str:
        """Return the token's current role, and the role it was made with if that differs."""
        now, made_for = accounts.present_role(token), accounts.role_of_token(token)
        return str(now) if now == made_for else f"{now} (made as {made_for})"
