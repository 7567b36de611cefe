"""The users' roles. Each role is a Django group, and includes the rights of the lower roles."""

from enum import IntEnum
from typing import Any

from django.contrib.auth.models import AnonymousUser, Group, User


class Role(IntEnum):
    """A user's level of access. A higher value may do all that a lower value may."""

    NONE = 0
    VIEWER = 1
    CONTROLLER = 2
    OPERATOR = 3
    MAINTAINER = 4

    def __str__(self) -> str:
        return self.name.lower()


ROLES = {str(role): role for role in Role if role}
"""The roles that can be granted, by the name of their group."""


def role_of(user: User | AnonymousUser) -> Role:
    """Return the highest role of `user`, or `Role.NONE` if the user has none or is inactive.

    A superuser is a maintainer. The role is cached on the user object, which lives for one request.
    """
    if not user.is_active:
        return Role.NONE
    if user.is_superuser:
        return Role.MAINTAINER
    member: Any = user
    if not hasattr(member, "role"):
        names = (group.name for group in user.groups.all())
        member.role = max((ROLES.get(name, Role.NONE) for name in names), default=Role.NONE)
    return Role(member.role)


def grant(user: User, role: Role) -> None:
    """Add `user` to the group of `role`, and clear the user's cached role."""
    user.groups.add(Group.objects.get_or_create(name=str(role))[0])
    if hasattr(user, "role"):
        del user.role
