"""Who may do what. A role is a group, and each role includes the ones below it."""

from enum import IntEnum
from typing import Any

from django.contrib.auth.models import AnonymousUser, Group, User


class Role(IntEnum):
    NONE = 0
    VIEWER = 1
    CONTROLLER = 2
    OPERATOR = 3
    MAINTAINER = 4

    def __str__(self) -> str:
        return self.name.lower()


ROLES = {str(role): role for role in Role if role}


def role_of(user: User | AnonymousUser) -> Role:
    """Read once for each user object, which lives for one request."""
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
    user.groups.add(Group.objects.get_or_create(name=str(role))[0])
    if hasattr(user, "role"):
        del user.role
