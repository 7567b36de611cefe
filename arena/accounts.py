"""Users and their API tokens."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import QuerySet
from knox.crypto import hash_token
from knox.models import AuthToken

from arena.roles import ROLES, Role, grant, role_of
from registry.errors import ConflictError, InvalidError
from registry.services.audit import Actor
from registry.text import count

LOCAL_CLIENT = "local-client"
# A token begins with its role, and that beginning is part of what is hashed. So a token can do
# no more than it was made for, whatever becomes of its user.
_PREFIXES = {role: f"{name[:4]}_" for name, role in ROLES.items()}


@transaction.atomic
def make_token(username: str, role: Role, *, actor: Actor) -> str:
    """Makes or promotes a user without a password if need be. Only the token's hash is stored."""
    try:
        User(username=username).clean_fields(exclude=["password"])
    except ValidationError as error:
        raise InvalidError(" ".join(error.messages)) from None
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
        actor.log("grant role", f"user {username}", str(role))
    _, token = AuthToken.objects.create(user, prefix=_PREFIXES[role])
    actor.log("make token", f"user {username}", str(role))
    return str(token)


@contextmanager
def temporary_token(*, actor: Actor) -> Iterator[str]:
    """A maintainer's, for the program that has started a private site."""
    token = make_token(LOCAL_CLIENT, Role.MAINTAINER, actor=actor)
    try:
        yield token
    finally:
        with suppress(ConflictError):
            revoke(AuthToken.objects.filter(digest=hash_token(token)), LOCAL_CLIENT, actor=actor)


def role_of_token(token: AuthToken) -> Role:
    made_for = (role for role, prefix in _PREFIXES.items() if token.token_key.startswith(prefix))
    return next(made_for, Role.NONE)


@transaction.atomic
def revoke(tokens: QuerySet[AuthToken], username: str, *, reason: str = "", actor: Actor) -> int:
    revoked, _ = tokens.filter(user__username=username).delete()
    if not revoked:
        raise ConflictError(f"{username} has no token to revoke.")
    actor.log("revoke token", f"user {username}", count(revoked, "token"), reason=reason)
    return revoked


@transaction.atomic
def create_first_user(*, actor: Actor) -> tuple[str, str] | None:
    """A superuser and its random password, if nobody can log in yet."""
    if User.objects.exclude(password__startswith="!").exists():  # noqa: S106 (marks no password)
        return None
    taken = User.objects.filter(username="admin").exists()
    name, password = f"admin-{secrets.token_hex(2)}" if taken else "admin", secrets.token_hex(10)
    User.objects.create_superuser(name, password=password)
    actor.log("add user", f"user {name}", "the first user")
    return name, password
