"""Actions on tokens and users."""

from django import forms
from django.contrib.auth.models import User
from django.http import HttpRequest
from django.utils import timezone
from knox.models import AuthToken

from arena.admin.actions.base import Action, Data, Done
from arena.admin.forms import offer
from arena.models import Reply
from arena.services import accounts
from arena.services.roles import ROLES, Role, role_of


class TokenForm(forms.Form):
    user = forms.CharField(help_text="A new name makes a user that has no password.")
    role = forms.ChoiceField(help_text="The most that the token may do.")


class MakeToken(Action[None]):
    name, label, role, form = "make", "Make a token", Role.VIEWER, TokenForm
    creates = True

    def initial(self, row: None) -> Data:
        return {"user": self.actor.name}

    def adapt(self, form: forms.Form, row: None) -> None:
        user = self.request.user
        form.fields["user"].disabled = not user.is_superuser
        offer(form, "role", [name for name, role in ROLES.items() if role <= role_of(user)])

    def run(self, row: None, data: Data) -> Done:
        user = accounts.spelling_of(data["user"])
        token = accounts.make_token(user, ROLES[data["role"]], actor=self.actor)
        return Done(f"The {data['role']} token of {user}", secret=token)

    def repeated(self, first: Reply) -> Done:
        missed = "A token is shown only once. If you missed it, revoke it and make another."
        message = f"This form was sent twice. It made one token for {first.subject}."
        return Done(message, warnings=[missed])


class Revoke(Action[AuthToken]):
    name, label, role, destructive = "revoke", "Revoke", Role.VIEWER, True
    about = "Whatever uses the token is locked out at once."

    def describe(self, row: AuthToken) -> str:
        made = f"{timezone.localtime(row.created):%Y-%m-%d %H:%M}"
        return f"The token {accounts.beginning(row)} of {row.user}, made {made}"

    def run(self, row: AuthToken, data: Data) -> Done:
        accounts.revoke(AuthToken.objects.filter(pk=row.pk), row.user.username, actor=self.actor)
        return Done(f"Revoked the token {accounts.beginning(row)} of {row.user}.")


class Unlock(Action[User]):
    name, label, role, skips_form = "unlock", "Lift the lockout", Role.MAINTAINER, True
    about = "The wrong passwords are forgotten, and the user may try again at once."

    @classmethod
    def allowed(cls, request: HttpRequest) -> bool:
        return bool(request.user.is_superuser)

    def offered(self, row: User) -> bool:
        return row.username in accounts.locked_out()

    def run(self, row: User, data: Data) -> Done:
        accounts.lift_lockout(row, actor=self.actor)
        return Done(f"{row} may log in again.")
