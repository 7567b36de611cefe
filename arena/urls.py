"""The site's top-level URLs: the admin, the API, the public pages and the health check."""

from django.contrib import admin
from django.db import connection
from django.http import HttpRequest, JsonResponse
from django.urls import include, path
from django.views.generic import RedirectView

import arena.admin  # noqa: F401 (registers the models)
from arena.public import views as public
from arena.web import chart_script


def health(_request: HttpRequest) -> JsonResponse:
    """Return 200 if the database answers. The middleware turns an outage into 503."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT 1")
    return JsonResponse({"status": "ok"})


urlpatterns = [
    path("", RedirectView.as_view(pattern_name="admin:index")),
    path("favicon.ico", RedirectView.as_view(url="/static/arena/icon.svg")),
    path("static/plotly/plotly.min.js", chart_script.serve, name="chart-script"),
    path("health/", health),
    path("public/", public.index),
    path("public/<name>/", public.serve),
    path("public/<name>/<path:path>", public.serve),
    path("admin/", admin.site.urls),
    path("api/v1/", include("arena.api.urls")),
]
