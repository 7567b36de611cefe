"""Named sets of flags for tests."""

from django.db import models


class Preset(models.Model):
    """A named set of flags for a test. The built-in presets are instances that are never saved."""

    name = models.CharField(max_length=100, unique=True)
    flags = models.TextField(help_text="As they were typed.")
    request = models.JSONField(default=dict, help_text="The fields of a test that the flags set.")
    conditions = models.JSONField(default=dict, help_text="The playing conditions that they set.")

    class Meta:
        ordering = ("name",)

    def __str__(self) -> str:
        return self.name

    @property
    def is_built_in(self) -> bool:
        return self.pk is None
