"""Serves the plotly.js that the plotly package ships, compressed and cacheable for a year."""

import gzip
from functools import cache
from importlib.metadata import distribution, version
from pathlib import Path

from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.views.decorators.cache import cache_control
from django.views.decorators.http import require_safe
from django.views.decorators.vary import vary_on_headers

YEAR = 365 * 24 * 3600


@cache
def address() -> str:
    """Return the script's URL, which includes plotly's version so that an upgrade is fetched."""
    return f"{reverse('chart-script')}?v={version('plotly')}"


@require_safe
@cache_control(public=True, max_age=YEAR, immutable=True)
@vary_on_headers("Accept-Encoding")
def serve(request: HttpRequest) -> HttpResponse:
    """Return the script, compressed with gzip if the browser accepts that."""
    kind = "text/javascript; charset=utf-8"
    if "gzip" in request.headers.get("Accept-Encoding", ""):
        return HttpResponse(_compressed(), kind, headers={"Content-Encoding": "gzip"})
    return HttpResponse(gzip.decompress(_compressed()), kind)


@cache
def _compressed() -> bytes:
    script = distribution("plotly").locate_file("plotly/package_data/plotly.min.js")
    return gzip.compress(Path(str(script)).read_bytes(), 6)
