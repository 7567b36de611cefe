"""The admin site itself: who may enter, its navigation and its front page.

It is outside `arena.admin`, whose modules need the site to register with.
"""

from typing import Any

from django.contrib import admin
from django.contrib.auth.forms import AuthenticationForm
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.http import HttpRequest
from django.template.response import TemplateResponse
from django.urls import reverse

from arena.roles import Role, role_of

NAVIGATION = {
    "Engines": "registry_engine",
    "Runs": "matches_run",
    "Comparisons": "matches_comparison",
    "Gates": "matches_gate",
    "Tunings": "matches_tuning",
    "Batches": "matches_batch",
    "Matches": "matches_match",
    "Pools": "registry_pool",
    "Sources": "registry_source",
    "Books": "registry_book",
    "Workers": "runner_worker",
    "Notifications": "registry_recipient",
    "Audit log": "registry_event",
    "Tokens": "knox_authtoken",
}


class LoginForm(AuthenticationForm):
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
        pages = NAVIGATION | ({"Users": "auth_user"} if request.user.is_superuser else {})
        urls = {label: reverse(f"admin:{page}_changelist") for label, page in pages.items()}
        links = [(label, url, request.path.startswith(url)) for label, url in urls.items()]
        home = reverse("admin:index")
        navigation = [("Dashboard", home, request.path == home), *links]
        return {**super().each_context(request), "navigation": navigation}

    def index(self, request: HttpRequest, extra_context: Any = None) -> TemplateResponse:
        from arena.admin import dashboard  # noqa: PLC0415 (that package needs this module)

        context = {**self.each_context(request), "title": "Dashboard", **dashboard.context(request)}
        return TemplateResponse(request, "arena/dashboard.html", context | (extra_context or {}))
