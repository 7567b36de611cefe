from django.db import models

from registry.models import Pool

from .run import Run


class Alias(models.Model):
    """A player's name in PGN files that a pool's imports read as another name, `target`.

    If a name has several rows, the latest applies.
    """

    pool = models.ForeignKey(Pool, models.CASCADE, related_name="aliases")
    name = models.TextField()
    target = models.TextField(help_text="A name, or an engine's ID.")
    run = models.ForeignKey(
        Run,
        models.CASCADE,
        null=True,
        blank=True,
        related_name="aliases",
        help_text="The import that brought it. Undoing that import forgets it.",
    )

    class Meta:
        ordering = ("id",)
        verbose_name_plural = "aliases"

    def __str__(self) -> str:
        return f"{self.name}={self.target}"
