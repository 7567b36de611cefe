from functools import cached_property
from typing import Any

from django.db import models

from matches.rating.spsa import Spsa
from registry.formats import parameters as files
from registry.formats.parameters import Parameter
from registry.models import Engine

from .numbered import NumberedQuerySet
from .run import Run


class Tuning(models.Model):
    """SPSA over an engine's options. Its values change with the pairs that are counted."""

    run = models.OneToOneField(Run, models.PROTECT, related_name="tuning")
    engine = models.ForeignKey(Engine, models.PROTECT, related_name="+")
    listed = models.JSONField(help_text="The parameters, as their file has them.")
    values = models.JSONField(help_text="Where each stands, unrounded.")
    path = models.JSONField(help_text="The games and then the values, along the way.")
    slots = models.PositiveIntegerField(default=0, help_text="Games scheduled so far.")
    counted = models.PositiveIntegerField(default=0, help_text="Games up to the first missing one.")
    register = models.TextField(blank=True, help_text="The ID for the engine that it ends in.")
    registered = models.ForeignKey(Engine, models.SET_NULL, null=True, blank=True, related_name="+")

    objects = NumberedQuerySet.as_manager()

    class Meta:
        ordering = ("-id",)

    def __str__(self) -> str:
        return f"Tuning {self.pk}"

    @cached_property
    def parameters(self) -> list[Parameter]:
        return [Parameter(**one) for one in self.listed]

    @property
    def standing(self) -> list[tuple[Parameter, float]]:
        return list(zip(self.parameters, self.values, strict=True))

    @property
    def spsa(self) -> Spsa:
        return Spsa(self.parameters, self.run.games // 2, self.run.seed)

    @property
    def text(self) -> str:
        """The parameters' file with the present values."""
        return "\n".join([*files.write(self.parameters, self.values), ""])

    @property
    def settings(self) -> list[dict[str, Any]]:
        """The values as the engine would be given them."""
        return [{"name": one.name, "value": one.rounded(value)} for one, value in self.standing]

    @property
    def points(self) -> list[dict[str, Any]]:
        """The path, up to now."""
        rows = [*(row for row in self.path if row[0] < self.counted), [self.counted, *self.values]]
        return [{"games": row[0], "values": row[1:]} for row in rows]
