from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.auth.admin import UserAdmin
from django.contrib.auth.models import Group, User
from django.db.models import QuerySet
from django.http import HttpRequest

from arena.admin.forms import carries_initials
from registry.services.audit import Actor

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
