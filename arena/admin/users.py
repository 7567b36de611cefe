"""The admin's list and pages of users, with roles and audit logging."""

from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.admin.views.main import ChangeList
from django.contrib.auth.admin import UserAdmin
from django.contrib.auth.forms import AdminPasswordChangeForm, UserChangeForm
from django.contrib.auth.models import Group, User
from django.db.models import QuerySet
from django.http import HttpRequest

from arena.admin import links
from arena.admin.actions.people import Unlock
from arena.admin.base import ActionsAdmin
from arena.services import accounts
from registry.services import audit
from registry.services.audit import Actor
from runner.services import workers

_LAST_SUPERUSER = "This is the last superuser who can log in. Make another one first."

admin.site.unregister([User, Group])


class MemberForm(UserChangeForm):  # type: ignore[type-arg]
    """The form that edits a user. It refuses to demote or deactivate the last superuser."""

    def clean(self) -> dict[str, Any] | None:
        for name in {"is_superuser", "is_active"}.intersection(self.changed_data):
            if not self.cleaned_data.get(name) and accounts.is_last_superuser(self.instance):
                self.add_error(name, _LAST_SUPERUSER)
        return super().clean()


class PasswordForm(AdminPasswordChangeForm):  # type: ignore[type-arg]
    """The form that sets a password. It refuses to disable the last superuser's password."""

    def clean(self) -> dict[str, Any] | None:
        data = super().clean()
        if not self.cleaned_data["set_usable_password"] and accounts.is_last_superuser(self.user):
            self.add_error("usable_password", _LAST_SUPERUSER)
        return data


def _stored_state(user: User) -> tuple[dict[str, object], set[str]]:
    """Return the settings and the role names of `user`, as they are in the database."""
    stored = User.objects.get(pk=user.pk)
    roles = set(stored.groups.values_list("name", flat=True))
    flags = {"active": stored.is_active, "superuser": stored.is_superuser}
    return {"name": stored.username, **flags}, roles


@admin.register(User)
class MemberAdmin(ActionsAdmin, UserAdmin):  # type: ignore[type-arg]
    """The admin of users, which is for superusers. A user's groups are that user's roles."""

    form, change_password_form = MemberForm, PasswordForm
    row_actions = (Unlock,)
    change_form_template = "arena/user.html"
    list_display = ("username", "lockout", "roles", "is_active", "is_superuser", "last_login")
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
        """Make each field also submit its initial value, so that only changed fields are saved."""
        return super().formfield_for_dbfield(db_field, request, show_hidden_initial=True, **kwargs)

    def save_model(self, request: HttpRequest, obj: User, form: Any, change: bool) -> None:
        """Save only the changed fields, and keep the earlier state on `form` for the audit log.

        A new username is also written to the user's workers.
        """
        form.before = _stored_state(obj) if change else ({}, set())
        touched = [name for name in form.changed_data if name != "groups"]
        obj.save(update_fields=touched if change else None)
        if change and "username" in touched:
            workers.rename_user(form.before[0]["name"], obj.username)

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        """Give and take the roles that were ticked or unticked, and log all changes to the user."""
        user = form.instance
        shown = set(form.data.getlist(form["groups"].html_initial_name))
        ticked = {str(group.pk) for group in form.cleaned_data["groups"]}
        user.groups.remove(*(shown - ticked))
        user.groups.add(*Group.objects.filter(pk__in=ticked - shown))
        (settings, had), (now, has) = form.before, _stored_state(user)
        changes = [audit.changes(settings, now)] if change else []
        changes += [f"role given: {role}" for role in sorted(has - had)]
        changes += [f"role taken: {role}" for role in sorted(had - has)]
        if (detail := "; ".join(filter(None, changes))) or not change:
            _actor(request).log("change user" if change else "add user", f"user {user}", detail)

    def log_change(self, request: HttpRequest, obj: Any, message: Any) -> Any:
        """Also write a password change to the audit log.

        The password form saves without `save_model`, so this is the only hook that sees it.
        """
        if (
            request.resolver_match
            and request.resolver_match.url_name == "auth_user_password_change"
        ):
            _actor(request).log("change password", f"user {obj}")
        return super().log_change(request, obj, message)

    def render_change_form(self, request: HttpRequest, context: Any, **kwargs: Any) -> Any:  # type: ignore[override]
        context["buttons"] = self.row_buttons(request, kwargs["obj"]) if kwargs["obj"] else []
        return super().render_change_form(request, context, **kwargs)

    def get_changelist_instance(self, request: HttpRequest) -> ChangeList:
        page: ChangeList = super().get_changelist_instance(request)
        locked = accounts.locked_out()
        for user in page.result_list:
            user.is_locked = user.username in locked
        return page

    @admin.display(description="")
    def lockout(self, user: Any) -> str:
        return links.badge("locked" if user.is_locked else "")

    def roles(self, user: User) -> str:
        return ", ".join(group.name for group in user.groups.all())


def _actor(request: HttpRequest) -> Actor:
    return Actor(request.user.get_username(), "admin")
