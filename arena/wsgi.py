"""The site's WSGI application."""

import os

from django.core.signals import request_started
from django.core.wsgi import get_wsgi_application
from django.dispatch import receiver
from django.urls import get_resolver

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "arena.settings")
application = get_wsgi_application()
# Loading every view now spares the first visitor the wait.
_ = get_resolver().url_patterns


@receiver(request_started)
def keep_public_lists_fresh(**_: object) -> None:
    """Start the thread that refreshes the public rating lists, if it is not running yet.

    `serve` does this itself, but another WSGI server does not. The thread starts with the first
    request, because by then the server has forked.
    """
    from arena.public import editions  # noqa: PLC0415 (Django is set up only now)

    editions.keep_fresh()
