"""The audit log, tokens and users."""

from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.auth.admin import UserAdmin
from django.contrib.auth.models import Group, User
from django.db.models import QuerySet
from django.http import HttpRequest
from knox.models import AuthToken

from arena import accounts
from arena.admin.actions import setup
from arena.admin.base import ArenaAdmin
from arena.admin.forms import carries_initials
from registry.models import Event
from registry.services.audit import INTERFACES, Actor


class InterfaceFilter(admin.SimpleListFilter):
    title, parameter_name = "interface", "door"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [(name, name) for name in INTERFACES]

    def queryset(self, request: HttpRequest, queryset: Any) -> Any:
        return queryset.filter(interface=self.value()) if self.value() else queryset


@admin.register(Event)
class EventAdmin(ArenaAdmin):
    heading = "Audit log"
    empty_hint = "Every change that somebody makes is listed here."
    list_display = ("at", "actor", "interface", "action", "subject", "detail", "reason")
    list_display_links = None
    list_filter = (InterfaceFilter, "action", "at")
    search_fields = ("actor", "subject", "detail", "reason")
    sortable_by = ()


@admin.register(AuthToken)
class TokenAdmin(ArenaAdmin):
    """Users see their own tokens, and superusers everybody's."""

    heading = "API tokens"
    row_actions = (setup.Revoke,)
    new_actions = (setup.MakeToken,)
    empty_hint = "Scripts and outside controllers use tokens to reach the API."
    list_display = ("beginning", "user", "role", "created")
    list_display_links = None
    list_filter = ("created",)
    search_fields = ("user__username", "token_key")
    ordering = ("-created",)

    def get_urls(self) -> list[Any]:
        """Tokens have no pages of their own, which is where others' could be reached."""
        return [
            url for url in super().get_urls() if not url.pattern.regex.groupindex.keys() - {"tool"}
        ]

    def get_queryset(self, request: HttpRequest) -> QuerySet[AuthToken]:
        tokens: QuerySet[AuthToken] = super().get_queryset(request)
        return tokens if request.user.is_superuser else tokens.filter(user=request.user)

    def beginning(self, token: AuthToken) -> str:
        return f"{token.token_key}…"

    def role(self, token: AuthToken) -> str:
        return str(accounts.role_of_token(token))


admin.site.unregister([User, Group])


@admin.register(User)
class MemberAdmin(UserAdmin):  # type: ignore[type-arg]
    """For superusers. A user's groups are its roles."""

    list_display = ("username", "roles", "is_active", "is_superuser", "last_login")
    list_filter = ("groups", "is_active", "is_superuser")
    search_fields = ("username",)
    filter_horizontal = ()
    fieldsets = (
        (None, {"fields": ("username", "password", "groups", "is_active", "is_superuser")}),
    )
    add_fieldsets = ((None, {"fields": ("username", "password1", "password2", "groups")}),)

    def get_queryset(self, request: HttpRequest) -> QuerySet[User]:
        return super().get_queryset(request).prefetch_related("groups")

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def formfield_for_manytomany(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        about = "Each role includes those before it. A maintainer can run any command on workers."
        roles = {"widget": forms.CheckboxSelectMultiple, "label": "Roles", "help_text": about}
        return db_field.formfield(**kwargs | roles)

    def formfield_for_dbfield(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        """The form carries what it showed, so that saving it can leave the rest alone."""
        kwargs["show_hidden_initial"] = request.method != "POST" or carries_initials(request)
        return super().formfield_for_dbfield(db_field, request, **kwargs)

    def save_model(self, request: HttpRequest, obj: User, form: Any, change: bool) -> None:
        touched = [name for name in form.changed_data if name != "groups"]
        obj.save(update_fields=touched if change else None)

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        if not carries_initials(request):
            form.save_m2m()
            return
        shown = set(form.data.getlist(form["groups"].html_initial_name))
        ticked = {str(group.pk) for group in form.cleaned_data["groups"]}
        form.instance.groups.remove(*(shown - ticked))
        form.instance.groups.add(*Group.objects.filter(pk__in=ticked - shown))

    def roles(self, user: User) -> str:
        return ", ".join(group.name for group in user.groups.all())

    def log_addition(self, request: HttpRequest, obj: Any, message: Any) -> Any:
        return self._logged(request, "add user", super().log_addition(request, obj, message))

    def log_change(self, request: HttpRequest, obj: Any, message: Any) -> Any:
        return self._logged(request, "change user", super().log_change(request, obj, message))

    def _logged(self, request: HttpRequest, action: str, entry: Any) -> Any:
        actor = Actor(request.user.get_username(), "admin")
        actor.log(action, f"user {entry.object_repr}", entry.get_change_message())
        return entry
