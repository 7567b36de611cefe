"""Manages users, their API tokens and their login lockouts."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from axes.models import AccessAttempt
from django.conf import settings
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Q, QuerySet, Sum
from django.utils import timezone
from knox.crypto import hash_token
from knox.models import AuthToken

from arena.services.roles import ROLES, Role, grant, role_of
from registry.errors import ConflictError, InvalidError
from registry.services.audit import Actor

LOCAL_CLIENT = "local-client"
"""The name of the user that owns the temporary tokens of private sites."""
SHOWN_CHARACTERS = 11
_NO_PASSWORD = Q(password__startswith="!")  # noqa: S106 (how Django marks that)
# A token begins with a prefix for its role, and the prefix is part of what is hashed. So a token
# never gains a higher role, even if its user does.
_PREFIXES = {role: f"{name[:4]}_" for name, role in ROLES.items()}


@transaction.atomic
def make_token(username: str, role: Role, *, actor: Actor) -> str:
    """Create an API token with `role` for the user `username`, and return it.

    Only the token's hash is stored. A missing user is created without a password, and a user
    without a password is granted `role` if needed. Raise ConflictError if the user is inactive, or
    has a password and a lower role.
    """
    try:
        User(username=username).clean_fields(exclude=["password"])
    except ValidationError as error:
        raise InvalidError(" ".join(error.messages)) from None
    username = spelling_of(username)
    user = User.objects.filter(username=username).first() or User.objects.create_user(username)
    if not user.is_active:
        raise ConflictError(f"The user {username} is inactive. Activate it in the admin first.")
    if role_of(user) < role:
        if user.has_usable_password():
            raise ConflictError(
                f"{username} logs in as a {role_of(user)}, and a token cannot do more than its "
                "user. Change the role in the admin first, or name a new user."
            )
        grant(user, role)
        actor.log("grant role", f"user {username}", f"role given: {role}")
    row, token = AuthToken.objects.create(user, prefix=_PREFIXES[role])
    actor.log("make token", f"user {username}", describe(row))
    return str(token)


def spelling_of(username: str) -> str:
    """Return `username` as an existing user spells it, ignoring case.

    An exact match wins. If no user matches, return `username` unchanged.
    """
    names = list(User.objects.order_by("pk").values_list("username", flat=True))
    wanted = User.normalize_username(username).casefold()
    alike = [name for name in names if name.casefold() == wanted]
    return alike[0] if alike and username not in alike else username


def beginning(token: AuthToken) -> str:
    """Return the first characters of `token`, enough to tell it from its user's other tokens."""
    return f"{token.token_key[:SHOWN_CHARACTERS]}…"


def describe(token: AuthToken) -> str:
    """Return a phrase that names `token` by its role and its first characters."""
    return f"the {role_of_token(token)} token {beginning(token)}"


@contextmanager
def temporary_token(*, actor: Actor) -> Iterator[str]:
    """Yield a maintainer's token for the program that started a private site, then revoke it."""
    token = make_token(LOCAL_CLIENT, Role.MAINTAINER, actor=actor)
    try:
        yield token
    finally:
        with suppress(ConflictError):
            revoke(AuthToken.objects.filter(digest=hash_token(token)), LOCAL_CLIENT, actor=actor)


def role_of_token(token: AuthToken) -> Role:
    """Return the role that `token` was made for, which its prefix shows."""
    made_for = (role for role, prefix in _PREFIXES.items() if token.token_key.startswith(prefix))
    return next(made_for, Role.NONE)


def present_role(token: AuthToken) -> Role:
    """Return the role that the token was made for, or its user's if that is lower now."""
    return min(role_of_token(token), role_of(token.user))


@transaction.atomic
def revoke(tokens: QuerySet[AuthToken], username: str, *, reason: str = "", actor: Actor) -> int:
    """Delete those of `tokens` that belong to `username`, and return how many there were.

    Raise ConflictError if there are none.
    """
    username = spelling_of(username)
    own = tokens.filter(user__username=username)
    named = ", ".join(map(describe, own.order_by("created")))
    revoked: int = own.delete()[0]
    if not revoked:
        raise ConflictError(f"{username} has no token to revoke.")
    actor.log("revoke token", f"user {username}", named, reason=reason)
    return revoked


@transaction.atomic
def is_last_superuser(user: User) -> bool:
    """Return whether `user` is the only active superuser who has a password.

    The rows of all such superusers stay locked until the caller's transaction ends.
    """
    can_log_in = User.objects.filter(is_superuser=True, is_active=True).exclude(_NO_PASSWORD)
    return [superuser.pk for superuser in can_log_in.select_for_update().order_by("pk")] == [
        user.pk
    ]


def locked_out() -> set[str]:
    """Return the user names that are locked out, at any IP address, for wrong passwords."""
    recent = AccessAttempt.objects.filter(
        attempt_time__gt=timezone.now() - settings.AXES_COOLOFF_TIME
    )
    counted = recent.values_list("username", "ip_address").annotate(Sum("failures_since_start"))
    return {name for name, _, failures in counted if failures >= settings.AXES_FAILURE_LIMIT}


@transaction.atomic
def lift_lockout(user: User, *, actor: Actor) -> None:
    """Let a locked-out `user` log in again. Raise ConflictError if the user is not locked out."""
    if user.username not in locked_out():
        raise ConflictError(f"{user} is not locked out.")
    AccessAttempt.objects.filter(username=user.username).delete()
    actor.log("lift lockout", f"user {user}")


@transaction.atomic
def create_first_user(*, actor: Actor) -> tuple[str, str] | None:
    """Create a superuser with a random password, and return (name, password).

    Return None and create nothing if any user has a password already.
    """
    if User.objects.exclude(_NO_PASSWORD).exists():
        return None
    taken = User.objects.filter(username="admin").exists()
    name, password = f"admin-{secrets.token_hex(2)}" if taken else "admin", secrets.token_hex(10)
    User.objects.create_superuser(name, password=password)
    actor.log("add user", f"user {name}", "the first user")
    return name, password
