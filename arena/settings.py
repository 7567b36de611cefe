"""Django's settings. docs/reference/site.md lists the environment variables that they read."""

import hashlib
import os
from datetime import timedelta
from urllib.parse import urlsplit

from django.core.exceptions import ImproperlyConfigured

from arena import __version__
from arena.config import environment, home

ARENA_VERSION = __version__
ARENA_HOME = home.directory()
ARENA_URL = os.environ.get("ARENA_URL", "").rstrip("/")
ARENA_TOKEN = os.environ.get("ARENA_TOKEN", "").strip()
ARENA_SYZYGY = os.environ.get("ARENA_SYZYGY", "")
ARENA_LOGS_BYTES = environment.megabytes("ARENA_LOGS_MB", 1000)
ARENA_CACHE_BYTES = environment.megabytes("ARENA_CACHE_MB", 20_000)
SECRET_KEY = os.environ.get("ARENA_SECRET_KEY") or home.secret_key(ARENA_HOME)
DEBUG = False

DATABASES = {
    "default": environment.database(
        os.environ.get("DATABASE_URL") or str(ARENA_HOME / home.DATABASE)
    )
}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
TIME_ZONE = environment.time_zone(os.environ.get("ARENA_TIME_ZONE") or "UTC")
USE_TZ = True
USE_I18N = False
FORMAT_MODULE_PATH = "arena.formats"

# `arena` comes before `django_q`, so that its `qcluster` command is the one found.
INSTALLED_APPS = [
    "arena",
    "registry",
    "matches",
    "runner",
    "arena.apps.AdminConfig",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "django_q",
    "axes",
    "knox",
    "django_object_actions",
    "django_filters",
    "rest_framework",
    "drf_spectacular",
    "drf_spectacular_sidecar",
]

Q_CLUSTER = {
    "name": "arena",
    # A host can verify only the tasks that its own key has signed, so each key has its own queue.
    "cluster_name": "arena-" + hashlib.sha256(f"queue {SECRET_KEY}".encode()).hexdigest()[:16],
    "orm": "default",
    "timeout": -1,
    "poll": 0.05,
    "guard_cycle": 0.25,
    "recycle": 10**9,
    "scheduler": False,
}

FILE_UPLOAD_TEMP_DIR = ARENA_HOME / "tmp"

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"()": "arena.config.logs.PlainFormatter"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "django": {"level": "ERROR"},
        # django-q2 logs every replaced process as critical, and our cluster reports that itself.
        "django-q": {"level": 100},
        # Apprise's log lines may quote a recipient's URL, which holds secrets.
        "apprise": {"propagate": False},
    },
}

ROOT_URLCONF = "arena.urls"
WSGI_APPLICATION = "arena.wsgi.application"
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "arena.web.middleware.LimitsMiddleware",
    "arena.admin.wording.reader_middleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "axes.middleware.AxesMiddleware",
]
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        # A wheel has the templates inside the `arena` package, where APP_DIRS finds them.
        "DIRS": [home.ROOT / "templates"] if home.IN_CHECKOUT else [],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]
STATIC_URL = "/static/"
WHITENOISE_USE_FINDERS = True

_site = urlsplit(ARENA_URL)
if ARENA_URL and not (_site.scheme in ("http", "https") and _site.hostname):
    raise ImproperlyConfigured("ARENA_URL must be an address like https://arena.example.com.")
ALLOWED_HOSTS = [
    "localhost",
    "127.0.0.1",
    "[::1]",
    *filter(None, [_site.hostname, *os.environ.get("ARENA_ALLOWED_HOSTS", "").split(",")]),
]
if _site.scheme == "https":
    CSRF_TRUSTED_ORIGINS = [f"https://{_site.netloc}"]
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_REDIRECT_EXEMPT = [r"^health/$"]
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True

AUTHENTICATION_BACKENDS = [
    "axes.backends.AxesStandaloneBackend",
    "django.contrib.auth.backends.ModelBackend",
]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("MinimumLength", "CommonPassword", "UserAttributeSimilarity")
]
LOGIN_URL = "admin:login"
LOGIN_REDIRECT_URL = "admin:index"
AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = timedelta(minutes=15)
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_RESET_ON_SUCCESS = True
AXES_LOCKOUT_TEMPLATE = "arena/locked_out.html"
AXES_VERBOSE = False
DJANGO_OBJECT_ACTIONS_DEFAULT_HTTP_METHOD = "GET"

REST_KNOX = {"TOKEN_TTL": None}
REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": ["arena.api.access.TokenAuthentication"],
    "DEFAULT_PERMISSION_CLASSES": ["arena.api.access.HasRole"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_SCHEMA_CLASS": "arena.api.schema.AutoSchema",
    "EXCEPTION_HANDLER": "arena.api.errors.handle",
    "URL_FORMAT_OVERRIDE": None,
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Engine Arena",
    "VERSION": __version__,
    "DESCRIPTION": "Send `Authorization: Token ...`. Each operation names the role that it needs.",
    "OAS_VERSION": "3.1.0",
    "SCHEMA_PATH_PREFIX": "/api/v1",
    "SERVE_INCLUDE_SCHEMA": False,
    "SERVE_PERMISSIONS": ["arena.api.access.HasRole"],
    "SERVE_AUTHENTICATION": [
        "arena.api.access.TokenAuthentication",
        "rest_framework.authentication.SessionAuthentication",
    ],
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "SIDECAR",
    "ENUM_GENERATE_CHOICE_DESCRIPTION": False,
    "ENUM_NAME_OVERRIDES": {
        "BatchKindEnum": "matches.models.Batch.Kind",
        "BatchStatusEnum": "matches.models.Batch.Status",
        "RunKindEnum": "matches.models.run.kind_choices",
        "RunStatusEnum": "matches.models.Run.Status",
        "WorkerKindEnum": "runner.models.Worker.Kind",
        "VerdictEnum": ["promoted", "rejected", "inconclusive"],
        "ComparisonVerdictEnum": ["passed", "failed", "inconclusive"],
        "PatchVerdictEnum": ["passed", "failed", "inconclusive", "skipped"],
        "StageVerdictEnum": "matches.models.Run.Verdict",
    },
}
