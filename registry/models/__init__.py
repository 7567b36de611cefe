"""The models for pools, engines, sources, books, presets, the audit log and notifications."""

from .books import Book, BookOrder, BookPage
from .engines import (
    DEFAULT_POOL,
    DEMO_POOL,
    MAX_ID_LENGTH,
    MAX_RATING,
    START_RATING,
    AlikeFile,
    Artifact,
    Engine,
    EngineQuerySet,
    Pin,
    Pool,
    Reign,
)
from .events import Event, Notification, Recipient
from .presets import Preset
from .sources import Build, Network, Source
