from django.contrib import admin
from django.urls import path, re_path
from django.views.generic import RedirectView
from drf_spectacular.views import SpectacularJSONAPIView, SpectacularSwaggerView

from arena.api import endpoints, errors, routing  # noqa: F401 (importing declares the routes)

_docs = SpectacularSwaggerView.as_view(url_name="api-schema")

urlpatterns = [
    path("", RedirectView.as_view(pattern_name="api-docs")),
    path("schema/", SpectacularJSONAPIView.as_view(), name="api-schema"),
    path("docs/", admin.site.admin_view(_docs), name="api-docs"),
    *routing.patterns(),
    re_path("", errors.unknown_route),
]
