"""The API's routes, which are served below `/api/v1/`."""

from django.contrib import admin
from django.urls import path, re_path
from django.views.generic import RedirectView
from drf_spectacular.views import SpectacularJSONAPIView, SpectacularSwaggerView
from rest_framework.routers import Route, SimpleRouter

from arena.api import errors
from arena.api.views import (
    controller,
    engines,
    files,
    imports,
    jobs,
    lists,
    matches,
    pools,
    runs,
    selfplay,
    site,
    sources,
    speed_tests,
    tests,
)

_LIST, _LIST_ACTION, _DETAIL, _DETAIL_ACTION = SimpleRouter.routes
_UPLOAD = {"post": "upload", "put": "upload"}


class Router(SimpleRouter):
    # Actions come before the detail route. An engine's ID may contain slashes, so the detail route
    # would also match the paths of the engine's actions.
    routes = [_LIST, _LIST_ACTION, _DETAIL_ACTION, _DETAIL]  # noqa: RUF012


class UploadRouter(SimpleRouter):
    """A router whose list routes accept a file by POST or PUT, with or without a file name.

    `curl -T FILE` sends PUT by default, and appends the file's name to a URL that ends in a slash.
    """

    routes = [  # noqa: RUF012
        Route("{prefix}/", {"get": "list", **_UPLOAD}, "{basename}-list", False, {}),
        Route("{prefix}/<str:file>", _UPLOAD, "{basename}-file", False, {}),
        _DETAIL,
    ]


router = Router(use_regex_path=False)
router.register("pools", pools.PoolViewSet)
router.register("engines", engines.EngineViewSet)
router.register("batches", runs.BatchViewSet)
router.register("matches", matches.MatchViewSet)
router.register("matches", controller.ControllerViewSet, "controller")
router.register("runs", runs.RunViewSet)
router.register("rating-runs", lists.RatingRunViewSet, "rating-run")
router.register("tournaments", lists.TournamentViewSet, "tournament")
router.register("speed-tests", speed_tests.SpeedTestViewSet, "speed-test")
router.register("selfplay-runs", selfplay.SelfPlayViewSet, "selfplay-run")
for noun, viewset in tests.viewsets():
    router.register(f"{noun}s", viewset, noun)
router.register("book-orders", files.BookOrderViewSet)
router.register("sources", sources.SourceViewSet)
router.register("presets", sources.PresetViewSet, "preset")
router.register("recipients", site.RecipientViewSet)
router.register("workers", site.WorkerViewSet)
router.register("jobs", jobs.JobViewSet, "job")
router.register("events", site.EventViewSet)
router.register("lists", pools.RatingListViewSet, "rating-list")
router.register("leaderboard", pools.LeaderboardViewSet, "leaderboard")
router.register("crosstable", pools.CrosstableViewSet, "crosstable")
router.register("suggestions", runs.SuggestionViewSet, "suggestion")
router.register("export", matches.ExportViewSet, "export")

uploads = UploadRouter(use_regex_path=False)
uploads.register("artifacts", files.ArtifactViewSet, "artifact")
uploads.register("imports", imports.ImportViewSet, "import")
uploads.register("books", files.BookViewSet)

_docs = SpectacularSwaggerView.as_view(url_name="api-schema", template_name="arena/api_docs.html")

urlpatterns = [
    path("", RedirectView.as_view(pattern_name="api-docs"), name="api-root"),
    path("schema/", SpectacularJSONAPIView.as_view(), name="api-schema"),
    path("docs/", admin.site.admin_view(_docs), name="api-docs"),
    *router.urls,
    *uploads.urls,
    re_path("", errors.unknown_route, name="api-unknown"),
]
