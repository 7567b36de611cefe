"""Looking rows up by the number that a user typed."""

from typing import TypeVar

from django.db import models

from registry.errors import NotFoundError

Row = TypeVar("Row", bound=models.Model)


class NumberedQuerySet(models.QuerySet[Row]):
    def numbered(self, number: int) -> Row:
        try:
            return self.get(pk=number)
        except self.model.DoesNotExist:  # type: ignore[attr-defined]
            raise missing(self.model, number) from None


def missing(model: type[models.Model], number: int) -> NotFoundError:
    return NotFoundError(
        f"There is no {model._meta.verbose_name} {number}. `pending`, `history`, `runs` and "
        "`gates` show what there is."
    )
