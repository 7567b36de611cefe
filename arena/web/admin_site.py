"""The admin site object: who may log in, the navigation and the dashboard.

It lives outside `arena.admin`, because the modules there need the site to register with.
"""

from typing import Any, NamedTuple

from django.contrib import admin
from django.contrib.auth.forms import AuthenticationForm
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponseRedirect
from django.template.response import TemplateResponse
from django.urls import reverse

from arena.services.roles import Role, role_of
from registry.services.audit import Actor

NAVIGATION = {
    "Tests": {"Tests": "arena_test", "Presets": "registry_preset"},
    "Ratings": {"Leaderboards": "registry_pool", "Runs": "matches_run"},
    "Engines": {"Engines": "registry_engine", "Sources": "registry_source"},
    "Games": {"Matches": "matches_match", "Batches": "matches_batch", "Books": "registry_book"},
    "Machines": {"Machines": "runner_worker"},
    "Administration": {
        "Audit log": "registry_event",
        "Notifications": "registry_recipient",
        "Tokens": "knox_authtoken",
        "Users": "auth_user",
    },
}
"""The groups of the top menu. Each maps a tab's label to the `APP_MODEL` of its change list."""


class Tab(NamedTuple):
    label: str
    url: str
    is_current: bool


def _tab(request: HttpRequest, label: str, page: str) -> Tab:
    url = reverse(f"admin:{page}_changelist")
    return Tab(label, url, request.path.startswith(url))


class LoginForm(AuthenticationForm):
    """A login form that admits any user with a role, whether or not the user is staff."""

    required_css_class = "required"

    def confirm_login_allowed(self, user: User) -> None:
        if not role_of(user):
            raise ValidationError("This user has no role. Ask an administrator for one.")


class ArenaSite(admin.AdminSite):
    site_header = site_title = "Engine Arena"
    site_url = None
    enable_nav_sidebar = False
    login_form = LoginForm
    empty_value_display = ""

    def has_permission(self, request: HttpRequest) -> bool:
        return role_of(request.user) >= Role.VIEWER

    def each_context(self, request: HttpRequest) -> dict[str, Any]:
        home = reverse("admin:index")
        groups, current = [Tab("Dashboard", home, request.path == home)], []
        for group, pages in NAVIGATION.items():
            tabs = [
                _tab(request, label, page)
                for label, page in pages.items()
                if page != "auth_user" or request.user.is_superuser
            ]
            groups.append(Tab(group, tabs[0].url, any(tab.is_current for tab in tabs)))
            if groups[-1].is_current and len(tabs) > 1:
                current = tabs
        return {**super().each_context(request), "groups": groups, "tabs": current}

    def password_change(self, request: HttpRequest, extra_context: Any = None) -> Any:
        response = super().password_change(request, extra_context)
        # Django's view redirects only after it has saved the new password.
        if isinstance(response, HttpResponseRedirect):
            name = request.user.get_username()
            Actor(name, "admin").log("change password", f"user {name}")
        return response

    def index(self, request: HttpRequest, extra_context: Any = None) -> TemplateResponse:
        from arena.admin import dashboard  # noqa: PLC0415 (that package needs this module)

        context = {**self.each_context(request), "title": "Dashboard", **dashboard.context(request)}
        return TemplateResponse(request, "arena/dashboard.html", context | (extra_context or {}))
