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
    """Stand in for `serve` under another server. By the first request, that server has forked."""
    from arena.public import editions  # noqa: PLC0415 (Django is set up only now)

    editions.keep_fresh()
